"""The `ReleaseCatalog` of a framework or another package that is published as wheels."""

import re
from collections import defaultdict
from collections.abc import Callable, Sequence
from datetime import date
from functools import cached_property
from pathlib import Path
from typing import Any, TypedDict
from urllib.parse import unquote, urlsplit

from packaging.version import Version
lazy import httpx

from crashlab.primitives.errors import CouldNotRunError
from crashlab.primitives.units import MiB
from crashlab.runtimes.python.releases import MIN_PYTHON_MINOR
from crashlab.settings.schema import Settings
from crashlab_worker.runtimes.python.framework import PythonFramework
from crashlab_worker.runtimes.release_catalog import CatalogRelease, ReleaseArchive, ReleaseCatalog
from crashlab_worker.toolchains.index_cache import ONE_DAY_SECONDS, get_cached_value
from crashlab_worker.toolchains.indexes import PackageIndexes
from crashlab_worker.toolchains.installer import Installer
from crashlab_worker.toolchains.remote_archives import ArchiveLocation
lazy from crashlab_worker.toolchains.index_client import Wheel, create_index_client, list_wheels

# The download that is assumed for a release's dependencies, and for a wheel whose size the index omits.
_DEFAULT_DOWNLOAD_BYTES = 50 * MiB
_PYTHON_MINORS = range(MIN_PYTHON_MINOR, 30)


class _WheelRecord(TypedDict):
    """The cached summary of one version's Linux wheels. The URL and the size are those of one of them."""

    url: str
    size: int | None
    date: str | None
    python_minors: list[int]


class _IndexCatalog(ReleaseCatalog):
    """Reads the releases of distributions from the package indexes."""

    language = "python"
    _installer: Installer

    def create_http_client(self, url: str) -> httpx.Client:
        return create_index_client(self._indexes, url)

    @cached_property
    def _indexes(self) -> PackageIndexes:
        return PackageIndexes(self._installer)

    def _get_records(self, distribution: str) -> dict[str, _WheelRecord]:
        """Return the record of each final release, or none if they are neither cached nor obtainable."""

        def query_indexes() -> tuple[Any, float]:
            wheels_by_version = defaultdict(list)
            for wheel in list_wheels(self._indexes, distribution):
                if not (wheel.version.is_prerelease or wheel.version.local or wheel.yanked):
                    wheels_by_version[str(wheel.version)].append(wheel)
            summaries = {version: _summarize_wheels(wheels) for version, wheels in wheels_by_version.items()}
            return {version: record for version, record in summaries.items() if record}, ONE_DAY_SECONDS

        key = [distribution, "wheels", Settings.load().python_indexes]
        try:
            return dict(get_cached_value(self._installer, key, query_indexes))
        except CouldNotRunError:
            return {}


class PackageCatalog(_IndexCatalog):
    """The releases of a third-party `distribution`, whose top-level package is `module`."""

    def __init__(self, installer: Installer, distribution: str, module: str) -> None:
        self._installer, self._distribution, self._module = installer, distribution, module

    def list_releases(self) -> list[CatalogRelease]:
        records = self._get_records(self._distribution)
        return [
            CatalogRelease(
                version,
                series=".".join(version.split(".")[:2]),
                date=date.fromisoformat(record["date"]) if record["date"] else None,
                archives=(ReleaseArchive(_locate_wheel(record), (self._module,)),),
            )
            for version, record in sorted(records.items(), key=lambda item: Version(item[0]))
        ]

    def is_installed(self, version: str, build: str | None) -> bool:
        return False


class WheelCatalog(_IndexCatalog):
    def __init__(
        self, installer: Installer, framework: PythonFramework, list_versions: Callable[[], list[str]]
    ) -> None:
        self._installer, self._framework, self._list_versions = installer, framework, list_versions

    def list_releases(self) -> list[CatalogRelease]:
        versions = self._list_versions()
        records = self._get_records(self._framework.distribution_info.distribution)
        companion_records = {
            companion.distribution: self._get_records(companion.distribution)
            for companion in self._framework.companions
            if companion.packages
        }
        return [
            self._build_release(version, records[version], companion_records)
            if version in records
            else CatalogRelease(version, version, download_bytes=2 * _DEFAULT_DOWNLOAD_BYTES)
            for version in versions
        ]

    def is_installed(self, version: str, build: str | None) -> bool:
        return self._installer.has_toolchain(f"{self._framework.title} {version}")

    def _build_release(
        self, version: str, record: _WheelRecord, companion_records: dict[str, dict[str, _WheelRecord]]
    ) -> CatalogRelease:
        framework, parsed_version = self._framework, Version(version)
        archives = [ReleaseArchive(_locate_wheel(record), (framework.module, *framework.extra_packages))]
        companion_versions = {}
        for companion in framework.companions:
            if series := companion.get_series(parsed_version):
                companion_versions[companion.distribution] = pattern = rf"{re.escape(series)}(?:\.\d+)*"
                records = companion_records.get(companion.distribution, {})
                if matches := [other for other in records if re.fullmatch(pattern, other)]:
                    location = _locate_wheel(records[max(matches, key=Version)])
                    archives.append(ReleaseArchive(location, companion.packages, is_companion=True))
        return CatalogRelease(
            version,
            # Before 1.0, the third number counts feature releases.
            series=f"{parsed_version.major}.{parsed_version.minor}" if parsed_version.major else version,
            date=date.fromisoformat(record["date"]) if record["date"] else None,
            archives=tuple(archives),
            runtimes=tuple(f"3.{minor}" for minor in record["python_minors"]),
            companion_versions=companion_versions,
            download_bytes=(record["size"] or _DEFAULT_DOWNLOAD_BYTES) + _DEFAULT_DOWNLOAD_BYTES,
        )


def _summarize_wheels(wheels: Sequence[Wheel]) -> _WheelRecord | None:
    """Return the record that summarizes `wheels`, or None if none of them runs on this machine."""
    minors = [
        minor for minor in _PYTHON_MINORS if any(wheel.is_compatible(minor, "linux") for wheel in wheels)
    ]
    if not minors:
        return None
    wheel = next(wheel for wheel in wheels if wheel.is_compatible(minors[-1], "linux"))
    first_date = min((wheel.upload_date for wheel in wheels if wheel.upload_date), default=None)
    return {
        "url": wheel.url,
        "size": wheel.size,
        "date": first_date.isoformat() if first_date else None,
        "python_minors": minors,
    }


def _locate_wheel(record: _WheelRecord) -> ArchiveLocation:
    url_parts = urlsplit(record["url"])
    path = Path(unquote(url_parts.path)) if url_parts.scheme == "file" else None
    return ArchiveLocation(record["url"], record["size"], path)
