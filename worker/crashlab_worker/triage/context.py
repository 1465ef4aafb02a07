"""Defines the input and the output of a triage step."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import partial

from crashlab.domain.findings import Findings, MemoryAccessError
from crashlab.domain.submission import Submission
from crashlab_worker.export.context import ExportContext
from crashlab_worker.export.standalone import ProgramSource, apply_runner_inputs
from crashlab_worker.frameworks.adapter import FrameworkAdapter
from crashlab_worker.frameworks.registry import get_adapter
from crashlab_worker.reproduction.matching import depends_on_invented_values
from crashlab_worker.reproduction.state import Reproduction
from crashlab_worker.triage.budget import TimeBudget
from crashlab_worker.triage.oracle import CrashOracle
from crashlab_worker.triage.variant_result import VariantResult
from crashlab_worker.triage.variant_runner import VariantRunner
from crashlab_worker.trials.executor import TrialExecutor
from crashlab_worker.trials.trial import Trial

_NO_CRASH_REASONS = {
    "passed": "the case did not crash",
    "timed_out": "the case timed out, and did not crash",
    "could_not_run": "the case could not run",
}


class StepSkippedError(Exception):
    """The step does not apply. The message is the phrase that `findings.skipped` shows."""


@dataclass(frozen=True)
class ReductionResult:
    """The output of the `reduce` step that the export uses."""

    # The smallest case that crashed in a cold process.
    reduced: Submission | None = None
    # The accepted candidates up to `reduced`, largest first, with the inputs that the runner generated.
    history: tuple[Submission, ...] = ()
    program_source: ProgramSource | None = None


@dataclass(frozen=True)
class StepResult:
    """A step's results so far. Unset fields, here and in `findings`, keep their earlier values."""

    findings: Findings = field(default_factory=Findings)
    # Set by a step whose trials count towards the verdict.
    reproduction: Reproduction | None = None
    reduction: ReductionResult | None = None
    passes_with_more_memory: bool = False


@dataclass(frozen=True)
class TriageContext:
    """The input of a step: the reproduced case, the earlier steps' results, and the means to run variants."""

    reproduction: Reproduction
    runner: VariantRunner
    findings: Findings = field(default_factory=Findings)
    reduction: ReductionResult = field(default_factory=ReductionResult)
    # Whether the case ran to its end under the raised limits of the `leak` step.
    passes_with_more_memory: bool = False

    @property
    def executor(self) -> TrialExecutor:
        return self.runner.executor

    @property
    def budget(self) -> TimeBudget:
        return self.runner.budget

    @property
    def deciding_trial(self) -> Trial:
        return self.reproduction.deciding_trial

    @property
    def submission(self) -> Submission:
        return self.reproduction.submission

    @property
    def adapter(self) -> FrameworkAdapter:
        return get_adapter(self.submission.case)

    @property
    def baseline(self) -> VariantResult:
        """The result of the unchanged case."""
        return VariantResult.from_trial(self.deciding_trial)

    @property
    def executed_submission(self) -> Submission:
        """`submission` with the input shapes, dtypes and ranges that the runner generated."""
        return apply_runner_inputs(self.submission, self.deciding_trial.runner_report.inputs)

    @property
    def export_context(self) -> ExportContext:
        return ExportContext(
            self.deciding_trial,
            self.reproduction.reported,
            self.findings.rate,
            self.executor.installer,
            needs_memory_check=self.reduces_under_checker,
        )

    @property
    def memory_error(self) -> MemoryAccessError | None:
        """The error that the memory checker found, unless an invented value may have caused it."""
        check, resolved_case = self.reproduction.memory_check, self.reproduction.resolved_case
        if check is None or (self.deciding_trial.passed and depends_on_invented_values(resolved_case)):
            return None
        return check.error

    @property
    def reduces_under_checker(self) -> bool:
        """Whether the case has a memory error that the heap's layout can hide."""
        return self.memory_error is not None and not self.reproduction.faults_without_checker

    def require_oracle(self) -> CrashOracle:
        """Return the oracle for the memory error, or else for the crash. Raises StepSkippedError without either."""
        if self.memory_error:
            return self.runner.get_memory_error_oracle(self.reproduction)
        return self.require_crash_oracle()

    def require_crash_oracle(self) -> CrashOracle:
        """Return the oracle for the deciding trial's crash. Raises StepSkippedError if there is no crash."""
        if self.deciding_trial.signature:
            return self.runner.get_oracle(self.reproduction)
        if self.memory_error:
            raise StepSkippedError("the case crashes only under the memory checker")
        raise StepSkippedError(_NO_CRASH_REASONS[self.deciding_trial.outcome_name])

    def confirm_variant(self, variant: Submission) -> VariantResult:
        return self.require_oracle().confirm_variant(variant)

    def create_task(self, function: Callable[[TriageContext], object]) -> Callable[[TrialExecutor], object]:
        """Return a speculative task that calls `function` with a copy of this context in its current state.

        `function` must run trials only through the context that it is given, and must modify nothing else.
        """
        snapshot = self.runner.create_copy(self.executor, self.reproduction)
        return lambda executor: function(
            replace(self, runner=snapshot.create_copy(executor, self.reproduction))
        )

    @contextmanager
    def run_ahead[Item](
        self, items: Iterable[Item], evaluate: Callable[[TriageContext, Item], object]
    ) -> Iterator[None]:
        """Evaluate `items` on free cores, so that the enclosed code finds their trials finished.

        `evaluate` has the restrictions of `create_task`.
        """

        def evaluate_item(item: Item, context: TriageContext) -> None:
            evaluate(context, item)

        with self.executor.open_speculation() as scope:
            for item in items:
                scope.start_task(self.create_task(partial(evaluate_item, item)))
            yield

    def with_result(self, result: StepResult) -> TriageContext:
        new_findings = {name: getattr(result.findings, name) for name in result.findings.model_fields_set}
        return replace(
            self,
            reproduction=result.reproduction or self.reproduction,
            findings=self.findings.model_copy(update=new_findings),
            reduction=result.reduction or self.reduction,
            passes_with_more_memory=result.passes_with_more_memory or self.passes_with_more_memory,
        )
