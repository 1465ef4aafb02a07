"""Checks whether a framework's CUDA build supports a GPU and its driver, before the build is downloaded."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from packaging.version import Version

from crashlab.domain.gpus import GpuSpec

type _MajorMinor = tuple[int, int]

# Each table is keyed by the first CUDA version that its value applies to.
_MIN_CAPABILITY = {(0, 0): (2, 0), (9, 0): (3, 0), (11, 0): (3, 5), (12, 0): (5, 0), (13, 0): (7, 5)}
# Machine code also runs on the later GPUs of its major compute capability.
_MAX_CAPABILITY_MAJOR = {(0, 0): 5, (8, 0): 6, (9, 0): 7, (11, 0): 8, (11, 8): 9, (12, 8): None}
_MIN_DRIVER = {
    (0, 0): 396,
    (10, 0): 410,
    (10, 1): 418,
    (10, 2): 440,
    (11, 0): 450,
    (12, 0): 525,
    (13, 0): 580,
}
# From CUDA 11, a driver supports every minor version of its major version, and the libraries run on later GPUs
# from PTX.
_FIRST_COMPATIBLE_MAJOR = 11


@dataclass(frozen=True)
class CudaBuild:
    version: _MajorMinor
    # Set if the framework omits GPUs that the CUDA version supports.
    min_capability: _MajorMinor = (0, 0)
    # Whether the build includes PTX, which the driver compiles for GPUs that are newer than the build.
    has_ptx: bool = True

    def find_incompatibility(self, gpus: Iterable[GpuSpec]) -> str | None:
        """Return a clause that explains why this build cannot run on one of `gpus`, or None if it runs on all."""
        return next(filter(None, map(self._explain_incompatibility, gpus)), None)

    def _explain_incompatibility(self, gpu: GpuSpec) -> str | None:
        major = self.version[0]
        build = f"the release is built for CUDA {_format_version(self.version)}"
        device = f"the {gpu.name} has {_format_version(gpu.compute_capability)}"
        min_capability = max(self.min_capability, _look_up_by_version(_MIN_CAPABILITY, self.version))
        if gpu.compute_capability < min_capability:
            return f"{build} and compute capability {_format_version(min_capability)} or later, and {device}"
        max_major = _look_up_by_version(_MAX_CAPABILITY_MAJOR, self.version)
        runs_from_ptx = self.has_ptx and major >= _FIRST_COMPATIBLE_MAJOR
        if max_major and gpu.compute_capability[0] > max_major and not runs_from_ptx:
            return f"{build} and compute capability {max_major}.x or earlier, and {device}"
        if gpu.cuda_version < ((major, 0) if major >= _FIRST_COMPATIBLE_MAJOR else self.version):
            return (
                f"{build}, which needs NVIDIA driver {_look_up_by_version(_MIN_DRIVER, self.version)} or later, "
                f"and this worker's driver supports CUDA {_format_version(gpu.cuda_version)}"
            )
        return None


def get_release_build(builds: Mapping[str, CudaBuild], release: Version) -> CudaBuild:
    """Return the build of `release`. `builds` is keyed by the first release with each build, starting at "0"."""
    return builds[
        max(
            (first_version for first_version in builds if Version(first_version).release <= release.release),
            key=Version,
        )
    ]


def _look_up_by_version[Value](table: Mapping[_MajorMinor, Value], version: _MajorMinor) -> Value:
    return table[max(first_version for first_version in table if first_version <= version)]


def _format_version(version: _MajorMinor) -> str:
    return f"{version[0]}.{version[1]}"
