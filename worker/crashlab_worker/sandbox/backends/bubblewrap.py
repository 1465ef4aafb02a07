"""The bubblewrap backend: unprivileged user namespaces, with no daemon."""

import json
import os
import platform
import re
import signal
import subprocess
import tempfile
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import BinaryIO

from crashlab.primitives.files import decode_utf8
from crashlab_worker.sandbox.backends.bubblewrap_arguments import (
    DROP_ROOT_COMMAND,
    build_outer_arguments,
    build_sandbox_arguments,
    get_alias_path,
    list_mounts,
)
from crashlab_worker.sandbox.backends.cgroup import Cgroup, create_cgroup, remove_orphaned_cgroups
from crashlab_worker.sandbox.backends.interface import SandboxLostError
from crashlab_worker.sandbox.protocol import SandboxSpec


class BubblewrapBackend:
    name = "bubblewrap"
    can_fail_allocations = True

    def __init__(self, program: Path) -> None:
        self.program = program
        kernel_version = tuple(map(int, re.findall(r"\d+", platform.release())[:2]))
        self.counts_own_processes = kernel_version >= (5, 14)

    def start_sandbox(
        self, spec: SandboxSpec, memory: int, argv: Sequence[str], working_directory: Path
    ) -> BubblewrapProcess:
        try:
            return BubblewrapProcess(
                self.program, create_cgroup(memory, spec.processes), spec, argv, working_directory
            )
        except OSError as error:
            raise SandboxLostError(f"bubblewrap could not start a sandbox: {error}.") from error

    def remove_orphans(self) -> None:
        remove_orphaned_cgroups()


class BubblewrapProcess:
    """A bwrap process in `cgroup`. For root, it runs inside an outer bwrap; see DROP_ROOT_COMMAND."""

    def __init__(
        self, program: Path, cgroup: Cgroup, spec: SandboxSpec, argv: Sequence[str], working_directory: Path
    ):
        self._cgroup = cgroup
        self._stderr_file = tempfile.TemporaryFile()  # noqa: SIM115
        self._supervisor_pid: int | None = None
        with ExitStack() as pipes:
            # bwrap blocks on reading its arguments, so it joins its cgroup before it starts any process.
            arguments_in, arguments_out = (pipes.enter_context(pipe_end) for pipe_end in _open_pipe())
            info_in, info_out = (pipes.enter_context(pipe_end) for pipe_end in _open_pipe())
            inner_arguments = pipes.enter_context(tempfile.TemporaryFile())
            is_root = os.getuid() == 0
            if is_root:
                argv = [
                    *DROP_ROOT_COMMAND,
                    str(get_alias_path(0)),
                    "--args",
                    str(inner_arguments.fileno()),
                    "--",
                    *argv,
                ]
            self._process = subprocess.Popen(
                [*cgroup.launcher, program, "--args", str(arguments_in.fileno()), "--", *argv],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=self._stderr_file,
                pass_fds=[arguments_in.fileno(), info_out.fileno(), *[inner_arguments.fileno()] * is_root],
                start_new_session=True,
            )
            assert self._process.stdin and self._process.stdout  # noqa: PT018
            self.reader, self.writer = self._process.stdout.fileno(), self._process.stdin.fileno()
            try:
                info_options = ["--info-fd", str(info_out.fileno()), "--chdir", str(working_directory)]
                arguments_in.close()
                info_out.close()
                mounts = list_mounts(spec, cgroup.add_process(self._process))
                if is_root:
                    aliased_mounts = [
                        (option, get_alias_path(index), target)
                        for index, (option, _, target) in enumerate(mounts, 1)
                    ]
                    inner_arguments.write(
                        _encode_arguments([*build_sandbox_arguments(spec, aliased_mounts), *info_options])
                    )
                    inner_arguments.seek(0)
                arguments_out.write(
                    _encode_arguments(
                        build_outer_arguments(program, mounts)
                        if is_root
                        else [*build_sandbox_arguments(spec, mounts), *info_options]
                    )
                )
                arguments_out.close()
                self._supervisor_pid = _read_child_pid(info_in)
            except BaseException:
                self.kill()
                raise

    def extract_stdout(self, received_bytes: bytes) -> bytes:
        return received_bytes

    def read_stderr(self) -> str:
        return decode_utf8(os.pread(self._stderr_file.fileno(), 16384, 0))

    def set_memory_limit(self, size: int) -> None:
        try:
            self._cgroup.set_memory_limit(size)
        except OSError as error:
            raise SandboxLostError(
                f"The sandbox's memory limit could not be set to {size} bytes: {error.strerror}."
            ) from error

    def kill(self) -> None:
        # bwrap exits as soon as it reaps the supervisor, so while bwrap runs, that PID has not been reused.
        if self._process.poll() is None:
            with suppress(ProcessLookupError):
                os.kill(self._supervisor_pid or -self._process.pid, signal.SIGKILL)
        with suppress(BrokenPipeError), self._process, self._stderr_file:
            pass
        self._cgroup.remove()


def _open_pipe() -> tuple[BinaryIO, BinaryIO]:
    read_descriptor, write_descriptor = os.pipe()
    return os.fdopen(read_descriptor, "rb"), os.fdopen(write_descriptor, "wb")


def _encode_arguments(arguments: list[str]) -> bytes:
    return b"".join(os.fsencode(argument) + b"\0" for argument in arguments)


def _read_child_pid(info_pipe: BinaryIO) -> int | None:
    """Return the supervisor's PID, or None if bwrap failed before it created the namespaces."""
    text = b""
    while not text.rstrip().endswith(b"}") and (line := info_pipe.readline()):
        text += line
    return int(json.loads(text)["child-pid"]) if text else None
