"""Tracks the large files of each toolchain, so that identical ones are stored once and counted once."""

import json
import os
import stat
from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from crashlab.primitives.units import MiB

MIN_LARGE_FILE_BYTES = MiB


class LargeFile(NamedTuple):
    path: str
    size: int
    # A loader of native libraries compares this with the time in its archive, so it must be preserved.
    mtime_ns: int
    mode: int
    inode: int


def get_manifest_path(toolchain: Path) -> Path:
    return toolchain.with_name(f".{toolchain.name}.files")


def list_large_files(toolchain: Path) -> list[LargeFile]:
    """Return the large files of a complete `toolchain`, from its manifest, which is written if it is missing."""
    with suppress(OSError, ValueError):
        return [LargeFile(*fields) for fields in json.loads(get_manifest_path(toolchain).read_bytes())]
    large_files = _scan_directory(toolchain)
    _write_manifest(toolchain, large_files)
    return large_files


def share_identical_files(toolchain: Path, other_toolchains: Iterable[Path]) -> None:
    """Replace each large file of `toolchain` that another one has with a hard link, and write its manifest."""
    large_files, candidates = _scan_directory(toolchain), defaultdict(list)
    for other_toolchain in other_toolchains if large_files else ():
        for file in list_large_files(other_toolchain):
            candidates[file.size, file.mtime_ns, file.mode].append(file)
    _write_manifest(
        toolchain,
        [_link_to_duplicate(file, candidates[file.size, file.mtime_ns, file.mode]) for file in large_files],
    )


def _link_to_duplicate(file: LargeFile, candidates: list[LargeFile]) -> LargeFile:
    """Return `file`, after replacing it with a link to the first of `candidates` that has the same content."""
    if any(candidate.inode == file.inode for candidate in candidates):
        return file
    staged_path = Path(f"{file.path}.crashlab-link")
    for candidate in candidates:
        # The link is compared, since the candidate's toolchain may be evicted and rebuilt at any time.
        with suppress(OSError):
            staged_path.hardlink_to(candidate.path)
            try:
                if _has_same_content(staged_path, Path(file.path)):
                    return file._replace(inode=staged_path.replace(file.path).stat().st_ino)
            finally:
                staged_path.unlink(missing_ok=True)
    return file


def _has_same_content(first_path: Path, second_path: Path) -> bool:
    # `filecmp` caches its result by path, size and mtime, which are equal for all candidates of one file.
    with first_path.open("rb") as first_file, second_path.open("rb") as second_file:
        while (chunk := first_file.read(MiB)) == second_file.read(MiB):
            if not chunk:
                return True
    return False


def _scan_directory(directory: Path) -> list[LargeFile]:
    large_files = []
    for parent, _, names in os.walk(directory):
        for path in (f"{parent}/{name}" for name in names):
            with suppress(FileNotFoundError):
                status = os.lstat(path)
                if stat.S_ISREG(status.st_mode) and status.st_size >= MIN_LARGE_FILE_BYTES:
                    large_files.append(
                        LargeFile(path, status.st_size, status.st_mtime_ns, status.st_mode, status.st_ino)
                    )
    return large_files


def _write_manifest(toolchain: Path, large_files: list[LargeFile]) -> None:
    # If the disk is full, the only cost is that the directory is scanned again.
    with suppress(OSError):
        get_manifest_path(toolchain).write_text(json.dumps(large_files))
