"""Resolves and unpacks wheels with uv. No package code is executed, and no source distribution is built."""

import platform
import tempfile
from collections.abc import Iterable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from datetime import date
from pathlib import Path

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name
from packaging.version import InvalidVersion, Version

from crashlab.domain.case import System
from crashlab.primitives.errors import CouldNotRunError
from crashlab_worker.toolchains.index_client import GLIBC_MINOR, Wheel, list_wheels
from crashlab_worker.toolchains.indexes import PackageIndexes


@dataclass(frozen=True)
class WheelTarget:
    """The platform to resolve for: a minor version of Python 3, and an operating system."""

    python: int
    python_platform: System = "linux"

    @property
    def uv_options(self) -> list[str]:
        linux_platform = f"{platform.machine()}-manylinux_2_{GLIBC_MINOR}"
        python_platform = linux_platform if self.python_platform == "linux" else "x86_64-pc-windows-msvc"
        return ["--python-version", f"3.{self.python}.99", "--python-platform", python_platform]

    def needs_requirement(self, requirement: Requirement, extras: Iterable[str] = ()) -> bool:
        is_linux = self.python_platform == "linux"
        markers = {
            "python_version": f"3.{self.python}",
            "python_full_version": f"3.{self.python}.99",
            "sys_platform": "linux" if is_linux else "win32",
            "platform_system": "Linux" if is_linux else "Windows",
            "platform_machine": platform.machine() if is_linux else "AMD64",
            "os_name": "posix" if is_linux else "nt",
        }
        marker = requirement.marker
        return not marker or any(marker.evaluate({**markers, "extra": extra}) for extra in ("", *extras))


@dataclass(frozen=True)
class ResolutionConstraints:
    """Constraints on a resolution.

    The fields are stored as JSON in the cache, so a later resolution can extend them.
    """

    # `as_of` is the last upload date to consider. `exempt` overrides it by distribution; None means no cutoff.
    as_of: str | None = None
    exempt: Mapping[str, str | None] = field(default_factory=dict)
    bounds: Sequence[str] = ()
    # The version to install for a distribution, regardless of requirements. None excludes it.
    substitutes: Mapping[str, str | None] = field(default_factory=dict)
    # Versions to retain unless a requirement needs another.
    preferred: Mapping[str, str] = field(default_factory=dict)


def resolve_requirements(
    indexes: PackageIndexes,
    target: WheelTarget,
    requirements: Sequence[str],
    constraints: ResolutionConstraints,
) -> dict[str, str]:
    """Return the version of each distribution to install.

    Resolves as of `constraints.as_of`, or as of today if that has a conflict.
    """
    try:
        return resolve_as_of(indexes, target, requirements, constraints)
    except CouldNotRunError as error:
        if not (constraints.as_of and is_conflict(error)):
            raise
    return resolve_as_of(indexes, target, requirements, replace(constraints, as_of=None))


def is_conflict(error: CouldNotRunError) -> bool:
    return "No solution found" in error.log


def resolve_as_of(
    indexes: PackageIndexes,
    target: WheelTarget,
    requirements: Sequence[str],
    constraints: ResolutionConstraints,
) -> dict[str, str]:
    files = {
        "--constraints": constraints.bounds,
        "--overrides": [f"{name}=={version}" for name, version in constraints.substitutes.items() if version],
        "--excludes": [name for name, version in constraints.substitutes.items() if not version],
        "--output-file": [f"{name}=={version}" for name, version in constraints.preferred.items()],
    }
    options: list[str | Path] = [*target.uv_options, "--no-header", "--no-annotate"]
    if constraints.as_of:
        options += ["--exclude-newer", f"{constraints.as_of}T23:59:59Z"]
        for name, cutoff_date in constraints.exempt.items():
            options += [
                "--exclude-newer-package",
                f"{name}={cutoff_date}T23:59:59Z" if cutoff_date else f"{name}=false",
            ]
    with tempfile.TemporaryDirectory() as directory:
        for option, lines in files.items():
            path = Path(directory, f"{option[2:]}.txt")
            path.write_text("\n".join(lines))
            options += [option, path]
        indexes.run_uv_pip("compile", "-", *options, stdin="\n".join(requirements))
        lines = Path(directory, "output-file.txt").read_text().splitlines()
    pins = [line.split()[0].partition("==") for line in lines if line[:1].isalnum()]
    if unpinned_names := [name for name, _, version in pins if not version]:
        raise CouldNotRunError(
            f"{unpinned_names[0]} is required by URL, but only package indexes are supported."
        )
    return {name: version.lstrip("=") for name, _, version in pins}


def list_compatible_wheels(
    indexes: PackageIndexes, target: WheelTarget, requirements: Sequence[Requirement]
) -> list[list[Wheel]]:
    """Return, for each requirement, the wheels of any version that are compatible with `target`."""
    indexes.locations  # noqa: B018 (fills the cached property before the threads read it)
    with ThreadPoolExecutor(4) as pool:
        listings = pool.map(lambda requirement: list_wheels(indexes, requirement.name), requirements)
        return [
            [wheel for wheel in wheels if wheel.is_compatible(target.python, target.python_platform)]
            for wheels in listings
        ]


def get_first_upload_date(wheels: Iterable[Wheel]) -> date | None:
    return min((wheel.upload_date for wheel in wheels if wheel.upload_date), default=None)


def filter_matching_wheels(requirement: Requirement, wheels: Sequence[Wheel]) -> list[Wheel]:
    versions = set(requirement.specifier.filter({wheel.version for wheel in wheels}))
    return [wheel for wheel in wheels if wheel.version in versions]


def relax_for_source_releases(
    indexes: PackageIndexes,
    target: WheelTarget,
    requirements: Sequence[Requirement],
    constraints: ResolutionConstraints,
) -> ResolutionConstraints:
    """Return `constraints` relaxed for requirements that had only source distributions at `as_of`.

    Each gets its earliest matching wheel, or else the wheel of the nearest version, or else is excluded.
    """
    exempt, substitutes = dict(constraints.exempt), dict(constraints.substitutes)
    for requirement, wheels in zip(
        requirements, list_compatible_wheels(indexes, target, requirements), strict=True
    ):
        name = canonicalize_name(requirement.name)
        matching_wheels = filter_matching_wheels(requirement, wheels)
        if not matching_wheels:
            nearest_version = _find_nearest_version(requirement, wheels)
            substitutes[name] = str(nearest_version) if nearest_version else None
            matching_wheels = [wheel for wheel in wheels if wheel.version == nearest_version]
        first_upload_date = get_first_upload_date(matching_wheels)
        if (
            constraints.as_of
            and matching_wheels
            and (first_upload_date is None or first_upload_date.isoformat() > constraints.as_of)
        ):
            exempt[name] = first_upload_date.isoformat() if first_upload_date else None
    return replace(constraints, exempt=exempt, substitutes=substitutes)


def _find_nearest_version(requirement: Requirement, wheels: Sequence[Wheel]) -> Version | None:
    try:
        requested_version = min(Version(bound.version.removesuffix(".*")) for bound in requirement.specifier)
    except InvalidVersion, ValueError:
        return None
    versions = {wheel.version for wheel in wheels if not (wheel.yanked or wheel.version.is_prerelease)}
    return min(
        (version for version in versions if version > requested_version), default=max(versions, default=None)
    )


def install_wheels(
    indexes: PackageIndexes, target: WheelTarget, pins: Mapping[str, str], directory: Path
) -> None:
    # With ==, 2.0.0 would also match 2.0.0+cu117.
    exact_requirements = "\n".join(f"{name}==={version}" for name, version in pins.items())
    indexes.run_uv_pip(
        "install",
        "--requirements",
        "-",
        "--no-deps",
        "--target",
        directory,
        *target.uv_options,
        stdin=exact_requirements,
    )
