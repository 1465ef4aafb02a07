"""TensorFlow's distributions on the package index."""

from crashlab.runtimes.python.releases import DistributionInfo

DISTRIBUTION = DistributionInfo(
    distribution="tensorflow",
    nightly="tf-nightly",
    builds={"cpu": "tensorflow-cpu", "gpu": "tensorflow-gpu"},
    bounds={
        "2.5": ("numpy<1.20", "h5py<3"),
        "2.8": ("numpy<1.24",),
        "2.10": ("protobuf<3.21",),
        "2.18": ("numpy<2",),
    },
)
