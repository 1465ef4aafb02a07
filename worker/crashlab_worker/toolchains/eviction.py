"""Evicts least recently used toolchains to keep the cache within `cache_size`."""

import fcntl
import os
import shutil
from collections import Counter
from collections.abc import Iterable
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import IO

from crashlab_worker.toolchains.large_files import get_manifest_path, list_large_files

# Marks a complete install. It contains the toolchain's size in bytes, and its mtime is the last use.
READY_MARKER = ".ready"
PACKAGE_MANAGERS = ("conda", "maven", "uv")
# The download directory of the files that are read from remote wheels and jars to rank releases.
ARCHIVE_MEMBERS = "archive-members"


def get_lock_path(toolchain: Path, purpose: str) -> Path:
    return toolchain.with_name(f".{toolchain.name}.{purpose}")


def pin_toolchains(toolchains: Iterable[Path]) -> ExitStack:
    """Protect `toolchains`, which must already be in use, from eviction until the returned stack is closed."""
    locks = ExitStack()
    for toolchain in toolchains:
        if (toolchain / READY_MARKER).exists():
            fcntl.flock(locks.enter_context(get_lock_path(toolchain, "use").open("a")), fcntl.LOCK_SH)
    return locks


def get_directory_size(directory: Path) -> int:
    size = 0
    for parent, _, names in os.walk(directory):
        for name in names:
            with suppress(FileNotFoundError):
                size += Path(parent, name).lstat().st_size
    return size


def open_downloads_lock(cache: Path) -> IO[str]:
    """Open the lock file that is held in shared mode while a package manager runs."""
    cache.mkdir(parents=True, exist_ok=True)
    return (cache / ".downloads.use").open("a")


def enforce_cache_size(cache: Path, max_bytes: int) -> None:
    if _evict_toolchains(cache / "toolchains", max_bytes):
        remove_downloads(cache)


def remove_downloads(cache: Path) -> None:
    """Delete the package managers' caches, unless they are in use.

    Toolchains are hard links into these caches, so evicting one frees no space until this is called.
    """
    with open_downloads_lock(cache) as lock_file, suppress(BlockingIOError):
        fcntl.flock(lock_file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        for tool in (*PACKAGE_MANAGERS, ARCHIVE_MEMBERS):
            shutil.rmtree(cache / "downloads" / tool, ignore_errors=True)


def _evict_toolchains(toolchains: Path, max_bytes: int) -> bool:
    """Remove unpinned toolchains, least recently used first, until the total is within `max_bytes`.

    Returns whether the total exceeded `max_bytes`.
    """
    entries = []
    for toolchain in filter(Path.is_dir, toolchains.iterdir()):
        try:
            marker = toolchain / READY_MARKER
            entries.append((marker.stat().st_mtime, int(marker.read_text() or 0), toolchain))
        except FileNotFoundError:
            # An active install pins its directory, so an unpinned one without a marker was interrupted.
            _remove_unless_pinned(toolchain)
    total_bytes = sum(size for _, size, _ in entries)
    if total_bytes <= max_bytes:
        return False
    # A file that several toolchains share is counted once, and is freed with the last of them.
    large_files = {
        toolchain: [(file.inode, file.size) for file in list_large_files(toolchain)]
        for _, _, toolchain in entries
    }
    link_counts = Counter(file for files in large_files.values() for file in files)
    total_bytes -= sum(file_size * (count - 1) for (_, file_size), count in link_counts.items())
    was_over_limit = total_bytes > max_bytes
    for _, size, toolchain in sorted(entries):
        if total_bytes > max_bytes and _remove_unless_pinned(toolchain):
            total_bytes -= size
            for inode, file_size in large_files[toolchain]:
                link_counts[inode, file_size] -= 1
                total_bytes += file_size if link_counts[inode, file_size] else 0
    return was_over_limit


def _remove_unless_pinned(toolchain: Path) -> bool:
    with get_lock_path(toolchain, "use").open("a") as lock_file, suppress(BlockingIOError):
        fcntl.flock(lock_file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        (toolchain / READY_MARKER).unlink(missing_ok=True)
        get_manifest_path(toolchain).unlink(missing_ok=True)
        shutil.rmtree(toolchain, ignore_errors=True)
        return True
    return False
