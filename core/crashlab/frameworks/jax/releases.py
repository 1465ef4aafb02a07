"""JAX's distributions: `jax` is pure Python, and `jaxlib` contains the native code."""

from crashlab.runtimes.python.releases import DistributionInfo

_NIGHTLY_INDEX = "https://us-python.pkg.dev/ml-oss-artifacts-published/jax/simple"

DISTRIBUTION = DistributionInfo(
    distribution="jax",
    nightly="jax",
    # The last release of each series that was published only as source.
    withdrawn=("0.1.77", "0.2.28", "0.3.25"),
    nightly_index=_NIGHTLY_INDEX,
    project_distributions=("jaxlib",),
)
JAXLIB_DISTRIBUTION = DistributionInfo(
    distribution="jaxlib",
    nightly="jaxlib",
    bounds={"0.4.24": ("scipy<1.13",), "0.4.26": ("numpy<2",)},
    nightly_index=_NIGHTLY_INDEX,
    project_distributions=("jax",),
)
# The values of `build` that select a CUDA plugin. The first is the default on a GPU.
CUDA_BUILDS = ("cuda12", "cuda13")
