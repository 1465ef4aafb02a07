"""Resolves a case's release through the index cache. The resolver is imported only on a cache miss."""

from dataclasses import asdict, dataclass
from typing import Any, Self

from crashlab.domain.case import Case, System
from crashlab.runtimes.python.releases import NIGHTLY
from crashlab.settings.schema import Settings
from crashlab_worker.runtimes.python.framework import PythonFramework
from crashlab_worker.runtimes.python.project_indexes import ProjectIndex, get_project_index
from crashlab_worker.toolchains.index_cache import NO_EXPIRY, ONE_DAY_SECONDS, get_cached_value
from crashlab_worker.toolchains.indexes import PackageIndexes
from crashlab_worker.toolchains.installer import Installer
lazy from crashlab_worker.runtimes.python.release_resolver import query_release, query_released_versions


@dataclass(frozen=True)
class ReleaseRequest:
    """The fields of a case that determine its wheel. `python` is a minor version."""

    version: str | None
    build: str | None
    python: int | None
    system: System
    cuda: bool
    packages: tuple[str, ...]

    @classmethod
    def from_case(cls, case: Case) -> Self:
        python = int(case.runtime.split(".")[1]) if case.runtime else None
        return cls(case.version, case.build, python, case.os, case.device == "cuda", tuple(case.packages))


@dataclass(frozen=True)
class WheelRelease:
    """One installable version of a distribution, for one Python minor version and system."""

    distribution: str
    version: str
    python: int
    system: System
    # The ISO date after which uploads of dependencies are ignored, or None if the index has no dates.
    as_of: str | None


@dataclass(frozen=True)
class ResolvedRelease:
    release: WheelRelease
    # The requested version, with the requested build as its local label.
    requested_version: str | None
    # Why `release` differs from the requested version, or None.
    reason: str | None
    # Whether later uploads cannot change the result, so that it is cached without expiry.
    is_exact: bool

    def to_record(self) -> dict[str, Any]:
        """Return the index cache's entry. Its keys are persisted, so they do not follow the field names."""
        release = asdict(self.release)
        return {
            "release": release,
            "asked": self.requested_version,
            "reason": self.reason,
            "exact": self.is_exact,
        }

    @classmethod
    def from_record(cls, record: dict[str, Any]) -> Self:
        return cls(WheelRelease(**record["release"]), record["asked"], record["reason"], record["exact"])


def find_nightly_index(
    installer: Installer, framework: PythonFramework, version: str | None, is_cuda: bool
) -> ProjectIndex | None:
    """Return the project's index if `version` is a nightly for the CPU."""
    is_nightly = version == NIGHTLY or "dev" in (version or "")
    return get_project_index(installer, framework, "nightly") if is_nightly and not is_cuda else None


def resolve_release(
    installer: Installer, framework: PythonFramework, request: ReleaseRequest
) -> ResolvedRelease:
    def query_indexes() -> tuple[Any, float]:
        resolved_release = query_release(PackageIndexes(installer, links), framework, request, gpus)
        return resolved_release.to_record(), NO_EXPIRY if resolved_release.is_exact else ONE_DAY_SECONDS

    nightly_index = find_nightly_index(installer, framework, request.version, request.cuda)
    links = nightly_index.list_pages() if nightly_index else ()
    gpus = installer.gpus if request.cuda else ()
    # Workers may share a cache and a driver may be upgraded, so the key includes the GPUs.
    gpu_keys = sorted({(gpu.name, gpu.compute_capability, gpu.cuda_version) for gpu in gpus})
    key = [framework.name, asdict(request), Settings.load().python_indexes, *gpu_keys, *links]
    return ResolvedRelease.from_record(get_cached_value(installer, key, query_indexes))


def list_releases(installer: Installer, framework: PythonFramework) -> list[str]:
    """Return the final releases that have a wheel for this machine, oldest first."""

    def query_indexes() -> tuple[Any, float]:
        return query_released_versions(PackageIndexes(installer), framework), ONE_DAY_SECONDS

    return list(
        get_cached_value(
            installer, [framework.name, "releases", Settings.load().python_indexes], query_indexes
        )
    )
