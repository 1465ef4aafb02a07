"""The versions of torchvision and torchaudio that were released with each PyTorch release."""

from packaging.version import Version

from crashlab_worker.runtimes.python.framework import Companion

_EARLY_TORCHVISION_SERIES = {0: "0.2", 1: "0.3", 2: "0.4"}


def _get_torchvision_series(version: Version) -> str:
    if version.major == 1:
        return _EARLY_TORCHVISION_SERIES.get(version.minor, f"0.{version.minor + 1}")
    return f"0.{version.minor + 15}"


def _get_torchaudio_series(version: Version) -> str:
    return f"0.{version.minor}" if version.major == 1 else f"{version.major}.{version.minor}"


COMPANIONS = (
    Companion("torchvision", _get_torchvision_series),
    Companion("torchaudio", _get_torchaudio_series),
)
