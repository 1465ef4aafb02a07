"""The indexes on which a framework's project publishes its nightlies and labelled builds, such as 2.5.1+cpu.

They supply only the project's own distributions. An unreachable one is treated as empty.
"""

from collections import defaultdict
from dataclasses import dataclass
from typing import Any, Literal

from crashlab.domain.case import System
from crashlab.primitives.errors import CouldNotRunError
from crashlab.settings.schema import Settings
from crashlab_worker.runtimes.python.framework import PythonFramework
from crashlab_worker.toolchains.index_cache import ONE_DAY_SECONDS, get_cached_value, store_value
from crashlab_worker.toolchains.indexes import PackageIndexes
from crashlab_worker.toolchains.installer import Installer
lazy from crashlab_worker.toolchains.index_client import list_page_wheels, probe_download

IndexKind = Literal["builds", "nightly"]

_TIMEOUT_SECONDS = 4.0
_FAILURE_TTL_SECONDS = 3600.0
_SYSTEMS: tuple[System, ...] = ("linux", "windows")


@dataclass(frozen=True)
class ProjectIndex:
    installer: Installer
    framework: PythonFramework
    # It may contain a password. `public_url` is the project's own, which a result may show.
    url: str
    public_url: str | None

    def has_wheel(self, version: str, python_minor: int, system: System) -> bool:
        """Return whether the index has `version` of the framework's distribution for this platform."""
        platforms = self._list_versions(self.framework.distribution_info.distribution).get(version, ())
        return f"{system}-3.{python_minor}" in platforms

    def list_pages(self) -> tuple[str, ...]:
        """Return the pages that have wheels of the project's distributions, for use as find-links locations."""
        info = self.framework.distribution_info
        if not self._list_versions(info.distribution):
            return ()
        names = dict.fromkeys((info.distribution, *info.project_distributions))
        return tuple(self._build_page_url(name) for name in names if self._list_versions(name))

    def is_reachable(self) -> bool:
        """Query the index now, regardless of the cache."""
        return bool(self._fetch_versions(self.framework.distribution_info.distribution)[0])

    def record_failure(self) -> None:
        """Treat the index as empty for _FAILURE_TTL_SECONDS."""
        key = self._build_cache_key(self.framework.distribution_info.distribution)
        store_value(self.installer, key, {}, _FAILURE_TTL_SECONDS)

    def _build_page_url(self, name: str) -> str:
        return f"{self.url.rstrip('/')}/{name}/"

    def _build_cache_key(self, name: str) -> list[str]:
        return ["project index", self._build_page_url(name)]

    def _list_versions(self, name: str) -> dict[str, list[str]]:
        """Return the platforms, such as `linux-3.12`, that each version of `name` has a native wheel for."""
        return dict(
            get_cached_value(self.installer, self._build_cache_key(name), lambda: self._fetch_versions(name))
        )

    def _fetch_versions(self, name: str) -> tuple[Any, float]:
        indexes = PackageIndexes(self.installer)
        if indexes.is_offline:
            return {}, 0
        try:
            wheels = list_page_wheels(indexes, name, self._build_page_url(name), _TIMEOUT_SECONDS)
            if wheels:
                # The files may be on another host, which a firewall blocks.
                probe_download(indexes, max(wheels, key=lambda wheel: wheel.version).url, _TIMEOUT_SECONDS)
        except CouldNotRunError:
            wheels = []
        platforms: defaultdict[str, list[str]] = defaultdict(list)
        for wheel in wheels:
            platforms[str(wheel.version)] += [
                f"{system}-3.{minor}" for system in _SYSTEMS for minor in wheel.get_python_minors(system)
            ]
        return platforms, ONE_DAY_SECONDS if platforms else _FAILURE_TTL_SECONDS


def is_index_enabled(framework: PythonFramework, kind: IndexKind) -> bool:
    """Return False if the setting `project_indexes` switches off the framework's index of `kind`."""
    setting = Settings.load().project_indexes
    return setting != "off" and setting.get(f"{framework.name}-{kind}") != "off"


def get_project_index(
    installer: Installer, framework: PythonFramework, kind: IndexKind, label: str = "cpu"
) -> ProjectIndex | None:
    """Return the framework's index of `kind` for the build `label`, or None if it has none or that is off."""
    setting, info = Settings.load().project_indexes, framework.distribution_info
    if setting == "off" or not is_index_enabled(framework, kind):
        return None
    public_url = info.builds_index if kind == "builds" else info.nightly_index
    if not (url := setting.get(f"{framework.name}-{kind}", public_url)):
        return None
    return ProjectIndex(
        installer,
        framework,
        url.replace("{label}", label),
        public_url and public_url.replace("{label}", label),
    )


def open_indexes(installer: Installer, project_index: ProjectIndex | None) -> PackageIndexes:
    """Return the configured indexes, with the reachable pages of `project_index`."""
    return PackageIndexes(installer, project_index.list_pages() if project_index else ())
