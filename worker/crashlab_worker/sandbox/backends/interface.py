"""The backend interface. A backend starts, limits and kills a sandbox; the supervisor does everything else."""

from collections.abc import Sequence
from pathlib import Path
from typing import Protocol

from crashlab.primitives.errors import CouldNotRunError
from crashlab.primitives.files import MAX_UPLOAD_BYTES
from crashlab.primitives.units import MiB
from crashlab_worker.sandbox.protocol import SandboxSpec

NOBODY_UID = 65534


class BackendUnavailableError(CouldNotRunError):
    """The backend cannot work on this machine. `fix` tells the user how to enable it."""

    def __init__(self, reason: str, fix: str) -> None:
        super().__init__(f"{reason} {fix}")
        self.reason, self.fix = reason, fix


class SandboxLostError(CouldNotRunError):
    """The sandbox exited or stopped responding. This is an infrastructure failure, not a result of the case."""


class SandboxProcess(Protocol):
    """A running sandbox. `reader` and `writer` are descriptors for the supervisor's standard streams."""

    @property
    def reader(self) -> int: ...

    @property
    def writer(self) -> int: ...

    def extract_stdout(self, received_bytes: bytes) -> bytes:
        """Return the supervisor's stdout contained in `received_bytes`, which was read from `reader`."""

    def read_stderr(self) -> str:
        """Return the error output of the backend and the supervisor."""

    def set_memory_limit(self, size: int) -> None: ...

    def kill(self) -> None:
        """Kill every process, and return once the sandbox's resources are released."""


class SandboxBackend(Protocol):
    name: str
    # Whether RLIMIT_NPROC counts only this sandbox's processes.
    counts_own_processes: bool
    # Whether the backend enforces RLIMIT_DATA, so that an allocation beyond that limit fails.
    can_fail_allocations: bool

    def start_sandbox(
        self, spec: SandboxSpec, memory: int, argv: Sequence[str], working_directory: Path
    ) -> SandboxProcess:
        """Run `argv` in `working_directory` as PID 1, limited to `memory` bytes. Raises `SandboxLostError`."""

    def remove_orphans(self) -> None:
        """Remove the sandboxes of workers that were killed."""


def get_scratch_size(spec: SandboxSpec) -> int:
    """Return the size of /tmp: `spec.disk`, which the supervisor enforces, plus headroom for the case's files."""
    return spec.disk + MAX_UPLOAD_BYTES + 64 * MiB
