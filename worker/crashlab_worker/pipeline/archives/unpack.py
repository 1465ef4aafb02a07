"""Sandbox program that concatenates an archive's regular files.

The first job prints the index of members as JSON. Each later job prints one base64 chunk of the contents.
"""

import base64
import bz2
import gzip
import json
import lzma
import os
import sys
import tarfile
import zipfile
from collections.abc import Iterator
from compression import zstd
from pathlib import Path, PurePosixPath
from typing import Any

ARCHIVE_PATH, CONCATENATED_PATH = Path("archive"), Path("concatenated")
DECOMPRESSORS: dict[str, Any] = {".gz": gzip, ".bz2": bz2, ".xz": lzma, ".zst": zstd}
# The top-level members of a saved DL4J model and of a saved Keras model.
SAVED_MODEL_MEMBERS = ({"configuration.json", "coefficients.bin"}, {"config.json", "model.weights.h5"})
IGNORED_DIRECTORIES = {"__MACOSX", "__pycache__"}


def iterate_members(name: str) -> Iterator[tuple[str, Any]]:
    """Yield the path and a binary stream of each regular file. `name` is the archive's file name."""
    # Test for tar first: `is_zipfile` also accepts a tar that contains a zip.
    if tarfile.is_tarfile(ARCHIVE_PATH):
        with tarfile.open(ARCHIVE_PATH) as tar:
            yield from ((entry.name, tar.extractfile(entry)) for entry in tar if entry.isreg())
    elif zipfile.is_zipfile(ARCHIVE_PATH):
        with zipfile.ZipFile(ARCHIVE_PATH) as archive:
            for entry in archive.infolist():
                if not entry.filename.endswith(("/", "\\")) and entry.external_attr >> 28 in (0, 0o10):
                    yield entry.filename.replace("\\", "/"), archive.open(entry)
    else:
        yield PurePosixPath(name).stem, DECOMPRESSORS[PurePosixPath(name).suffix.lower()].open(ARCHIVE_PATH)


def build_index(name: str, max_bytes: int, max_file_count: int) -> dict[str, Any]:
    """Write the members to `CONCATENATED_PATH`, and return their sizes or the limit that they exceed."""
    sizes: dict[PurePosixPath, int] = {}
    with CONCATENATED_PATH.open("wb") as concatenated_file:
        for member, stream in iterate_members(name):
            path = PurePosixPath(member.lstrip("/"))
            if path in sizes or any(
                part in IGNORED_DIRECTORIES or part.startswith(".") for part in path.parts
            ):
                continue
            if len(sizes) >= max_file_count:
                return {"rejection": "count"}
            sizes[path] = 0
            while chunk := stream.read(1 << 20):
                sizes[path] += concatenated_file.write(chunk)
                if concatenated_file.tell() > max_bytes:
                    return {"rejection": "size"}
    common_directory = os.path.commonpath([str(path.parent) for path in sizes] or ["."])
    return {
        "is_model": False,
        "sizes": {str(path.relative_to(common_directory)): size for path, size in sizes.items()},
    }


def is_saved_model() -> bool:
    if not zipfile.is_zipfile(ARCHIVE_PATH):
        return False
    with zipfile.ZipFile(ARCHIVE_PATH) as archive:
        return any(member_names <= set(archive.namelist()) for member_names in SAVED_MODEL_MEMBERS)


def handle_job(job: dict[str, Any]) -> str:
    if "start" in job:
        with CONCATENATED_PATH.open("rb") as concatenated_file:
            concatenated_file.seek(job["start"])
            return base64.b64encode(concatenated_file.read(job["length"])).decode()
    try:
        return json.dumps(
            {"is_model": True} if is_saved_model() else build_index(job["name"], job["bytes"], job["files"])
        )
    # Each format has its own exception types, and a damaged file can raise any of them.
    except Exception:
        return json.dumps({"rejection": "damaged"})


if __name__ == "__main__":
    print(handle_job(json.loads(sys.stdin.readline())))
