"""ONNX Runtime's distributions on the package index."""

from crashlab.runtimes.python.releases import DistributionInfo

DISTRIBUTION = DistributionInfo(
    distribution="onnxruntime",
    nightly="onnxruntime",
    builds={"cpu": "onnxruntime", "gpu": "onnxruntime-gpu"},
    bounds={"1.12": ("numpy<1.24", "protobuf<3.21"), "1.19": ("numpy<2",)},
    withdrawn=("1.7.1", "1.7.2", "1.8.2"),
    nightly_index="https://aiinfra.pkgs.visualstudio.com/PublicPackages/_packaging/ORT-Nightly/pypi/simple",
)
