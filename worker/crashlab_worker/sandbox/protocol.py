"""The data types of the sandbox interface: its configuration, commands and results."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

from crashlab.domain.evidence import ExitStatus
from crashlab.domain.gpus import GpuSpec
from crashlab.primitives.units import GiB, MiB
from crashlab_worker.sandbox.supervisor.scratch import CASE_DIRECTORY, HOME_DIRECTORY

__all__ = [
    "CASE_DIRECTORY",
    "CUDA_PROBE",
    "HOME_DIRECTORY",
    "Command",
    "Execution",
    "GpuDevice",
    "SandboxSpec",
    "StopReason",
]

CUDA_PROBE = Path(__file__).parent / "probes/cuda_probe.py"

StopReason = Literal["timeout", "overload", "processes", "disk", "output"]


@dataclass(frozen=True)
class GpuDevice:
    """An NVIDIA GPU, or a MIG instance of one."""

    uuid: str
    spec: GpuSpec
    minor: int
    driver_directory: Path
    # The remaining fields are set for a MIG instance only.
    parent_uuid: str | None = None
    capability_minors: tuple[int, ...] = ()
    # The compute instances of one GPU instance share its memory, so one lease covers all of them.
    memory_partition: str | None = None

    @property
    def name(self) -> str:
        return self.spec.name

    @property
    def physical_uuid(self) -> str:
        return self.parent_uuid or self.uuid

    def list_nodes(self, device_directory: Path = Path("/dev")) -> list[Path]:
        """Return the device nodes of this GPU and of the driver, excluding other GPUs and MIG instances."""
        names = [f"nvidia{self.minor}", "nvidiactl", "nvidia-uvm", "nvidia-uvm-tools"]
        names += [f"nvidia-caps/nvidia-cap{minor}" for minor in self.capability_minors]
        return [device_directory / name for name in names if (device_directory / name).exists()]


@dataclass(frozen=True)
class SandboxSpec:
    """The configuration that is fixed for a sandbox's lifetime."""

    mounts: tuple[Path, ...] = ()
    # Limits: `shm`, `disk` and `output` are in bytes, and `processes` includes threads.
    shm: int = 256 * MiB
    disk: int = 2 * GiB
    processes: int = max(1024, 16 * (os.cpu_count() or 1))
    output: int = 128 * MiB
    gpu: GpuDevice | None = None
    # Docker then uses the `wine_image` setting. bubblewrap always mounts the host's programs, including Wine.
    wine: bool = False
    # Only for the last step of an install, which executes nothing that a submitter chose.
    writable: Path | None = None


@dataclass(frozen=True)
class Command:
    """A process to start inside a sandbox."""

    argv: tuple[str, ...]
    env: Mapping[str, str] = field(default_factory=dict)
    # Sent on timeout, to make the process print its stack traces.
    stack_signal: str | None = None
    # RLIMIT_DATA in bytes. It makes an allocation fail with an error, instead of a silent OOM kill.
    data_limit: int | None = None
    # The case's `limits.cpus`. It makes the process's thread pools differ from those of any other core count.
    cpus: int | None = None
    # Variables to set to the number of cores, for a library that ignores the CPU affinity.
    core_count_variables: tuple[str, ...] = ()


@dataclass(frozen=True)
class Execution:
    """The result of one job. Every field comes from inside a sandbox, and is untrusted."""

    status: ExitStatus
    output: str
    seconds: float
    peak_memory: int
    oom_killed: bool = False
    stop_reason: StopReason | None = None
    scratch_bytes: int = 0
    crash_files: Mapping[str, str] = field(default_factory=dict)
    # (seconds since the start, bytes in use)
    memory_samples: tuple[tuple[float, int], ...] = ()
    events: tuple[Mapping[str, Any], ...] = ()
    runner_alive: bool = False
    # The part of `seconds` that was lost to other load on the host, and did not count towards the timeout.
    cpu_wait_seconds: float = 0
