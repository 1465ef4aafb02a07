"""Installs distributions, hard-linking those that an installed release already has, with their bytecode.

That saves the download, the unpacking and the compilation. An overlay environment is never a source, because a
submitter chooses its packages, and one of them could overwrite another's files.
"""

import csv
import os
import re
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path, PurePosixPath

from packaging.utils import canonicalize_name

from crashlab_worker.runtimes.python.interpreters import RELEASE_RECORD_FILE
from crashlab_worker.toolchains.eviction import READY_MARKER
from crashlab_worker.toolchains.indexes import PackageIndexes
from crashlab_worker.toolchains.wheels import WheelTarget, install_wheels

_SITE_PACKAGES_PATTERNS = {"linux": "lib/python3.{}/site-packages", "windows": "Python3{}/site-packages"}
# A wheel of native libraries without Python bindings, such as NVIDIA's. A pure wheel does not qualify, since
# another Python version may have a native wheel of the same distribution.
_PYTHON_INDEPENDENT_TAG = re.compile(r"^Tag: py3-none-(?!any)", re.MULTILINE)


def install_distributions(
    indexes: PackageIndexes, target: WheelTarget, pins: Mapping[str, str], directory: Path
) -> None:
    """Install exactly the versions in `pins` into `directory`. Raises `CouldNotRunError`."""
    missing_pins = {str(canonicalize_name(name)): version for name, version in pins.items()}
    # If uv cannot link from its cache, it copies, and may overwrite a file that another toolchain shares in place.
    can_share = _can_hard_link(indexes.installer.get_download_directory("uv"), directory)
    installed_distributions = _list_installed(indexes.installer.settings.cache, target) if can_share else ()
    for metadata_directory, is_same_python in installed_distributions:
        name, _, version = metadata_directory.stem.rpartition("-")
        if missing_pins.get(canonicalize_name(name)) == version:
            # The source may be evicted at any time, and uv then replaces the files that were linked.
            with suppress(OSError, ValueError):
                if is_same_python or _PYTHON_INDEPENDENT_TAG.search(
                    (metadata_directory / "WHEEL").read_text()
                ):
                    _link_distribution(metadata_directory, directory, target.python)
                    del missing_pins[canonicalize_name(name)]
    if missing_pins:
        install_wheels(indexes, target, missing_pins, directory)


def _can_hard_link(source_directory: Path, target_directory: Path) -> bool:
    with suppress(OSError), tempfile.NamedTemporaryFile(dir=source_directory) as source_file:
        link_path = target_directory / Path(source_file.name).name
        os.link(source_file.name, link_path)
        link_path.unlink()
        return True
    return False


def _list_installed(cache: Path, target: WheelTarget) -> Iterator[tuple[Path, bool]]:
    """Yield each .dist-info directory of the releases for the system of `target`, and whether its Python matches."""
    records = (cache / "toolchains").glob(f"*/{RELEASE_RECORD_FILE}")
    releases = [record.parent for record in records if record.with_name(READY_MARKER).exists()]
    pattern = _SITE_PACKAGES_PATTERNS[target.python_platform]
    for minor, is_same_python in ((str(target.python), True), ("*", False)):
        for release in releases:
            yield from (
                (path, is_same_python) for path in release.glob(f"{pattern.format(minor)}/*.dist-info")
            )


def _link_distribution(metadata_directory: Path, directory: Path, python_minor: int) -> None:
    """Link the files in the RECORD of `metadata_directory`. Raises `ValueError` if any differs from its entry."""
    source_directory = metadata_directory.parent
    with (metadata_directory / "RECORD").open(newline="", encoding="utf-8") as record:
        sizes = {PurePosixPath(name): size for name, _, size in csv.reader(record)}
    for path, size in sizes.items():
        if path.is_absolute() or ".." in path.parts:
            raise ValueError(f"{path} is outside site-packages")
        # Another distribution of that release may have overwritten the file.
        if size and int(size) != (source_directory / path).stat().st_size:
            raise ValueError(f"{path} does not have the recorded size of {size} bytes")
    bytecode_paths = [
        path.parent / "__pycache__" / f"{path.stem}.cpython-3{python_minor}.pyc"
        for path in sizes
        if path.suffix == ".py"
    ]
    paths = [*(path for path in bytecode_paths if (source_directory / path).exists()), *sizes]
    # The metadata is last, so that uv does not mistake an interrupted link for an installed distribution.
    paths.sort(key=lambda path: path.parts[0] == metadata_directory.name)
    for parent in {path.parent for path in paths if path.parts[0] != metadata_directory.name}:
        (directory / parent).mkdir(parents=True, exist_ok=True)
    for path in paths:
        if path.parts[0] == metadata_directory.name:
            (directory / path.parent).mkdir(parents=True, exist_ok=True)
        # Distributions may have a file in common, such as a namespace's __init__.py.
        with suppress(FileExistsError):
            os.link(f"{source_directory}/{path}", f"{directory}/{path}")
