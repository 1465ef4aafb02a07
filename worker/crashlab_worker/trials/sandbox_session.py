"""Manages the sandbox of one run: reserves memory and cores, reuses its warm runner, and replaces it on failure."""

import json
from collections.abc import Hashable
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Literal

from crashlab.primitives.errors import CouldNotRunError, InvalidScriptError, RunCancelledError
from crashlab.primitives.files import compute_digest
from crashlab.primitives.progress import Progress
from crashlab_worker.host.core_allocator import CoreLease
from crashlab_worker.host.host import Host
from crashlab_worker.host.memory_allocator import IdleMemory
from crashlab_worker.runtimes.launch_spec import LaunchSpec
from crashlab_worker.runtimes.limits import TrialLimits
from crashlab_worker.sandbox.backends.interface import SandboxLostError
from crashlab_worker.sandbox.protocol import Execution, SandboxSpec
from crashlab_worker.sandbox.sandbox import Sandbox
from crashlab_worker.trials.compile_cache import CompileCache
from crashlab_worker.trials.run_clock import RunClock

# cold:   a new process.
# ready:  a warm runner if one is already running and provides a fresh process, and otherwise cold.
# warm:   as `ready`, but a runner that forks is started if there is none.
# reused: a warm runner, even one whose process has executed earlier jobs of this run.
ProcessReuse = Literal["cold", "ready", "warm", "reused"]

COMPILE_TIMEOUT_SECONDS = 180
_MAX_COMPILER_MESSAGE_LINES = 5
_MAX_COMPILER_MESSAGE_CHARACTERS = 500


@dataclass(frozen=True)
class JobRequest:
    sandbox_spec: SandboxSpec
    launch_spec: LaunchSpec
    limits: TrialLimits
    reuse: ProcessReuse
    # The job gets at least this many cores, and therefore threads, even if it has to share them.
    min_core_count: int = 0

    def compute_key(self) -> Hashable:
        """Return a value that is equal for two requests if their results are interchangeable."""
        launch_spec = self.launch_spec
        return (
            self.sandbox_spec,
            self.limits,
            self.reuse,
            self.min_core_count,
            repr(launch_spec.runner),
            compute_digest(json.dumps(launch_spec.job).encode()),
            frozenset(
                (name, compute_digest(file) if isinstance(file, bytes) else file)
                for name, file in launch_spec.files.items()
            ),
        )


@dataclass(frozen=True)
class JobResult:
    execution: Execution
    is_warm: bool
    # How the sandbox enforced the memory limit.
    limit_mechanism: str
    core_count: int


class SandboxSession:
    """Executes the jobs of one run, one at a time. Two runs never share a sandbox."""

    def __init__(self, host: Host, clock: RunClock, compile_cache: CompileCache) -> None:
        self._host, self._clock, self._compile_cache = host, clock, compile_cache
        self._sandbox: Sandbox | None = None
        self._idle_memory: IdleMemory | None = None
        self._first_request: JobRequest | None = None
        # The execution times of the jobs that ran in a warm runner.
        self.last_warm_seconds = self.total_warm_seconds = 0.0

    def execute_job(self, request: JobRequest, progress: Progress, is_preemptible: bool) -> JobResult:
        """Wait for the job's memory and execute it.

        With `is_preemptible`, the job is stopped and restarted later when another run needs that memory.
        Raises `CouldNotRunError` or `RunCancelledError`.
        """
        self._first_request = self._first_request or request
        while True:
            with suppress(RunCancelledError):
                return self._reserve_and_execute(request, progress, progress, is_preemptible)
            progress.raise_if_cancelled()
            progress.report("Another run needed this trial's memory, so the trial will start again")

    def execute_speculative_job(self, request: JobRequest, progress: Progress) -> JobResult:
        """Execute the job once. Raises `RunCancelledError` also if its memory is not free, or is preempted."""
        return self._reserve_and_execute(
            request, progress, Progress().with_cancel_condition(lambda: True), True
        )

    @property
    def has_any_warm_runner(self) -> bool:
        sandbox = self._sandbox
        return sandbox is not None and sandbox.warm_command is not None

    def has_sandbox(self, request: JobRequest) -> bool:
        sandbox = self._sandbox
        return sandbox is not None and sandbox.spec == request.sandbox_spec

    def has_warm_runner(self, request: JobRequest) -> bool:
        """Return whether `request` would run in a runner that has already started. Any thread may call it."""
        sandbox = self._sandbox
        return (
            sandbox is not None
            and sandbox.spec == request.sandbox_spec
            and _can_keep_runner(sandbox, request)
        )

    def close(self) -> None:
        """Discard the sandbox, and schedule an equivalent one in the warm pool, for a later run."""
        self.discard_sandbox()
        request = self._first_request
        # A pooled sandbox belongs to no run, so it cannot hold a GPU lease.
        if request and request.launch_spec.supports_warm_runner and not request.sandbox_spec.gpu:
            self._host.schedule_warm_sandbox(
                request.sandbox_spec, request.launch_spec.runner, request.limits.memory
            )

    def _reserve_and_execute(
        self, request: JobRequest, progress: Progress, reservation_progress: Progress, is_preemptible: bool
    ) -> JobResult:
        memory_limit = request.limits.memory
        with (
            self._host.reserve_memory(
                memory_limit, reservation_progress, is_preemptible, self._idle_memory
            ) as preemption,
            self._host.lease_cores(request.limits.cpus, request.min_core_count) as lease,
            self._clock.track_trial(),
        ):
            result = self._execute_with_retry(
                request, lease, progress.with_cancel_condition(preemption.is_set)
            )
            self._register_idle_memory(result.execution, memory_limit)
        if result.is_warm:
            self.last_warm_seconds = result.execution.seconds
            self.total_warm_seconds += result.execution.seconds
        return result

    def _execute_with_retry(self, request: JobRequest, lease: CoreLease, progress: Progress) -> JobResult:
        """Execute the job in the existing or a pooled sandbox, or in a new one if there is none or it fails."""
        if self._sandbox and self._sandbox.spec != request.sandbox_spec:
            self.discard_sandbox()
        if self._sandbox is None and request.reuse != "cold":
            self._sandbox = self._host.take_warm_sandbox(
                request.sandbox_spec, request.launch_spec.runner, len(lease.claim.cores)
            )
        try:
            if self._sandbox:
                try:
                    return self._execute_on_cores(self._sandbox, request, lease, progress)
                except SandboxLostError:
                    # A pooled sandbox may have exited while idle, or an earlier job may have corrupted this one.
                    self.discard_sandbox()
            self._sandbox = self._host.open_sandbox(request.sandbox_spec, request.limits.memory, progress)
            return self._execute_on_cores(self._sandbox, request, lease, progress)
        except SandboxLostError, RunCancelledError:
            self.discard_sandbox()
            raise

    def _execute_on_cores(
        self, sandbox: Sandbox, request: JobRequest, lease: CoreLease, progress: Progress
    ) -> JobResult:
        def rebalance_cores(wait_seconds: float) -> frozenset[int]:
            self._clock.exclude_cpu_wait(wait_seconds)
            return lease.rebalance(wait_seconds)

        sandbox.assign_cores(replace(lease.assignment, rebalance=rebalance_cores), progress)
        execution, is_warm = _execute_in_sandbox(sandbox, request, self._compile_cache, progress)
        core_count = min(lease.min_core_count, sandbox.warm_core_count) if is_warm else lease.min_core_count
        return JobResult(execution, is_warm, sandbox.memory_limit_mechanism, core_count)

    def _register_idle_memory(self, execution: Execution, memory_limit: int) -> None:
        """Register the sandbox's memory usage between jobs, so that another run can evict it."""
        idle_bytes = execution.scratch_bytes + (execution.peak_memory if execution.runner_alive else 0)
        self._idle_memory = IdleMemory(min(idle_bytes, memory_limit), self._evict_sandbox)
        self._host.register_idle_memory(self._idle_memory)

    def _evict_sandbox(self) -> None:
        sandbox, self._sandbox = self._sandbox, None
        if sandbox:
            sandbox.close()

    def discard_sandbox(self) -> None:
        self._host.unregister_idle_memory(self._idle_memory)
        sandbox, self._sandbox = self._sandbox, None
        if sandbox and sandbox.spec.gpu:
            # Close it synchronously: the GPU must not be leased again while a process of this run is on it.
            sandbox.close()
        elif sandbox:
            self._host.discard_sandbox(sandbox)


def _can_keep_runner(sandbox: Sandbox, request: JobRequest) -> bool:
    is_fresh_process = request.launch_spec.forks or not sandbox.warm_job_count
    return (
        request.reuse != "cold"
        and sandbox.warm_command == request.launch_spec.runner
        and sandbox.warm_core_count >= request.min_core_count
        and (is_fresh_process or request.reuse == "reused")
    )


def _execute_in_sandbox(
    sandbox: Sandbox, request: JobRequest, compile_cache: CompileCache, progress: Progress
) -> tuple[Execution, bool]:
    """Return the job's execution, and whether it ran in a warm runner."""
    launch_spec, reuse = request.launch_spec, request.reuse
    if not _can_keep_runner(sandbox, request):
        sandbox.stop_runner(progress)
    sandbox.set_memory_limit(request.limits.memory, launch_spec.files)
    if not sandbox.warm_command and (reuse == "reused" or (reuse == "warm" and launch_spec.forks)):
        sandbox.start_warm_runner(launch_spec.runner, progress)
    compilation, is_warm = launch_spec.compilation, sandbox.warm_command is not None
    cached_outputs = compile_cache.get_outputs(compilation.cache_key) if compilation else None
    sandbox.load_files({**launch_spec.files, **(cached_outputs or {})}, progress)
    if compilation and not (is_warm or cached_outputs):
        _require_compiled(sandbox.compile_files(compilation.command, COMPILE_TIMEOUT_SECONDS, progress))
        compile_cache.add_outputs(compilation.cache_key, sandbox.read_compiler_outputs(progress))
    command = None if is_warm else launch_spec.runner
    return sandbox.run_job(command, launch_spec.job, request.limits.timeout, progress), is_warm


def _require_compiled(compilation: Execution) -> None:
    """Raise `CouldNotRunError`, with the compiler's first error, unless `compilation` succeeded."""
    if compilation.oom_killed:
        raise CouldNotRunError("The compiler ran out of memory. Raise limits.memory.", compilation.output)
    if compilation.status.succeeded:
        return
    lines = compilation.output.splitlines()
    error_index = next((index for index, line in enumerate(lines) if "error" in line), 0)
    error_lines = [line for line in lines[error_index:][:_MAX_COMPILER_MESSAGE_LINES] if line.strip(" ^")]
    message = " ".join(" ".join(error_lines).split())[:_MAX_COMPILER_MESSAGE_CHARACTERS]
    raise InvalidScriptError(f"compilation failed: {message or compilation.status}", compilation.output)
