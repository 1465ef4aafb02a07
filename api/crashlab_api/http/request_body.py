"""Reads request bodies within a size limit, spooling large content to disk as it arrives."""

import tempfile
from contextlib import ExitStack
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import BinaryIO

from fastapi import Request
from python_multipart import MultipartParser
from python_multipart.exceptions import FormParserError
from python_multipart.multipart import parse_options_header

from crashlab.primitives.errors import InvalidInputError
from crashlab.primitives.files import (
    MAX_FILES,
    MAX_TEXT_BYTES,
    MAX_UPLOAD_BYTES,
    File,
    decode_utf8,
    get_file_size,
)
from crashlab.primitives.units import KiB, MiB, format_size
from crashlab_api.http.body_limits import stream_limited_body

_MAX_IN_MEMORY_BYTES = 64 * KiB
_MAX_PART_COUNT = MAX_FILES + 50
_MULTIPART_OVERHEAD_BYTES = MiB


@dataclass(frozen=True)
class FormPart:
    field: str
    file_name: str | None
    content: File


class Spool(ExitStack):
    """Buffers small content in memory and large content in temporary files, which `close` deletes."""

    size = 0
    _buffer = b""
    _file: BinaryIO | None = None
    _file_count = 0

    async def read_body(self, request: Request, max_bytes: int, error_hint: str = "") -> File:
        async for chunk in stream_limited_body(request, max_bytes, error_hint):
            self.write(chunk)
        return self.take_content()

    async def read_parts(self, request: Request) -> list[FormPart]:
        """Return the parts of a multipart body. Raises `InvalidInputError` if it is malformed or truncated."""
        boundary = parse_options_header(request.headers.get("content-type"))[1].get(b"boundary")
        if not boundary:
            raise InvalidInputError(
                "Content-Type", "a multipart body needs a boundary; let the client set this header"
            )
        try:
            reader = _MultipartReader(self, boundary)
            async for chunk in stream_limited_body(request, MAX_UPLOAD_BYTES + _MULTIPART_OVERHEAD_BYTES):
                reader.parser.write(chunk)
        except FormParserError as error:
            raise InvalidInputError("body", f"not valid multipart: {error}") from None
        if not reader.is_complete:
            raise InvalidInputError("body", "the multipart body ends before its closing boundary")
        text_bytes = sum(get_file_size(part.content) for part in reader.parts if part.file_name is None)
        if text_bytes > MAX_TEXT_BYTES:
            limit = format_size(MAX_TEXT_BYTES)
            raise InvalidInputError(
                "body", f"the text fields are larger than the limit of {limit}; send them as files"
            )
        return reader.parts

    def write(self, data: bytes) -> None:
        self.size += len(data)
        if not self._file and len(self._buffer) + len(data) > _MAX_IN_MEMORY_BYTES:
            self._file_count += 1
            self._file = self.enter_context((self._directory / str(self._file_count)).open("wb"))
            data, self._buffer = self._buffer + data, b""
        if self._file:
            self._file.write(data)
        else:
            self._buffer += data

    def take_content(self) -> File:
        """Return everything written since the previous call, as bytes or as the path of a temporary file."""
        file, data, self._file, self._buffer = self._file, self._buffer, None, b""
        if not file:
            return data
        file.close()
        return Path(file.name)

    @cached_property
    def _directory(self) -> Path:
        return Path(self.enter_context(tempfile.TemporaryDirectory(prefix="crashlab-upload-")))


class _MultipartReader:
    """Streams multipart parts into a `Spool`.

    Starlette's parser keeps fields in memory, gives files no path, and accepts a truncated body.
    """

    def __init__(self, spool: Spool, boundary: bytes) -> None:
        self.parts: list[FormPart] = []
        self.is_complete = False
        self._spool = spool
        self._header_name, self._header_value, self._disposition = bytearray(), bytearray(), b""
        self.parser = MultipartParser(
            boundary,
            {
                "on_header_field": lambda data, start, end: self._header_name.extend(data[start:end]),
                "on_header_value": lambda data, start, end: self._header_value.extend(data[start:end]),
                "on_header_end": self._end_header,
                "on_part_data": lambda data, start, end: spool.write(data[start:end]),
                "on_part_end": self._end_part,
                "on_end": lambda: setattr(self, "is_complete", True),
            },
        )

    def _end_header(self) -> None:
        if self._header_name.lower() == b"content-disposition":
            self._disposition = bytes(self._header_value)
        self._header_name.clear()
        self._header_value.clear()

    def _end_part(self) -> None:
        if len(self.parts) == _MAX_PART_COUNT:
            raise InvalidInputError("files", f"a case may have at most {MAX_FILES} files")
        options = parse_options_header(self._disposition)[1]
        file_name = decode_utf8(options.get(b"filename", b"")).replace("%22", '"') or None
        self.parts.append(
            FormPart(decode_utf8(options.get(b"name", b"")), file_name, self._spool.take_content())
        )
        self._disposition = b""
