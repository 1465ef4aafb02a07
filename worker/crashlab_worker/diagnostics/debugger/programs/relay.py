"""Starts gdb on a pseudo-terminal of the sandbox or on pipes, and copies its input and output to the client."""

import fcntl
import json
import os
import select
import socket
import struct
import subprocess
import sys
import termios
import threading
from contextlib import chdir, suppress
from pathlib import Path

from session_config import CHANNEL_NAMES, ENVIRONMENT_PATH, JOB_PATH, WINDOW_SIZE_FORMAT, load_config

_CHUNK_BYTES = 1 << 16
_POLL_INTERVAL_SECONDS = 0.05
_INHERITED_VARIABLES = ("CRASHLAB_EVENT_PREFIX", "HOME", "TMPDIR")


def connect_channel(socket_path: Path) -> socket.socket:
    channel = socket.socket(socket.AF_UNIX)
    # A socket address holds at most 107 bytes.
    with chdir(socket_path.parent):
        channel.connect(socket_path.name)
    return channel


def copy_input(console: socket.socket, input_descriptor: int) -> None:
    with suppress(OSError), open(input_descriptor, "wb") as gdb_input:
        while data := console.recv(_CHUNK_BYTES):
            gdb_input.write(data)
            gdb_input.flush()


def copy_output(process: subprocess.Popen[bytes], output_descriptor: int, console: socket.socket) -> None:
    """Copy until gdb has exited and no output is pending. A detached child may keep the descriptor open."""
    # A pseudo-terminal reports the end of its output as EIO.
    with suppress(OSError):
        while True:
            has_exited = process.poll() is not None
            if select.select([output_descriptor], [], [], 0 if has_exited else _POLL_INTERVAL_SECONDS)[0]:
                if not (data := os.read(output_descriptor, _CHUNK_BYTES)):
                    return
                console.sendall(data)
            elif has_exited:
                return


def apply_window_sizes(channel: socket.socket, terminal_descriptor: int) -> None:
    while data := channel.recv(struct.calcsize(WINDOW_SIZE_FORMAT), socket.MSG_WAITALL):
        termios.tcsetwinsize(terminal_descriptor, struct.unpack(WINDOW_SIZE_FORMAT, data))


def main() -> None:
    config = load_config()
    JOB_PATH.write_bytes(sys.stdin.buffer.readline())
    ENVIRONMENT_PATH.write_text(json.dumps(dict(os.environ)))
    console, window_sizes, core = (connect_channel(Path(config["socket_path"])) for _ in CHANNEL_NAMES)
    if window_size := config["window_size"]:
        output_descriptor, gdb_input = os.openpty()
        input_descriptor, gdb_output = os.dup(output_descriptor), os.dup(gdb_input)
        termios.tcsetwinsize(output_descriptor, window_size)
    else:
        (gdb_input, input_descriptor), (output_descriptor, gdb_output) = os.pipe(), os.pipe()
    event_descriptor = os.dup(1)
    process = subprocess.Popen(
        config["gdb_argv"],
        stdin=gdb_input,
        stdout=gdb_output,
        stderr=gdb_output,
        env={
            **{name: os.environ[name] for name in _INHERITED_VARIABLES},
            "PATH": os.defpath,
            "LANG": "C.UTF-8",
            "TERM": "xterm" if window_size else "dumb",
            "PYTHONPATH": str(Path(__file__).parent),
            "CRASHLAB_EVENT_DESCRIPTOR": str(event_descriptor),
            "CRASHLAB_CORE_DESCRIPTOR": str(core.fileno()),
        },
        pass_fds=(event_descriptor, core.fileno()),
        start_new_session=True,
        # Ctrl-C raises SIGINT only on a controlling terminal.
        preexec_fn=(lambda: fcntl.ioctl(0, termios.TIOCSCTTY, 0)) if window_size else None,
    )
    for descriptor in (gdb_input, gdb_output):
        os.close(descriptor)
    threading.Thread(target=copy_input, args=(console, input_descriptor), daemon=True).start()
    threading.Thread(target=apply_window_sizes, args=(window_sizes, output_descriptor), daemon=True).start()
    copy_output(process, output_descriptor, console)


if __name__ == "__main__":
    main()
