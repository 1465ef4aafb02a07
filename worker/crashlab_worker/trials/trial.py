"""The immutable record of one execution of a case."""

from dataclasses import dataclass, fields, replace
from typing import Self

from crashlab.domain.evidence import Evidence
from crashlab.domain.signature import Signature
from crashlab.domain.submission import Submission
from crashlab_worker.host.gpus.pool import GpuAllocation
from crashlab_worker.runtimes.launch_spec import LaunchSpec
from crashlab_worker.runtimes.limits import TrialLimits
from crashlab_worker.runtimes.runner_events import Phase, RunnerReport
from crashlab_worker.sandbox.protocol import Execution
from crashlab_worker.trials.outcomes import Crashed, NotRun, OutcomeName, Passed, TimedOut, TrialOutcome


@dataclass(frozen=True)
class HostSnapshot:
    """The properties of the machine and of its sandbox backend that a verdict depends on."""

    cpu_description: str
    cpu_flags: frozenset[str]
    sandbox_backend: str
    # Whether an allocation past RLIMIT_DATA fails in this backend.
    can_fail_allocations: bool


@dataclass(frozen=True, kw_only=True)
class ExecutedCase:
    """An execution's case, environment and output. `classify_trial` converts it to a `Trial`."""

    submission: Submission
    limits: TrialLimits
    launch_spec: LaunchSpec
    execution: Execution
    runner_report: RunnerReport
    host: HostSnapshot
    # How the sandbox enforced `limits.memory`.
    limit_mechanism: str
    # The fewest cores that the trial had, or for which its warm runner sized its thread pools.
    core_count: int | None = None
    gpu: GpuAllocation | None = None
    is_warm: bool = False
    added_differences: tuple[str, ...] = ()

    @property
    def phase(self) -> Phase:
        return self.runner_report.phase

    @property
    def differences(self) -> tuple[str, ...]:
        """Clauses that describe how the execution differed from the case, from every source."""
        return (*self.launch_spec.differences, *self.added_differences, *self.runner_report.differences)

    @property
    def process_evidence(self) -> Evidence:
        """The output and the exit status of the top-level process."""
        execution = self.execution
        return Evidence(
            execution.output,
            execution.status,
            execution.crash_files,
            execution.oom_killed,
            self.runner_report.location,
            self.submission.subject_digest,
            on_gpu=self.launch_spec.device == "cuda",
        )

    def with_difference(self, difference: str) -> Self:
        return replace(self, added_differences=(*self.added_differences, difference))

    def with_outcome(self, outcome: TrialOutcome) -> Trial:
        values = {field.name: getattr(self, field.name) for field in fields(ExecutedCase)}
        return Trial(**values, outcome=outcome)

    def to_not_run(self, reason: str) -> Trial:
        return self.with_outcome(NotRun(reason))


@dataclass(frozen=True, kw_only=True)
class Trial(ExecutedCase):
    """An executed case with its classified outcome."""

    outcome: TrialOutcome

    @property
    def outcome_name(self) -> OutcomeName:
        return self.outcome.name

    @property
    def passed(self) -> bool:
        return isinstance(self.outcome, Passed)

    @property
    def timed_out(self) -> bool:
        return isinstance(self.outcome, TimedOut)

    @property
    def signature(self) -> Signature | None:
        """The crash's signature, or None for any other outcome."""
        return self.outcome.signature if isinstance(self.outcome, Crashed) else None

    @property
    def evidence(self) -> Evidence:
        """The crash's evidence, or that of the top-level process for any other outcome."""
        return self.outcome.evidence if isinstance(self.outcome, Crashed) else self.process_evidence

    @property
    def reason(self) -> str:
        """Why the case could not run, or an empty string for any other outcome."""
        return self.outcome.reason if isinstance(self.outcome, NotRun) else ""

    @property
    def is_wine_fault(self) -> bool:
        return isinstance(self.outcome, NotRun) and self.outcome.is_wine_fault

    @property
    def has_skipped_work(self) -> bool:
        """Whether it exited normally without executing the case's computation, which another trial may execute."""
        execution = self.execution
        return isinstance(self.outcome, NotRun) and execution.status.succeeded and not execution.stop_reason
