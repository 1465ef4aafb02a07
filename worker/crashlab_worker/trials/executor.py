"""Executes and classifies the trials of one run."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, closing, contextmanager, nullcontext
from dataclasses import replace
from functools import cached_property, partial
from typing import Self

from crashlab.domain.case import Device
from crashlab.domain.gpus import GpuRequirement
from crashlab.domain.result import EarlyVerdict
from crashlab.domain.signature import Signature
from crashlab.domain.submission import Submission
from crashlab.primitives.errors import (
    CouldNotRunError,
    InvalidInputError,
    InvalidScriptError,
    RunCancelledError,
)
from crashlab.primitives.progress import Progress
from crashlab.primitives.units import format_size
from crashlab_worker.frameworks.registry import get_adapter
from crashlab_worker.host.gpus.pool import GpuAllocation
from crashlab_worker.host.gpus.reservation import MemoryReservation
from crashlab_worker.host.host import Host
from crashlab_worker.host.machine import describe_cpu, get_cpu_flags
from crashlab_worker.runtimes.launch_spec import LaunchSpec
from crashlab_worker.runtimes.limits import TrialLimits
from crashlab_worker.runtimes.runner_events import parse_runner_events
from crashlab_worker.runtimes.wine.exit_status import apply_windows_status
from crashlab_worker.sandbox.protocol import GpuDevice, SandboxSpec
from crashlab_worker.trials.classification import classify_trial
from crashlab_worker.trials.compile_cache import CompileCache
from crashlab_worker.trials.run_clock import RunClock
from crashlab_worker.trials.sandbox_session import JobRequest, JobResult, ProcessReuse, SandboxSession
from crashlab_worker.trials.session_pair import SessionPair
from crashlab_worker.trials.trial import ExecutedCase, HostSnapshot, Trial
lazy from crashlab_worker.trials.speculation.job_cursor import JobCursor, SharedJob
lazy from crashlab_worker.trials.speculation.scope import SpeculationScope
lazy from crashlab_worker.trials.speculation.session_pool import SessionPool
lazy from crashlab_worker.trials.speculation.speculator import Speculator

__all__ = ["ProcessReuse", "TrialExecutor"]


class TrialExecutor:
    """A context manager that holds one run's toolchains, sandbox and GPU lease, and turns cases into trials.

    `reported` is the report's signature, which `classify_trial` needs. `gpu_requirement` selects the GPU
    for CUDA cases. Only one thread may use an executor at a time; each speculative task gets its own.
    """

    def __init__(
        self,
        host: Host,
        progress: Progress,
        reported: Signature | None = None,
        gpu_requirement: GpuRequirement | None = None,
        parent: TrialExecutor | None = None,
    ) -> None:
        self.host, self.progress, self.reported = host, progress, reported
        # Whether a trial is stopped, and restarted later, when another run needs its memory.
        self.is_preemptible = False
        # Receives the run's verdict if further trials follow it.
        self.on_verdict: Callable[[EarlyVerdict], None] = lambda _: None
        self._exit_stack = ExitStack()
        self.installer = self._exit_stack.enter_context(host.open_installer(progress))
        # The run's first executor, which owns the clock, the speculative tasks and their sandboxes.
        self._root: TrialExecutor = parent._root if parent else self
        self._clock: RunClock = parent._clock if parent else RunClock()
        self._create_session = partial(SandboxSession, host, self._clock, CompileCache())
        self._sessions = SessionPair(self._create_session)
        # Set once the run has speculated, so that its threads share their jobs' results.
        self.job_cursor: JobCursor[JobResult | InvalidScriptError] | None = None
        self._speculation_stack = ExitStack()
        # The most cores that a trial of this run has had. A crash may depend on the number of threads, so no later
        # trial gets fewer, whether it runs beside the run's other trials or under other load.
        self._min_core_count = 0
        self._gpu_requirement = gpu_requirement
        self._gpu_reservation: MemoryReservation | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        # The sandbox must be closed before the GPU lease and the toolchains are released.
        with self._exit_stack, closing(self._sessions):
            self._speculation_stack.close()

    @property
    def max_memory_bytes(self) -> int:
        """The largest memory limit that this worker can give a trial."""
        return self.host.memory_capacity

    @property
    def max_trial_seconds(self) -> float:
        """The largest timeout that crashlab chooses by itself, from the setting `longest_trial`."""
        return self.host.max_trial_timeout

    @property
    def is_debugger_enabled(self) -> bool:
        return self.host.is_debugger_enabled

    @property
    def devices(self) -> frozenset[Device]:
        return self.host.devices

    def open_speculation(self) -> AbstractContextManager[SpeculationScope[TrialExecutor]]:
        """Return a scope whose tasks run, on free cores, the trials that this executor is predicted to run."""
        return self._root._speculator.open_scope(self, self.progress)

    def keep_warm_runner(self) -> None:
        """From now on, run a job that cannot use the warm runner in a second sandbox, instead of stopping it."""
        self._sessions.keeps_warm_runner = True

    def has_same_runner(self, first: Submission, second: Submission) -> bool:
        """Return whether one warm runner can execute both cases. It installs what they need."""
        try:
            first_spec, second_spec = (
                self._build_launch_spec(submission, self.resolve_limits(submission), False)
                for submission in (first, second)
            )
        except CouldNotRunError, InvalidInputError:
            return False
        return (first_spec.runner, first_spec.mounts) == (second_spec.runner, second_spec.mounts)

    def read_clock(self) -> float:
        """Return monotonic seconds, without those that this run's trials lost to other load on the host."""
        return self._clock.read_time()

    @contextmanager
    def use_progress(self, progress: Progress) -> Iterator[None]:
        """Let `progress` cancel trials and installs for the duration of the context, as a time budget does."""
        previous_progress = self.progress
        self.progress = self.installer.progress = progress
        try:
            yield
        finally:
            self.progress = self.installer.progress = previous_progress

    def resolve_limits(self, submission: Submission) -> TrialLimits:
        """Return the case's limits with defaults applied. The default memory limit never exceeds this worker's."""
        limits = TrialLimits.from_case_limits(submission.case.limits)
        if submission.case.limits.memory:
            return limits
        return replace(limits, memory=min(limits.memory, self.max_memory_bytes))

    def run_trial(
        self,
        submission: Submission,
        reuse: ProcessReuse = "cold",
        limits: TrialLimits | None = None,
        use_data_limit: bool = False,
        transform_spec: Callable[[LaunchSpec], LaunchSpec] = lambda launch_spec: launch_spec,
    ) -> Trial:
        """Install what `submission` needs, execute it once, and classify the outcome.

        `limits` defaults to `resolve_limits(submission)`. `use_data_limit` also sets RLIMIT_DATA to the memory
        limit. `transform_spec` edits the adapter's launch spec, for example to start the runner under a debugger.
        Raises `CouldNotRunError` if nothing was executed, and `RunCancelledError`.
        """
        limits = limits or self.resolve_limits(submission)
        self._require_memory_capacity(limits)
        self.progress.raise_if_cancelled()
        # This raises if there is no sandbox, before any time is spent on an install.
        backend = self.host.get_backend(self.progress)
        count_free_slots = partial(self.host.count_free_slots, limits.memory, limits.cpus)
        # A speculative install needs a free core too.
        with (
            self.job_cursor.acquire_slot(count_free_slots, self.progress)
            if self.job_cursor
            else nullcontext()
        ):
            launch_spec = transform_spec(self._build_launch_spec(submission, limits, use_data_limit))
        if use_data_limit or not launch_spec.supports_warm_runner:
            reuse = "cold"
        gpu_device = gpu = None
        if submission.case.device == "cuda":
            gpu_device, gpu = self._allocate_gpu(limits.gpu_memory)
            launch_spec = launch_spec.with_job_options(
                gpu_memory=limits.gpu_memory, gpu_total_memory=gpu.spec.memory
            )
        sandbox_spec = SandboxSpec(
            mounts=launch_spec.mounts, shm=limits.shm, gpu=gpu_device, wine=bool(launch_spec.wine)
        )
        min_core_count = 0 if limits.cpus else self._root._min_core_count
        request = JobRequest(sandbox_spec, launch_spec, limits, reuse, min_core_count)
        job_result = self._run_job(request, count_free_slots)
        if self is self._root and not limits.cpus:
            self._min_core_count = max(self._min_core_count, job_result.core_count)
        execution = job_result.execution
        if gpu_device and not execution.status.succeeded:
            self.host.require_healthy_gpu(gpu_device)
        runner_report = parse_runner_events(execution.events)
        executed_case = ExecutedCase(
            submission=submission,
            limits=limits,
            launch_spec=launch_spec,
            execution=apply_windows_status(execution, runner_report) if launch_spec.wine else execution,
            runner_report=runner_report,
            host=HostSnapshot(describe_cpu(), get_cpu_flags(), backend.name, backend.can_fail_allocations),
            limit_mechanism=job_result.limit_mechanism,
            core_count=job_result.core_count,
            gpu=gpu,
            is_warm=job_result.is_warm,
        )
        return classify_trial(executed_case, self.reported)

    @cached_property
    def _session_pool(self) -> SessionPool:
        return SessionPool(self._sessions, self._create_session)

    @cached_property
    def _speculator(self) -> Speculator[TrialExecutor]:
        # The pool is closed last, after the tasks that use it have stopped.
        self._speculation_stack.callback(self._session_pool.close)
        create_executor = partial(TrialExecutor, self.host, Progress(), self.reported, parent=self)
        return self._speculation_stack.enter_context(
            closing(Speculator(self.host.core_count, create_executor))
        )

    def _run_job(self, request: JobRequest, count_free_slots: Callable[[], int]) -> JobResult:
        """Execute `request`, unless another thread of this run has done so."""
        if self.job_cursor is None:
            return self._sessions.select_session(request).execute_job(
                request, self.progress, self.is_preemptible
            )
        check_speculation = partial(self._root._session_pool.require_speedup, request)
        job = SharedJob(
            request.compute_key(), partial(self._execute_job, request), count_free_slots, check_speculation
        )
        result = self.job_cursor.run_job(job, self.progress)
        if isinstance(result, InvalidScriptError):
            raise result
        return result

    def _execute_job(self, request: JobRequest, progress: Progress) -> JobResult | InvalidScriptError:
        """Return the job's result or its compile error, which unlike other errors would recur."""
        try:
            if self is self._root:
                return self._sessions.select_session(request).execute_job(
                    request, progress, self.is_preemptible
                )
            return self._root._session_pool.execute_job(request, progress)
        except InvalidScriptError as error:
            return error

    def _require_memory_capacity(self, limits: TrialLimits) -> None:
        if limits.memory > self.max_memory_bytes:
            requested_memory, available_memory = (
                format_size(limits.memory),
                format_size(self.max_memory_bytes),
            )
            raise CouldNotRunError(
                f"limits.memory: the case requests {requested_memory}, and this worker's maximum is {available_memory}."
            )

    def _build_launch_spec(
        self, submission: Submission, limits: TrialLimits, use_data_limit: bool
    ) -> LaunchSpec:
        launch_spec = get_adapter(submission.case).build_launch_spec(submission, limits, self.installer)
        data_limit = limits.memory if use_data_limit else None
        runner = replace(launch_spec.runner, cpus=limits.cpus, data_limit=data_limit)
        return replace(launch_spec, runner=runner, device=submission.case.device)

    def _allocate_gpu(self, memory_limit: int | None) -> tuple[GpuDevice, GpuAllocation]:
        """Lease one GPU for the whole run, and apply `memory_limit` again, as other programs' usage can change."""
        if self is not self._root:
            # The GPU's memory limit applies to one trial at a time, so a speculative task ends after its install.
            raise RunCancelledError
        if self._gpu_reservation is None:
            requirement = self._gpu_requirement or GpuRequirement(
                memory=memory_limit or 0, is_memory_required=True
            )
            self._gpu_reservation = self._exit_stack.enter_context(
                self.host.lease_gpu(requirement, self.progress)
            )
        device = self._gpu_reservation.gpu
        return device, GpuAllocation(device.spec, self._gpu_reservation.limit_memory(memory_limit))
