"""Selects among the builds of one version, which differ in their local label: +cpu, +cu126, +rocm6.4."""

import re
from collections.abc import Collection, Sequence

from packaging.version import Version

from crashlab.domain.gpus import GpuSpec
from crashlab.primitives.errors import CouldNotRunError
from crashlab_worker.runtimes.python.framework import PythonFramework

_CUDA_LABEL = re.compile(r"cu(\d{1,2})(\d)")
_OTHER_ACCELERATORS = ("rocm", "xpu")


def parse_cuda_label(version: Version) -> tuple[int, int] | None:
    match = _CUDA_LABEL.match(version.local or "")
    return (int(match[1]), int(match[2])) if match else None


def filter_nightlies(
    framework: PythonFramework, versions: Collection[Version], is_cuda: bool, gpus: Sequence[GpuSpec]
) -> set[Version]:
    """Return all non-nightly `versions`, and the nightlies that best match the device."""
    nightlies = {version for version in versions if version.is_devrelease}
    usable_versions = {
        version for version in nightlies if not _has_label(version, *_OTHER_ACCELERATORS, *["cpu"] * is_cuda)
    }
    if is_cuda:
        preferred_versions = {
            version for version in usable_versions if not _find_incompatibility(framework, version, gpus)
        }
    else:
        preferred_versions = {version for version in usable_versions if not parse_cuda_label(version)}
    return (set(versions) - nightlies) | (preferred_versions or usable_versions)


def select_cuda_build(
    framework: PythonFramework,
    version: Version,
    installable_versions: Collection[Version],
    gpus: Sequence[GpuSpec],
) -> tuple[Version, str | None]:
    """Return `version` if it runs on all `gpus`, otherwise another build of it and the reason.

    Raises CouldNotRunError if no build is compatible.
    """
    incompatibility = _find_incompatibility(framework, version, gpus)
    if not incompatibility:
        return version, None
    alternatives = [
        candidate
        for candidate in installable_versions
        if candidate.public == version.public and not _find_incompatibility(framework, candidate, gpus)
    ]
    if not alternatives:
        label_advice = (
            ""
            if framework.distribution_info.builds
            else "add an index with a compatible build to python_indexes, "
        )
        raise CouldNotRunError(
            f"{framework.title} {version} cannot run here: {incompatibility}. To run the case, {label_advice}"
            "specify another version, or use a worker with a compatible GPU and driver."
        )
    driver_version = min((gpu.cuda_version for gpu in gpus), default=(0, 0))

    def rank_build(candidate: Version) -> tuple[bool, tuple[int, int]]:
        """Return a sort key that ranks builds newer than the driver last, since it cannot compile their PTX."""
        cuda_version = framework.get_cuda_build(candidate).version if framework.get_cuda_build else (0, 0)
        return cuda_version <= driver_version, cuda_version

    return max(alternatives, key=rank_build), f"{version} cannot run here: {incompatibility}"


def _find_incompatibility(
    framework: PythonFramework, version: Version, gpus: Sequence[GpuSpec]
) -> str | None:
    if _has_label(version, "cpu", *_OTHER_ACCELERATORS):
        return "the wheel is not built for CUDA"
    return framework.get_cuda_build(version).find_incompatibility(gpus) if framework.get_cuda_build else None


def _has_label(version: Version, *prefixes: str) -> bool:
    return (version.local or "").startswith(prefixes)
