"""The files of one release, across its archives."""

from collections.abc import Callable, Iterator

from crashlab_worker.runtimes.release_catalog import CatalogRelease, ReleaseArchive
from crashlab_worker.toolchains.remote_archives import ArchiveLocation, RemoteArchive


def contains_path(archive: ReleaseArchive, path: str) -> bool:
    """Return whether the member `path` is in one of the packages of `archive`."""
    return path.startswith(tuple(f"{package.replace('.', '/')}/" for package in archive.packages))


class ReleaseFiles:
    """Reads a release's archive members by path, never a local file or a URL. Methods raise
    `RangeUnavailableError`.
    """

    def __init__(
        self, release: CatalogRelease, open_archive: Callable[[ArchiveLocation], RemoteArchive]
    ) -> None:
        self._archives = [(archive, open_archive(archive.location)) for archive in release.archives]

    def has_file(self, path: str) -> bool:
        return self._find_archive(path) is not None

    def read_file(self, path: str) -> bytes | None:
        archive = self._find_archive(path)
        return archive.read_member(path) if archive else None

    def iterate_core_paths(self) -> Iterator[str]:
        for archive, contents in self._archives:
            if archive.is_core:
                yield from contents.member_names

    def _find_archive(self, path: str) -> RemoteArchive | None:
        candidates = (contents for archive, contents in self._archives if contains_path(archive, path))
        return next((contents for contents in candidates if path in contents.member_names), None)
