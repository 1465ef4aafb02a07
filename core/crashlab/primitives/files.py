"""Reads and validates the files of a case. A `File` is a path, or bytes if it is small or generated."""

import hashlib
import io
import re
from collections.abc import Mapping
from itertools import islice
from pathlib import Path
from typing import BinaryIO

lazy import chardet

from crashlab.primitives.errors import InvalidInputError
from crashlab.primitives.units import KiB, MiB, format_size

File = Path | bytes
Files = Mapping[str, File]

MAX_FILES = 200
MAX_TEXT_BYTES = 32 * MiB
MAX_UPLOAD_BYTES = 512 * MiB

# Unicode, and the ANSI and console code pages in which Windows programs write logs. Escape-based encodings
# such as ISO-2022 are excluded, since ANSI color codes would be misdetected as them.
_TEXT_ENCODINGS = (
    *("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"),
    *("cp850", "cp866", "cp874", "cp932", "cp949", "gb18030", "big5hkscs"),
    *(f"cp{number}" for number in range(1250, 1259)),
)
_CHUNK_BYTES = 64 * KiB
_UNSAFE_IN_NAME = re.compile(r"[\x00-\x1f\x7f\\:\ud800-\udfff]")


def decode_utf8(data: bytes) -> str:
    r"""Decode UTF-8 that may contain invalid bytes, such as a program's output. CRLF becomes LF."""
    return data.decode("utf-8-sig", errors="replace").replace("\r\n", "\n")


def decode_file(data: bytes) -> str:
    """Decode a user's file in the encoding that chardet detects. CRLF becomes LF."""
    detection = chardet.detect(
        data, max_bytes=MAX_TEXT_BYTES, include_encodings=_TEXT_ENCODINGS, compat_names=False
    )
    # Binary data has no encoding. Callers recognise it by its NULs.
    return data.decode(detection["encoding"] or "utf-8", errors="replace").replace("\r\n", "\n")


def get_file_size(file: File) -> int:
    return file.stat().st_size if isinstance(file, Path) else len(file)


def open_file(file: File) -> BinaryIO:
    return file.open("rb") if isinstance(file, Path) else io.BytesIO(file)


def compute_digest(file: File) -> str:
    if isinstance(file, bytes):
        return hashlib.sha256(file).hexdigest()
    with file.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()


def read_text(file: File, field: str) -> str:
    """Return the decoded text of `file`. Raises `InvalidInputError` for `field` above `MAX_TEXT_BYTES`."""
    with open_file(file) as stream:
        # Read in chunks: a single read() would allocate a buffer of the maximum size.
        chunks = iter(lambda: stream.read(_CHUNK_BYTES), b"")
        data = b"".join(islice(chunks, MAX_TEXT_BYTES // _CHUNK_BYTES + 1))
    if len(data) > MAX_TEXT_BYTES:
        raise InvalidInputError(field, f"the text is larger than the limit of {format_size(MAX_TEXT_BYTES)}")
    return decode_file(data)


def read_pipe(stream: BinaryIO, name: str) -> bytes:
    content = stream.read(MAX_TEXT_BYTES + 1)
    if len(content) > MAX_TEXT_BYTES:
        raise InvalidInputError(
            name, f"the piped input is larger than the limit of {format_size(MAX_TEXT_BYTES)}"
        )
    return content


def resolve_file(path: Path) -> File:
    """Return `path` for a regular file, or the content of a pipe, which can be read only once. Raises `OSError`."""
    with path.open("rb") as stream:
        return path if path.is_file() else read_pipe(stream, str(path))


def validate_file_name(name: str, field: str) -> str:
    """Return `name` as a normalized path inside the case directory. Raises `InvalidInputError` for `field`."""
    parts = name.removeprefix("./").split("/")
    if any(part in ("", ".", "..") for part in parts) or _UNSAFE_IN_NAME.search(name):
        raise InvalidInputError(field, f"{name[:80]!r} must be a plain name inside the case directory")
    if len(name.encode()) > 200:
        raise InvalidInputError(field, f"the file name {name[:40]!r}... is longer than 200 bytes")
    return "/".join(parts)
