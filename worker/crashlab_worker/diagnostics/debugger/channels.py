"""The connections between a debug session's relay and its client.

They are streams of untrusted bytes, like the supervisor's pipes. The sandbox receives no descriptor of the host.
"""

import os
import socket
import tempfile
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import NamedTuple, Self

from crashlab_worker.diagnostics.debugger.programs.session_config import CHANNEL_NAMES

_POLL_INTERVAL_SECONDS = 0.1


class SessionChannels(NamedTuple):
    """One socket for each of CHANNEL_NAMES."""

    console: socket.socket
    window_size: socket.socket
    core: socket.socket


class ChannelListener:
    """A context manager for a Unix socket in `socket_path.parent`, a new directory for one sandbox to mount."""

    def __init__(self, parent_directory: Path) -> None:
        self._parent_directory = parent_directory
        self._exit_stack = ExitStack()
        self._connections: list[socket.socket] = []
        self._has_ended = False

    def __enter__(self) -> Self:
        with ExitStack() as stack:
            # The sandbox may run as another user. The private outer directory excludes the host's other users.
            private_directory = tempfile.TemporaryDirectory(prefix=".debug-", dir=self._parent_directory)
            self.socket_path = Path(stack.enter_context(private_directory), "mount", "relay.sock")
            self.socket_path.parent.mkdir()
            self.socket_path.parent.chmod(0o755)
            directory_descriptor = os.open(self.socket_path.parent, os.O_PATH)
            stack.callback(os.close, directory_descriptor)
            self._socket = stack.enter_context(
                socket.create_server(
                    # A socket address holds at most 107 bytes.
                    f"/proc/self/fd/{directory_descriptor}/{self.socket_path.name}",
                    family=socket.AF_UNIX,
                )
            )
            self.socket_path.chmod(0o666)
            self._socket.settimeout(_POLL_INTERVAL_SECONDS)
            self._exit_stack = stack.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        self._exit_stack.close()

    def accept_channels(self) -> SessionChannels | None:
        """Return the relay's connections, or None after `end_session`. No later connection is accepted."""
        while len(self._connections) < len(CHANNEL_NAMES):
            with suppress(TimeoutError):
                self._connections.append(self._exit_stack.enter_context(self._socket.accept()[0]))
            if self._has_ended:
                return None
        self._socket.close()
        self.socket_path.unlink()
        return SessionChannels(*self._connections)

    def end_session(self) -> None:
        """Make each channel end after the bytes that it has already received. Any thread may call this."""
        self._has_ended = True
        for connection in self._connections:
            connection.shutdown(socket.SHUT_RDWR)
