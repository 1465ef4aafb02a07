"""Receives a core file from a debug session."""

import os
import select
import socket
import tempfile
from pathlib import Path
from typing import Self

from crashlab.primitives.errors import CouldNotRunError, InvalidInputError
from crashlab.primitives.units import format_size
from crashlab_cli.debugging.console import print_output, receive_chunk
from crashlab_cli.debugging.output_filter import OutputFilter
from crashlab_worker.diagnostics.debugger.channels import SessionChannels


class CoreFile:
    """A context manager that stages a core file beside `path`. `path` changes only in `commit_file`."""

    def __init__(self, path: Path, max_bytes: int) -> None:
        """Raises `InvalidInputError` if `path` cannot be written."""
        self._path, self._max_bytes = path, max_bytes
        if path.exists() and not path.is_file():
            raise InvalidInputError("--core", f"{path} is not a regular file")
        try:
            self._file = tempfile.NamedTemporaryFile(  # noqa: SIM115
                dir=path.parent, prefix=".core-", delete_on_close=False
            )
        except OSError as error:
            raise InvalidInputError("--core", f"{path} cannot be written: {error.strerror}") from None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._file.__exit__(None, None, None)

    def build_size_error(self) -> CouldNotRunError:
        return CouldNotRunError(f"The core file exceeds --max-core-size of {format_size(self._max_bytes)}.")

    def receive_channels(self, channels: SessionChannels) -> None:
        """Stage the core file and print the console, until the sandbox has closed both."""
        output_filter = OutputFilter(allows_line_editing=False)
        channels.console.shutdown(socket.SHUT_WR)
        open_channels = [channels.console, channels.core]
        while open_channels:
            for channel in select.select(open_channels, [], [])[0]:
                if not (chunk := receive_chunk(channel)):
                    open_channels.remove(channel)
                elif channel is channels.console:
                    print_output(output_filter.filter_chunk(chunk))
                else:
                    self._append_chunk(chunk)

    def commit_file(self, expected_bytes: int | None) -> int:
        """Move the staged file to `path`, and return its size. Raises `CouldNotRunError` if it is incomplete."""
        received_bytes = self._file.tell()
        if received_bytes != expected_bytes:
            raise CouldNotRunError(
                f"The core file is incomplete: it ended after {format_size(received_bytes)}."
            )
        try:
            self._file.truncate()
            self._file.close()
            Path(self._file.name).replace(self._path)
        except OSError as error:
            raise self._build_write_error(error) from None
        return received_bytes

    def _append_chunk(self, chunk: bytes) -> None:
        if self._file.tell() + len(chunk) > self._max_bytes:
            raise self.build_size_error()
        try:
            # Most of a thread's stack and of a Java heap is zero, so the file is sparse.
            if chunk == bytes(len(chunk)):
                self._file.seek(len(chunk), os.SEEK_CUR)
            else:
                self._file.write(chunk)
        except OSError as error:
            raise self._build_write_error(error) from None

    def _build_write_error(self, error: OSError) -> CouldNotRunError:
        return CouldNotRunError(f"{self._path} could not be written: {error.strerror}.")
