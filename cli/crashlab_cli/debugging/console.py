"""Connects stdin and stdout to gdb's console. The sandbox receives bytes, never the terminal itself."""

import os
import select
import socket
import struct
import sys
import termios
import tty
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext, suppress

from crashlab.primitives.errors import RunCancelledError
from crashlab_cli.debugging.output_filter import OutputFilter
from crashlab_worker.diagnostics.debugger.channels import SessionChannels
from crashlab_worker.diagnostics.debugger.programs.session_config import WINDOW_SIZE_FORMAT

CHUNK_BYTES = 1 << 16
# Ctrl-\, which ends the session even if gdb does not respond.
_QUIT_KEY = b"\x1c"
_STDIN, _STDOUT = 0, 1
_POLL_INTERVAL_SECONDS = 0.2
_DEFAULT_WINDOW_SIZE = (24, 80)
_RESET_COLORS = "\x1b[m"


def get_window_size() -> tuple[int, int] | None:
    """Return the terminal's rows and columns, or None unless stdin and stdout are both terminals."""
    if not (os.isatty(_STDIN) and os.isatty(_STDOUT)):
        return None
    window_size = termios.tcgetwinsize(_STDOUT)
    return window_size if all(window_size) else _DEFAULT_WINDOW_SIZE


def print_output(text: str) -> None:
    sys.stdout.buffer.write(text.encode(sys.stdout.encoding, errors="replace"))
    sys.stdout.buffer.flush()


def relay_console(channels: SessionChannels) -> None:
    """Copy stdin to gdb and its output to stdout, until gdb exits. Raises `RunCancelledError` on the quit key."""
    window_size = get_window_size()
    output_filter = OutputFilter(allows_line_editing=window_size is not None)
    console, pending_input, is_input_open = channels.console, b"", True
    with _use_raw_terminal() if window_size else nullcontext():
        while True:
            # A terminal is always read, for the quit key. Piped input waits until gdb has read what is pending.
            readers = [_STDIN] if is_input_open and (window_size or not pending_input) else []
            writers = [console.fileno()] if pending_input else []
            readable, writable, _ = select.select(
                [console.fileno(), *readers], writers, [], _POLL_INTERVAL_SECONDS
            )
            if console.fileno() in readable:
                if not (chunk := receive_chunk(console)):
                    return
                print_output(output_filter.filter_chunk(chunk))
            if writable:
                pending_input = _send_available(console, pending_input)
            if _STDIN in readable:
                chunk = os.read(_STDIN, CHUNK_BYTES)
                if window_size and (not chunk or _QUIT_KEY in chunk):
                    raise RunCancelledError
                pending_input, is_input_open = pending_input + chunk, bool(chunk)
                if not chunk:
                    console.shutdown(socket.SHUT_WR)
            if window_size and (new_window_size := get_window_size()) not in (None, window_size):
                window_size = new_window_size
                _send_available(channels.window_size, struct.pack(WINDOW_SIZE_FORMAT, *window_size or ()))


def receive_chunk(channel: socket.socket) -> bytes:
    """Return the next bytes on `channel`, or none once the sandbox has closed it."""
    with suppress(ConnectionResetError):
        return channel.recv(CHUNK_BYTES)
    return b""


def _send_available(channel: socket.socket, data: bytes) -> bytes:
    """Send `data` without blocking, and return the part that remains to be sent."""
    try:
        return data[channel.send(data, socket.MSG_DONTWAIT) :]
    except BlockingIOError:
        return data
    except ConnectionError:
        return b""


@contextmanager
def _use_raw_terminal() -> Iterator[None]:
    original_mode = tty.setraw(_STDIN, termios.TCSADRAIN)
    try:
        yield
    finally:
        # After a hang-up there is no terminal to restore.
        with suppress(OSError, termios.error):
            # Unread input is discarded, so that a command for gdb never reaches the shell.
            termios.tcsetattr(_STDIN, termios.TCSAFLUSH, original_mode)
            print_output(_RESET_COLORS)
