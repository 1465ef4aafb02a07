"""DL4J's releases and builds, and the normalization of their names."""

import re
from dataclasses import dataclass, replace
from pathlib import Path

from crashlab.primitives.errors import InvalidInputError
from crashlab.primitives.user_model import format_suggestion
lazy from crashlab.settings.schema import Settings

# A build is the suffix of ND4J's classifier. The plain build has none, and is None in a validated case.
PLAIN_BUILD = "plain"
_AVX = ("avx2", "avx512")
_ONEDNN = (*_AVX, "onednn", "onednn-avx2", "onednn-avx512")
BUILDS = (*_ONEDNN, "compat")


@dataclass(frozen=True)
class Dl4jRelease:
    version: str
    javacpp: str
    builds: tuple[str, ...]
    # The CUDA versions that the release was built for, oldest first.
    cuda: tuple[str, ...]
    # The default JDK version.
    runtime: str
    # `like` and `jars` are set only for a custom build. `like` is the release that has the same API.
    like: str | None = None
    jars: tuple[Path, ...] = ()

    def is_at_least(self, version: str) -> bool:
        """Return whether this is `version` or a later release."""
        return VERSIONS.index(self.like or self.version) >= VERSIONS.index(version)

    @property
    def bundles_onednn(self) -> bool:
        """Whether every CPU build includes oneDNN."""
        return self.is_at_least("1.0.0-beta2") and not self.is_at_least("1.0.0-M1")

    @property
    def minimum_jdk(self) -> int:
        return 11 if self.is_at_least("1.0.0-M2.1") else 8


# Oldest first.
RELEASES = (
    Dl4jRelease("0.9.1", "1.3.3", (), ("7.5", "8.0"), "8"),
    Dl4jRelease("1.0.0-alpha", "1.4.1", _AVX, ("8.0", "9.0", "9.1"), "8"),
    Dl4jRelease("1.0.0-beta", "1.4.1", _AVX, ("8.0", "9.0", "9.1"), "8"),
    Dl4jRelease("1.0.0-beta2", "1.4.2", _AVX, ("8.0", "9.0", "9.2"), "8"),
    Dl4jRelease("1.0.0-beta3", "1.4.3", _AVX, ("9.0", "9.2", "10.0"), "8"),
    Dl4jRelease("1.0.0-beta4", "1.5", _AVX, ("9.2", "10.0", "10.1"), "11"),
    Dl4jRelease("1.0.0-beta5", "1.5.1-1", _AVX, ("9.2", "10.0", "10.1"), "11"),
    Dl4jRelease("1.0.0-beta6", "1.5.2", _AVX, ("9.2", "10.0", "10.1", "10.2"), "11"),
    Dl4jRelease("1.0.0-beta7", "1.5.3", _AVX, ("10.0", "10.1", "10.2"), "11"),
    Dl4jRelease("1.0.0-M1", "1.5.5", _ONEDNN, ("11.0", "11.2"), "11"),
    Dl4jRelease("1.0.0-M1.1", "1.5.5", BUILDS, ("11.0", "11.2"), "11"),
    Dl4jRelease("1.0.0-M2", "1.5.7", BUILDS, ("11.4", "11.6"), "11"),
    Dl4jRelease("1.0.0-M2.1", "1.5.7", BUILDS, ("11.4", "11.6"), "11"),
)
VERSIONS = tuple(release.version for release in RELEASES)
NEWEST_RELEASE = RELEASES[-1]

_VERSION_PATTERN = re.compile(
    r"(?:(?:dl4j|nd4j|deeplearning4j)[-_ :]*)?v?(?:1(?:\.0){1,2}[-_. ]*)?"
    r"(alpha|beta|m)[-_. ]*(\d(?:[-_.]\d)?)?"
)


def find_release(text: str) -> Dl4jRelease | None:
    """Return the release that `text` names, such as `beta-6`, `1.0.0 beta7`, `m2.1` or `v0.9.1`, or None."""
    normalized_text = text.strip().lower()
    if normalized_text in ("latest", "newest"):
        return NEWEST_RELEASE
    if match := _VERSION_PATTERN.fullmatch(normalized_text):
        stage, number = match[1].replace("m", "M"), re.sub("[-_]", ".", match[2] or "")
        normalized_text = f"1.0.0-{stage}{'' if (stage, number) == ('beta', '1') else number}"
    return next(
        (release for release in RELEASES if release.version == normalized_text.removeprefix("v")), None
    )


def get_release(version: str | None) -> Dl4jRelease:
    """Return the release or custom build `version`, or the newest if it is None. Raises `InvalidInputError`."""
    return NEWEST_RELEASE if version is None else find_release(version) or _get_custom_release(version)


def _get_custom_release(version: str) -> Dl4jRelease:
    custom_builds = Settings.load().dl4j_versions
    if version not in custom_builds:
        known_versions = ", ".join((*VERSIONS, *custom_builds))
        raise InvalidInputError("version", f"DL4J has no release {version!r}; use one of {known_versions}")
    custom_build = custom_builds[version]
    base_release = find_release(custom_build.like or NEWEST_RELEASE.version)
    if base_release is None:
        raise InvalidInputError(
            f"settings.dl4j_versions.{version}.like", f"DL4J has no release {custom_build.like!r}"
        )
    return replace(
        base_release,
        version=version,
        builds=(),
        like=base_release.version,
        jars=tuple(custom_build.list_jars()),
    )


def normalize_build(text: str) -> str | None:
    """Return `onednn-avx2` for `linux-x86_64-oneDNN-AVX2`, or None for the plain build.

    Raises `InvalidInputError` for an unknown build.
    """
    suffix = re.sub(r"^(?:(?:linux|windows|macosx)-)?x86[-_]64", "", text.strip().lower())
    name = "-".join(re.findall(r"[a-z0-9.]+", re.sub(r"mkl-?dnn|dnnl", "onednn", suffix)))
    name = re.sub(r"avx-(?=\d)", "avx", re.sub(r"^cuda(?=\d)", "cuda-", name.removeprefix("nd4j-")))
    if name in ("", PLAIN_BUILD, "default", "generic", "native", "cpu", "none"):
        return None
    if name not in BUILDS and not re.fullmatch(r"cuda-\d{1,2}\.\d(?:-cudnn)?|cudnn", name):
        raise InvalidInputError(
            "build", f"{text!r} is not a DL4J build; {format_suggestion(name, (PLAIN_BUILD, *BUILDS))}"
        )
    return name
