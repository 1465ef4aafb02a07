"""The Maven artifacts of one DL4J release and build."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from crashlab.domain.case import Case
from crashlab.domain.gpus import GpuSpec
from crashlab.frameworks.dl4j import releases
from crashlab.frameworks.dl4j.releases import Dl4jRelease
from crashlab.primitives.errors import CouldNotRunError
from crashlab_worker.toolchains.cuda_builds import CudaBuild
from crashlab_worker.toolchains.maven import Artifact

# ND4J logs a failed op through SLF4J, which discards all messages without a binding.
LOGGER_ARTIFACT = Artifact("org.slf4j", "slf4j-simple", "1.7.36")

# `build` and `device` select the backend. A second backend or SLF4J binding would conflict with the selected one.
_MANAGED_ARTIFACT_NAME = re.compile(
    r"nd4j-(?:native(?:-platform)?|cuda-.*|backend-impls)|logback-classic|slf4j-log4j12"
)

# Keyed by JavaCPP version, which is also the suffix of each preset's version.
_OPENBLAS_VERSIONS = {
    "1.3.3": "0.2.19-1.3",
    "1.4.1": "0.2.20-1.4.1",
    "1.4.2": "0.3.0-1.4.2",
    "1.4.3": "0.3.3-1.4.3",
    "1.5": "0.3.5-1.5",
    "1.5.1-1": "0.3.6-1.5.1",
    "1.5.2": "0.3.7-1.5.2",
    "1.5.3": "0.3.9-1-1.5.3",
    "1.5.5": "0.3.13-1.5.5",
    "1.5.7": "0.3.19-1.5.7",
}


@dataclass(frozen=True)
class Nd4jBackend:
    """ND4J's native library for one release, platform and device."""

    release: Dl4jRelease
    platform: str = "linux-x86_64"
    # The suffix of the Maven classifier, such as "avx2".
    extension: str | None = None
    cuda: str | None = None

    @property
    def title(self) -> str:
        system = "for Windows" if self.platform.startswith("windows") else None
        words = ("DL4J", self.release.version, self.cuda and f"CUDA {self.cuda}", self.extension, system)
        return " ".join(word for word in words if word)

    @property
    def name(self) -> str:
        return f"nd4j-cuda-{self.cuda}" if self.cuda else "nd4j-native"

    def is_other_build(self, artifact: Artifact) -> bool:
        """Return whether `artifact` is the plain build, while this backend has an `extension`.

        ND4J depends on its plain build, and JavaCPP would fall back to it if the requested build did not load.
        """
        return bool(self.extension) and (artifact.name, artifact.classifier) == (self.name, self.platform)

    def list_artifacts(self) -> list[Artifact]:
        """Return the minimal set of artifacts for a model or an op, since a longer class path slows start-up."""
        release, version = self.release, self.release.version
        classifier = f"{self.platform}-{self.extension}" if self.extension else self.platform
        presets_group = (
            "org.bytedeco" if release.is_at_least("1.0.0-beta4") else "org.bytedeco.javacpp-presets"
        )
        required_artifacts = [
            LOGGER_ARTIFACT,
            Artifact("org.deeplearning4j", "deeplearning4j-nn", version),
            Artifact("org.nd4j", self.name, version),
            Artifact("org.nd4j", self.name, version, classifier),
        ]
        if not self.cuda:
            required_artifacts.append(
                Artifact(presets_group, "openblas", _OPENBLAS_VERSIONS[release.javacpp], self.platform)
            )
        if release.is_at_least("1.0.0-beta7"):
            required_artifacts.append(Artifact("org.bytedeco", "javacpp", release.javacpp, self.platform))
        return required_artifacts


def resolve_backend(case: Case) -> Nd4jBackend:
    """Return the backend that `case` requests. Raises CouldNotRunError if the release has no such build."""
    release = releases.get_release(case.version)
    platform = f"{case.os}-x86_64"
    if case.os == "windows" and (release.like or case.build == "compat"):
        raise CouldNotRunError(f"os: this build of DL4J {release.version} is for Linux only, not Windows.")
    if case.device == "cuda":
        requested_cuda = re.search(r"\d+\.\d", case.build or "")
        cuda = requested_cuda[0] if requested_cuda else release.cuda[-1]
        if cuda not in release.cuda:
            raise CouldNotRunError(
                f"DL4J {release.version} was built for CUDA {', '.join(release.cuda)}, not {cuda}."
            )
        cudnn = (case.build or "").endswith("cudnn") and release.is_at_least("1.0.0-M1")
        return Nd4jBackend(release, platform, "cudnn" if cudnn else None, cuda)
    if case.build and case.build not in release.builds:
        builds = ", ".join((releases.PLAIN_BUILD, *release.builds))
        raise CouldNotRunError(f"DL4J {release.version} has no {case.build} build; it has {builds}.")
    return Nd4jBackend(release, platform, case.build)


def require_compatible_gpus(backend: Nd4jBackend, gpus: Sequence[GpuSpec]) -> None:
    """Raise CouldNotRunError if a CUDA backend cannot run on one of `gpus`."""

    def find_incompatibility(cuda: str) -> str | None:
        major, minor = map(int, cuda.split("."))
        return CudaBuild((major, minor)).find_incompatibility(gpus)

    if backend.cuda and (problem := find_incompatibility(backend.cuda)):
        compatible_versions = [cuda for cuda in backend.release.cuda if not find_incompatibility(cuda)]
        advice = (
            f"set build to cuda-{compatible_versions[-1]}"
            if compatible_versions
            else "specify another version"
        )
        raise CouldNotRunError(
            f"DL4J {backend.release.version} cannot run here: {problem}. "
            f"To run the case, {advice}, or use a worker with a compatible GPU and driver."
        )


def get_module_artifact(name: str, release: Dl4jRelease) -> Artifact:
    """Return the DL4J or DataVec module `name` for `release`. All modules share the release's version."""
    version = release.like or release.version
    if name == "deeplearning4j-parallel-wrapper" and not release.is_at_least("1.0.0-beta2"):
        name += "_2.11"
    return Artifact(f"org.{name.partition('-')[0]}", name, version)


def is_managed_artifact(artifact: Artifact) -> bool:
    """Return whether `artifact` is a backend or an SLF4J binding, which a case's `packages` cannot replace."""
    return bool(_MANAGED_ARTIFACT_NAME.fullmatch(artifact.name))
