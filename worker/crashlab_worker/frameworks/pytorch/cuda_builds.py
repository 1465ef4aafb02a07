"""The CUDA version and compute capabilities of each PyTorch wheel."""

from packaging.version import Version

from crashlab_worker.runtimes.python.build_labels import parse_cuda_label
from crashlab_worker.toolchains.cuda_builds import CudaBuild, get_release_build

# The builds of unlabelled wheels, keyed by the first release that uses each.
_DEFAULT_BUILDS = {
    "0": CudaBuild((9, 0)),
    "1.2": CudaBuild((10, 0)),
    "1.3": CudaBuild((10, 1)),
    "1.5": CudaBuild((10, 2)),
    "1.13": CudaBuild((11, 7)),
    "2.1": CudaBuild((12, 1)),
    "2.5": CudaBuild((12, 4)),
    "2.7": CudaBuild((12, 6)),
    "2.8": CudaBuild((12, 8)),
    "2.11": CudaBuild((13, 0)),
}


def get_cuda_build(version: Version) -> CudaBuild:
    cuda_version = parse_cuda_label(version) or get_release_build(_DEFAULT_BUILDS, version).version
    if cuda_version < (12, 8):
        return CudaBuild(cuda_version, has_ptx=False)
    has_volta = (2, 8) <= (version.major, version.minor) < (2, 11)
    return CudaBuild(cuda_version, min_capability=(7, 0) if has_volta else (7, 5))
