"""Reads single members of a wheel or a jar without downloading the archive, and caches them."""

import hashlib
import io
import json
import re
import struct
import tempfile
import zipfile
import zlib
from collections.abc import Callable, Collection
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from crashlab.primitives.units import KiB, MiB
lazy from crashlab_worker.toolchains.range_client import RangeClient, RangeUnavailableError

MAX_MEMBER_BYTES = 4 * MiB
_INDEXED_SUFFIXES = (".py", ".pyi", ".class")
# An installer moves the contents of these directories to the root.
_WHEEL_DATA_PREFIX = re.compile(r"^[^/]+\.data/(?:purelib|platlib)/")
# The end of central directory record follows a comment of at most 64 KiB.
_TAIL_BYTES = 66 * KiB
_LOCAL_HEADER = struct.Struct("<26xHH")
# Covers a local header, the member's name and its extra field.
_LOCAL_HEADER_ALLOWANCE = KiB


@dataclass(frozen=True)
class ArchiveLocation:
    # The URL without credentials. It is the archive's cache key, since a published artifact never changes.
    url: str
    size: int | None = None
    # A local copy of the archive, which is read instead of `url` if it exists.
    path: Path | None = None


class RemoteArchive:
    """The sources and class files of one archive. An archive that does not exist has no members.

    Reading raises `RangeUnavailableError` if the data is neither cached nor obtainable, or is corrupt.
    """

    def __init__(self, location: ArchiveLocation, client: RangeClient, cache_directory: Path) -> None:
        self._location, self._client = location, client
        self._directory = cache_directory / hashlib.sha256(location.url.encode()).hexdigest()[:32]

    @property
    def member_names(self) -> Collection[str]:
        return self._entries.keys()

    def read_member(self, name: str) -> bytes | None:
        """Return the contents of `name`, or None if it is not one of `member_names`."""
        entry = self._entries.get(name)
        # `name` may come from a report, so the cache file is named after the member's offset.
        return self._read_cached_data(str(entry[0]), lambda: self._fetch_member(*entry)) if entry else None

    @cached_property
    def _entries(self) -> dict[str, list[int]]:
        """The offset, compressed size, compression method and CRC-32 of each member."""
        try:
            return dict(json.loads(self._read_cached_data("index.json", self._fetch_index)))
        except FileNotFoundError:
            return {}
        except (zipfile.BadZipFile, NotImplementedError, ValueError, OSError) as error:
            raise RangeUnavailableError(f"{self._location.url} is not a valid archive: {error}.") from error

    def _fetch_index(self) -> bytes:
        size = self._location.size or self._read_range(0, 1)[1]
        tail, size = self._read_range(max(size - _TAIL_BYTES, 0), _TAIL_BYTES)
        with zipfile.ZipFile(_SparseFile(size, tail, self._read_range)) as archive:
            entries = {
                _WHEEL_DATA_PREFIX.sub("", member.filename): (
                    member.header_offset,
                    member.compress_size,
                    member.compress_type,
                    member.CRC,
                )
                for member in archive.infolist()
                if member.filename.endswith(_INDEXED_SUFFIXES)
                and max(member.file_size, member.compress_size) <= MAX_MEMBER_BYTES
            }
        return json.dumps(entries, separators=(",", ":")).encode()

    def _fetch_member(self, offset: int, compressed_size: int, method: int, crc: int) -> bytes:
        try:
            record, _ = self._read_range(offset, compressed_size + _LOCAL_HEADER_ALLOWANCE)
            start = _LOCAL_HEADER.size + sum(_LOCAL_HEADER.unpack_from(record))
            data = record[start : start + compressed_size]
            if method == zipfile.ZIP_DEFLATED:
                data = zlib.decompressobj(-zlib.MAX_WBITS).decompress(data, MAX_MEMBER_BYTES)
            if zlib.crc32(data) != crc:
                raise zlib.error("CRC mismatch")
        except (OSError, struct.error, zlib.error) as error:
            raise RangeUnavailableError(
                f"The member at offset={offset} of {self._location.url} is unreadable: {error}."
            ) from error
        return data

    def _read_range(self, offset: int, length: int) -> tuple[bytes, int]:
        path = self._location.path
        if path and (self._location.url.startswith("file:") or path.is_file()):
            with path.open("rb") as file:
                file.seek(offset)
                return file.read(length), file.seek(0, io.SEEK_END)
        return self._client.read_range(self._location.url, offset, length)

    def _read_cached_data(self, file_name: str, fetch_data: Callable[[], bytes]) -> bytes:
        path = self._directory / file_name
        with suppress(OSError):
            return path.read_bytes()
        data = fetch_data()
        # If the disk is full, the only cost is that the request is repeated.
        with suppress(OSError):
            self._directory.mkdir(exist_ok=True)
            with tempfile.NamedTemporaryFile(dir=self._directory, delete_on_close=False) as staged_file:
                staged_file.write(data)
                staged_file.close()
                Path(staged_file.name).replace(path)
        return data


class _SparseFile(io.RawIOBase):
    """A seekable view of a remote file of which only `tail` has been read, for `zipfile` to parse."""

    def __init__(self, size: int, tail: bytes, read_range: Callable[[int, int], tuple[bytes, int]]) -> None:
        self._size, self._tail, self._read_range = size, tail, read_range
        self._position = 0

    def tell(self) -> int:
        return self._position

    def seek(self, offset: int, whence: Any = io.SEEK_SET) -> int:
        position = offset + (0, self._position, self._size)[whence]
        if position < 0:
            raise OSError(f"position={position} is negative")
        self._position = position
        return position

    def read(self, size: int = -1) -> bytes:
        start, tail_start = self._position, self._size - len(self._tail)
        self._position = end = self._size if size < 0 else min(start + size, self._size)
        head = (
            self._read_range(start, min(end, tail_start) - start)[0] if start < min(end, tail_start) else b""
        )
        return head + self._tail[max(start - tail_start, 0) : max(end - tail_start, 0)]
