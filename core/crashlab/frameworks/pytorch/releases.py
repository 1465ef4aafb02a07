"""PyTorch's distribution on the package index."""

from crashlab.runtimes.python.releases import DistributionInfo

DISTRIBUTION = DistributionInfo(
    distribution="torch",
    nightly="torch",
    bounds={"2.3": ("numpy<2", "setuptools<70")},
    withdrawn=("0.3.0", "0.3.1", "0.4.0", "0.4.1", "1.8.2"),
    builds_index="https://download.pytorch.org/whl/{label}",
    nightly_index="https://download.pytorch.org/whl/nightly/{label}",
    project_distributions=("torchvision", "torchaudio"),
)
