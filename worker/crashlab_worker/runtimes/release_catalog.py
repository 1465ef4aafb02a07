"""The interface through which a framework describes its releases, so that they can be ranked without installs."""

import datetime
from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal

lazy import httpx

from crashlab.domain.case import Case
from crashlab.domain.report import Report
from crashlab_worker.toolchains.remote_archives import ArchiveLocation


@dataclass(frozen=True)
class ReleaseArchive:
    """A wheel or a jar of one release."""

    location: ArchiveLocation
    # The packages that the archive may contain, with their subpackages: `org.nd4j.linalg.api.buffer`, `torch`.
    packages: tuple[str, ...]
    # Whether the archive is searched for a Java class that the code uses without importing it.
    is_core: bool = False
    # Whether the archive belongs to a distribution that can also be installed with other releases.
    is_companion: bool = False


@dataclass(frozen=True)
class CatalogRelease:
    version: str
    # Equal for releases that differ only in patches, and so are likely to behave alike.
    series: str
    date: datetime.date | None = None
    archives: tuple[ReleaseArchive, ...] = ()
    # The values of `Case.runtime` that the release supports, oldest first. If empty, ranking ignores the report's
    # runtime.
    runtimes: tuple[str, ...] = ()
    # For each companion library of the release, a regex for that library's version.
    companion_versions: Mapping[str, str] = field(default_factory=dict)
    download_bytes: int = 0


@dataclass(frozen=True)
class BuildOption:
    build: str | None
    # A clause, or "" for the default build.
    evidence: str = ""
    # Whether the evidence is too weak to rank this build before the other plausible releases.
    is_fallback: bool = False


class ReleaseCatalog(ABC):
    language: Literal["java", "python"]
    # A regex for the Java packages in which a class that the code does not import is looked up.
    importable_packages: str = ""

    @abstractmethod
    def list_releases(self) -> list[CatalogRelease]:
        """Return the installable releases, oldest first. Raises `CouldNotRunError`."""

    def list_builds(self, version: str, case: Case, report: Report, text: str) -> list[BuildOption]:
        """Return the builds of `version` to try, best first, or none if it cannot run `case`. Uses no network.

        `text` is the text of `report`.
        """
        return [BuildOption(case.build)]

    @abstractmethod
    def is_installed(self, version: str, build: str | None) -> bool: ...

    @abstractmethod
    def create_http_client(self, url: str) -> httpx.Client:
        """Return a client with the credentials and certificates for the host of an archive's `url`."""
