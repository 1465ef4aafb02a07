"""The worker's handle on one running sandbox."""

import json
import os
from collections.abc import Callable, Mapping
from dataclasses import asdict, dataclass, replace
from functools import wraps
from pathlib import Path
from typing import Any, Concatenate

from crashlab.primitives.files import Files, get_file_size, open_file
from crashlab.primitives.progress import Progress
from crashlab.primitives.units import MiB
from crashlab_worker.sandbox.backends.interface import SandboxBackend, SandboxLostError
from crashlab_worker.sandbox.channel import SupervisorChannel
from crashlab_worker.sandbox.protocol import HOME_DIRECTORY, Command, Execution, SandboxSpec
from crashlab_worker.sandbox.responses import parse_compiler_outputs, parse_execution, parse_heartbeat
from crashlab_worker.sandbox.thread_pools import build_thread_variables

# The supervisor and the case's files count against the same memory limit, so their size is added to it.
SUPERVISOR_BYTES = 16 * MiB
WARMUP_TIMEOUT_SECONDS = 180
LOAD_TIMEOUT_SECONDS = 180
# The supervisor enforces the timeout. The worker waits this much longer, in case the supervisor hangs.
GRACE_PERIOD_SECONDS = 60
# Other load on the host extends a timeout by at most this multiple of it, plus this many seconds.
MAX_CPU_WAIT_FACTOR = 4
MAX_CPU_WAIT_EXTRA_SECONDS = 30
BASE_ENVIRONMENT = {
    "PATH": "/usr/sbin:/usr/bin:/sbin:/bin",
    "HOME": HOME_DIRECTORY,
    "TMPDIR": "/tmp",
    "LANG": "C.UTF-8",
    "USER": "nobody",
}
# Old OpenBLAS builds crash or miscompute on CPUs that they do not recognize, unless these are set.
INHERITED_VARIABLES = ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE")


@dataclass(frozen=True)
class SupervisorProgram:
    argv: tuple[str, ...]
    directory: Path
    mounts: tuple[Path, ...]


@dataclass(frozen=True)
class CoreAssignment:
    cores: frozenset[int]
    # The number of cores that the job would have on an idle host.
    max_core_count: int
    # Called periodically during a job, with the seconds lost to other load since the last call. Returns new `cores`.
    rebalance: Callable[[float], frozenset[int]]


def _report_loss[**Parameters, Value](
    method: Callable[Concatenate[Sandbox, Parameters], Value],
) -> Callable[Concatenate[Sandbox, Parameters], Value]:
    """Decorate a method of `Sandbox`, so that a `SandboxLostError` is passed to `on_lost` before it propagates."""

    @wraps(method)
    def call_method(sandbox: Sandbox, /, *arguments: Parameters.args, **keywords: Parameters.kwargs) -> Value:
        try:
            return method(sandbox, *arguments, **keywords)
        except SandboxLostError as error:
            sandbox.on_lost(error)
            raise

    return call_method


class Sandbox:
    """Runs jobs through the supervisor.

    Any method may raise `SandboxLostError` or `RunCancelledError`, after which only `close` may be called.
    """

    def __init__(
        self,
        backend: SandboxBackend,
        program: SupervisorProgram,
        spec: SandboxSpec,
        memory: int,
        progress: Progress,
        on_lost: Callable[[SandboxLostError], None] = lambda _: None,
    ) -> None:
        self.spec = spec
        self.on_lost = on_lost
        self.backend = backend
        self.warm_command: Command | None = None
        self.warm_job_count = 0
        # The number of cores for which the warm runner sized its thread pools.
        self.warm_core_count = 0
        self._assignment: CoreAssignment | None = None
        self._job_memory, self._memory_limit = memory, _round_up_to_pages(memory + SUPERVISOR_BYTES)
        self._is_dirty = False
        self._start_supervisor(program, progress)

    @_report_loss
    def _start_supervisor(self, program: SupervisorProgram, progress: Progress) -> None:
        mounts = tuple(dict.fromkeys(program.mounts + self.spec.mounts))
        self._process = self.backend.start_sandbox(
            replace(self.spec, mounts=mounts), self._memory_limit, program.argv, program.directory
        )
        try:
            self._channel = SupervisorChannel(self._process)
            self._channel.set_deadline(GRACE_PERIOD_SECONDS, progress)
            cgroup = self._channel.receive_response()["cgroup"]
        except BaseException:
            self.close()
            raise
        # The engine may ignore a limit without an error, so only the value read inside the sandbox is trusted.
        self._has_cgroup = cgroup is not None and cgroup[1] == self._memory_limit
        self.memory_limit_mechanism = f"cgroup v{cgroup[0]}" if self._has_cgroup else "process watch"

    def close(self) -> None:
        self._process.kill()

    @_report_loss
    def assign_cores(self, assignment: CoreAssignment, progress: Progress) -> None:
        """Confine the warm runner and later jobs to `assignment`. By default they may use every core."""
        self._channel.set_deadline(GRACE_PERIOD_SECONDS, progress)
        self._apply_assignment(assignment)

    @_report_loss
    def start_warm_runner(self, command: Command, progress: Progress, is_pooled: bool = False) -> Execution:
        """Start a warm runner, and set `warm_command` if it becomes ready.

        If `is_pooled`, no run is waiting for it, so the runner may perform a longer warmup.
        """
        self._channel.set_deadline(GRACE_PERIOD_SECONDS, progress)
        self._wipe_if_dirty()
        runner_command = replace(
            command, env={**command.env, "CRASHLAB_WARM": "pooled" if is_pooled else "immediate"}
        )
        self.warm_core_count = len(self._get_cores())
        execution = self._request_execution(
            "start_warm_runner",
            WARMUP_TIMEOUT_SECONDS,
            progress,
            command=self._serialize_command(runner_command),
        )
        self.warm_command, self.warm_job_count = command if execution.runner_alive else None, 0
        return execution

    @_report_loss
    def stop_runner(self, progress: Progress) -> None:
        if self.warm_command:
            self._channel.set_deadline(GRACE_PERIOD_SECONDS, progress)
            self._channel.send_request("stop_runner")
            # Wait for the response: the runner's memory must be free before the limit is lowered.
            self._channel.receive_response()
            self.warm_command = None

    @_report_loss
    def set_memory_limit(self, memory: int, files: Files) -> None:
        """Limit a job to `memory` bytes, in addition to `files`.

        Files that total less than 1 MiB fit in SUPERVISOR_BYTES.
        """
        memory_limit = _round_up_to_pages(
            memory + SUPERVISOR_BYTES + sum(map(get_file_size, files.values())) // MiB * MiB
        )
        if memory_limit != self._memory_limit:
            self._process.set_memory_limit(memory_limit)
        self._job_memory, self._memory_limit = memory, memory_limit

    @_report_loss
    def load_files(self, files: Files, progress: Progress) -> None:
        """Delete the previous job's files, and copy `files` into the case directory."""
        self._channel.set_deadline(LOAD_TIMEOUT_SECONDS, progress)
        self._wipe_if_dirty()
        self._is_dirty = True
        for name, file in files.items():
            self._channel.send_request("store_file", name=name, size=get_file_size(file))
            with open_file(file) as stream:
                while chunk := stream.read(MiB):
                    self._channel.write_bytes(chunk)

    @_report_loss
    def compile_files(self, command: Command, timeout: float, progress: Progress) -> Execution:
        """Run the compiler `command`. Its output files remain until the next `load_files`."""
        return self._request_execution(
            "compile_files", timeout, progress, command=self._serialize_command(command)
        )

    @_report_loss
    def read_compiler_outputs(self, progress: Progress) -> dict[str, bytes]:
        """Return the files that `compile_files` wrote, or none if `load_files` could not restore them all."""
        self._channel.set_deadline(GRACE_PERIOD_SECONDS, progress)
        self._channel.send_request("read_compiler_outputs")
        return parse_compiler_outputs(self._channel.receive_response())

    @_report_loss
    def run_job(
        self, command: Command | None, job: Mapping[str, Any], timeout: float, progress: Progress
    ) -> Execution:
        """Run `job` in a new process or, if `command` is None, in the warm runner."""
        serialized_command = self._serialize_command(command) if command else None
        execution = self._request_execution(
            "run_job", timeout, progress, command=serialized_command, job=json.dumps(job) + "\n"
        )
        self.warm_job_count += 1
        if not execution.runner_alive:
            self.warm_command = None
        return execution

    def _request_execution(
        self, method: str, timeout: float, progress: Progress, **arguments: object
    ) -> Execution:
        self._channel.set_deadline(timeout + GRACE_PERIOD_SECONDS, progress)
        limits, cpu_wait_seconds = self._serialize_limits(timeout), 0.0
        self._channel.send_request(method, limits=limits, **arguments)
        while (reported_seconds := parse_heartbeat(response := self._channel.receive_response())) is not None:
            added_seconds = max(0.0, min(reported_seconds, limits["max_cpu_wait"]) - cpu_wait_seconds)
            cpu_wait_seconds += added_seconds
            self._channel.extend_deadline(added_seconds)
            if assignment := self._assignment:
                self._apply_assignment(replace(assignment, cores=assignment.rebalance(added_seconds)))
        return parse_execution(response)

    def _apply_assignment(self, assignment: CoreAssignment) -> None:
        if self._assignment is None or assignment.cores != self._assignment.cores:
            self._channel.send_request("set_cores", cores=sorted(assignment.cores))
        self._assignment = assignment

    def _get_cores(self) -> frozenset[int]:
        return self._assignment.cores if self._assignment else frozenset(os.sched_getaffinity(0))

    def _wipe_if_dirty(self) -> None:
        if self._is_dirty:
            self._channel.send_request("wipe_scratch")
            self._is_dirty = False

    def _serialize_limits(self, timeout: float) -> dict[str, Any]:
        return {
            "timeout": timeout,
            "max_cpu_wait": MAX_CPU_WAIT_FACTOR * timeout + MAX_CPU_WAIT_EXTRA_SECONDS,
            "max_core_count": self._assignment and self._assignment.max_core_count,
            "memory": None if self._has_cgroup else self._job_memory,
            "disk": get_disk_limit(self.spec, self._job_memory),
            "processes": self.spec.processes,
            "output": self.spec.output,
        }

    def _serialize_command(self, command: Command) -> dict[str, Any]:
        inherited_variables = {name: os.environ[name] for name in INHERITED_VARIABLES if name in os.environ}
        thread_variables = build_thread_variables(command, self._get_cores())
        env = {**BASE_ENVIRONMENT, **inherited_variables, **thread_variables, **command.env}
        if self.spec.gpu and not self.spec.gpu.driver_directory.is_relative_to("/usr/lib"):
            library_directories = (env.get("LD_LIBRARY_PATH"), str(self.spec.gpu.driver_directory))
            env["LD_LIBRARY_PATH"] = os.pathsep.join(filter(None, library_directories))
        return {
            **asdict(replace(command, env=env)),
            "process_limit": self.spec.processes if self.backend.counts_own_processes else None,
        }


def get_disk_limit(spec: SandboxSpec, memory: int) -> int:
    """Return the limit on scratch files. They are stored in tmpfs, so they may use only half of `memory`."""
    return min(spec.disk, memory // 2)


def _round_up_to_pages(size: int) -> int:
    return -(-size // 65536) * 65536
