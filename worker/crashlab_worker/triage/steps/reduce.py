"""The `reduce` step: finds the fewest layers or statements, and the smallest sizes, that give the same crash."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial

from crashlab.domain.findings import Findings, Reduced
from crashlab.domain.submission import Submission
from crashlab.primitives.errors import CouldNotRunError, InvalidInputError
from crashlab_worker.diagnostics.memory_checkers.selection import is_memory_fault
from crashlab_worker.export.case_directory import build_portable_case
from crashlab_worker.export.standalone import apply_runner_inputs
from crashlab_worker.reduction.reducible_case import ReducibleCase
from crashlab_worker.reduction.search import ReductionSearch, backtrack_exponentially
from crashlab_worker.runtimes.launch_spec import LaunchSpec
from crashlab_worker.triage.budget import BudgetExceededError
from crashlab_worker.triage.context import StepResult, StepSkippedError, TriageContext
from crashlab_worker.triage.memory_error_oracle import MemoryErrorOracle
from crashlab_worker.triage.program_selection import iter_program_sources
from crashlab_worker.triage.steps.sanitize import check_memory_fault
from crashlab_worker.triage.variant_result import VariantResult
from crashlab_worker.trials.executor import TrialExecutor
from crashlab_worker.trials.speculation.scope import Lookahead, SpeculationScope

# A case that barely exceeds its memory limit would pass on another machine.
_MEMORY_MARGIN_FACTOR = 1.1
_FLAKY_CRASH_REPEAT_COUNT = 2
_MIN_TIMEOUT_SECONDS = 20
_MAX_SLOWDOWN_FACTOR = 5
_COLD_START_SECONDS = 5


def run_reduce_step(context: TriageContext) -> Iterator[StepResult]:
    context = yield from check_memory_fault(context)
    reducer = _CaseReducer(context)
    context.runner.report_progress("Reducing the case")
    with context.executor.open_speculation() as scope:
        try:
            reducer.run(scope)
        finally:
            # An interrupted step keeps the smallest case that it confirmed.
            yield StepResult(reducer.findings, reduction=reducer.reduction)
        for source in iter_program_sources(
            context, [context.executed_submission, *reducer.reduction.history]
        ):
            yield StepResult(reduction=replace(reducer.reduction, program_source=source))
    if reducer.reduction.reduced is None:
        raise StepSkippedError("the model could not be split into layers, and no smaller input crashed")


def _is_opaque_model(reducible: ReducibleCase) -> bool:
    return reducible.submission.case.model is not None and not reducible.part_name


class _CaseReducer:
    """Drives a ReductionSearch with the oracle, and confirms its result in a cold process."""

    def __init__(self, context: TriageContext) -> None:
        """Resume the reduction from `context.reduction`. Raises StepSkippedError if there is no crash."""
        self.findings, self.reduction = Findings(), context.reduction
        self._context = context
        self._oracle = (
            context.require_oracle() if context.reduces_under_checker else context.require_crash_oracle()
        )
        self._is_out_of_memory = context.baseline.is_out_of_memory
        cold_trial_seconds = _COLD_START_SECONDS + 2 * context.baseline.seconds
        self._confirmation_seconds = min(cold_trial_seconds, context.budget.remaining_seconds / 3)

    def run(self, scope: SpeculationScope[TrialExecutor]) -> None:
        """Update `findings` and `reduction`, and start the program's test in `scope`. Raises BudgetExceededError."""
        original_submission = self._context.submission
        start = self.reduction.reduced or self._extract_crashing_config() or original_submission
        if not self._search_from(start, _CaseReducer._check_warm_crash, scope):
            # Warm trials accepted a case that does not crash cold, so the search resumes with cold trials.
            self._search_from(
                self.reduction.reduced or original_submission, _CaseReducer._check_cold_crash, scope
            )
        if self.reduction.reduced is None:
            reducible = self._context.adapter.create_reducible(original_submission, False)
            if not _is_opaque_model(reducible):
                self._record_result(reducible, "Nothing could be removed or made smaller.")

    def _extract_crashing_config(self) -> Submission | None:
        """Return the script's or saved model's network as a config case, if that gives the same crash.

        A config's layers and sizes are reducible, but only a script's statements and a saved model's input are.
        """
        if self._is_out_of_memory:
            return None
        request = self._context.adapter.build_config_extraction(self._context.executed_submission)
        if request is None:
            return None
        try:
            trial = self._context.executor.run_trial(
                request.probe, "ready", transform_spec=LaunchSpec.with_quick_start
            )
        except CouldNotRunError, InvalidInputError:
            return None
        return next(filter(self._check_warm_crash, request.parse_output(trial.execution.output)), None)

    def _search_from(
        self,
        start: Submission,
        check_crash: Callable[[_CaseReducer, Submission], bool],
        step_scope: SpeculationScope[TrialExecutor],
    ) -> bool:
        """Search and record the result, even on BudgetExceededError. Return whether the best case was confirmed."""

        def create_task(candidate: Submission) -> Callable[[TrialExecutor], object]:
            return self._context.create_task(lambda context: check_crash(_CaseReducer(context), candidate))

        def is_crashing(candidate: Submission) -> bool:
            return lookahead.run_step(partial(check_crash, self, candidate), search.predict_candidates)

        search = ReductionSearch(
            start,
            self._context.adapter.create_reducible,
            is_crashing,
            self._is_out_of_memory,
            bool(self._oracle.target.message),
            self._check_deadline,
        )
        try:
            with self._context.executor.open_speculation() as scope:
                lookahead = Lookahead(scope, create_task)
                search.run()
        except BudgetExceededError:
            self._confirm_history(search.history)
            raise
        step_scope.start_task(
            self._context.create_task(lambda context: _CaseReducer(context)._test_programs(search.history))
        )
        return self._confirm_history(search.history)

    def _test_programs(self, history: Sequence[ReducibleCase]) -> None:
        """Run the trials of the standalone program, on the assumption that the last of `history` crashes cold."""
        submissions = map(self._add_runner_inputs, self._list_unconfirmed(history))
        list(iter_program_sources(self._context, [self._context.executed_submission, *submissions]))

    def _list_unconfirmed(self, history: Sequence[ReducibleCase]) -> list[ReducibleCase]:
        confirmed_submission = self.reduction.reduced or self._context.submission
        return [reducible for reducible in history if reducible.submission is not confirmed_submission]

    def _check_deadline(self) -> None:
        """Raise BudgetExceededError while there is still time to confirm the best case."""
        self._context.budget.check_deadline()
        if self._context.budget.remaining_seconds < self._confirmation_seconds:
            raise BudgetExceededError

    def _check_warm_crash(self, candidate: Submission) -> bool:
        variant = self._with_search_limits(candidate)
        if not self._oracle.probe_variant(variant).crashed:
            return False
        # A smaller out-of-bounds write crashes less often, so without repeats the search converges on a rare
        # crash.
        return (
            not self._oracle.is_flaky
            or self._oracle.repeat_crash(variant, "warm", _FLAKY_CRASH_REPEAT_COUNT).crashed
        )

    def _check_cold_crash(self, candidate: Submission) -> bool:
        result = self._oracle.confirm_variant(self._with_search_limits(candidate))
        if not result.crashed or self._needs_more_memory(candidate):
            return False
        # `crashlab run` uses the checker only after a pass, so another failure would hide the memory error.
        unchecked_result = self._run_without_checker(candidate)
        return (
            unchecked_result is None or unchecked_result.passed or is_memory_fault(unchecked_result.signature)
        )

    def _run_without_checker(self, candidate: Submission) -> VariantResult | None:
        """Return the unchecked result of `candidate`, or None unless the search runs under the memory checker."""
        if not isinstance(self._oracle, MemoryErrorOracle):
            return None
        return self._oracle.run_without_checker(self._with_search_limits(candidate))

    def _needs_more_memory(self, candidate: Submission) -> bool:
        """Return whether `candidate` runs out of memory at 1.1 times the limit at which the original passes."""
        memory = self._context.findings.memory
        if not (self._is_out_of_memory and memory and memory.passes_at):
            return False
        variant = candidate.with_fields(limits={memory.limit: int(memory.passes_at * _MEMORY_MARGIN_FACTOR)})
        return self._oracle.probe_variant(variant).crashed

    def _with_search_limits(self, candidate: Submission) -> Submission:
        """Return `candidate` with a shorter timeout for a script, and a memory margin for a host OOM."""
        trial, executor = self._context.deciding_trial, self._context.executor
        # If reproduction had to raise the default limits, a variant with limits of its own would not inherit them.
        if trial.limits != executor.resolve_limits(candidate):
            return candidate
        limits: dict[str, float] = {}
        if candidate.case.script:
            # Removing a statement can make a loop infinite.
            timeout = max(_MIN_TIMEOUT_SECONDS, _MAX_SLOWDOWN_FACTOR * trial.execution.seconds)
            limits["timeout"] = min(trial.limits.timeout, timeout)
        if self._oracle.target.kind in ("oom_killed", "host_oom"):
            limits["memory"] = min(
                executor.max_memory_bytes, int(trial.limits.memory * _MEMORY_MARGIN_FACTOR)
            )
        return candidate.with_fields(limits=limits) if limits else candidate

    def _confirm_history(self, history: Sequence[ReducibleCase]) -> bool:
        """Record the first case that crashes cold, backtracking through `history`. Return whether it is the last."""
        candidates = self._list_unconfirmed(history)
        for reducible in backtrack_exponentially(candidates):
            if self._check_cold_crash(reducible.submission):
                self._record_result(reducible, self._describe_reduction(reducible))
                accepted_submissions = map(
                    self._add_runner_inputs, candidates[: candidates.index(reducible) + 1]
                )
                self.reduction = replace(
                    self.reduction, history=(*self.reduction.history, *accepted_submissions)
                )
                return reducible is candidates[-1]
        return not candidates

    def _add_runner_inputs(self, reducible: ReducibleCase) -> Submission:
        """Return the case with the inputs that the runner generated, from the oracle's cached trial."""
        result = self._oracle.probe_variant(self._with_search_limits(reducible.submission))
        return apply_runner_inputs(reducible.submission, result.runner_report.inputs)

    def _describe_reduction(self, reducible: ReducibleCase) -> str | None:
        if self._is_out_of_memory:
            return "It runs out of memory, so its sizes and limits were kept."
        if (unchecked_result := self._run_without_checker(reducible.submission)) and unchecked_result.passed:
            return "It crashes only under the memory checker, so it sets `memory_check`."
        if self._context.submission.case.script and not reducible.submission.case.script:
            return "The script's network crashes by itself, on random data."
        if _is_opaque_model(reducible):
            return "The model could not be split into layers, so only its input was reduced."
        return None

    def _record_result(self, reducible: ReducibleCase, note: str | None) -> None:
        portable_case = build_portable_case(reducible.submission, self._context.export_context)
        part_counts = {reducible.part_name: reducible.part_count or None} if reducible.part_name else {}
        self.reduction = replace(self.reduction, reduced=reducible.submission)
        self.findings.reduced = Reduced(
            case=portable_case.to_dict(),
            needs=portable_case.binary_file_names,
            smaller=reducible.submission is not self._context.submission,
            input_elements=reducible.input_elements,
            note=note,
            **part_counts,
        )
