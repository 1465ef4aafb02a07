"""Decides whether a candidate reproduces the report, by rules 6 and 7 of docs/verdicts.md."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import partial
from itertools import islice

from crashlab import signatures
from crashlab.cases.resolution import ResolvedCase
from crashlab.domain.signature import OUT_OF_HOST_MEMORY, Signature
from crashlab.primitives.errors import CouldNotRunError, InvalidInputError, RunCancelledError
from crashlab.signatures.comparison.overlap import find_overlap
from crashlab.signatures.parsers.statuses import get_fatal_signal
from crashlab_worker.completion.attempts import Attempt, AttemptRunner
from crashlab_worker.completion.budget import CompletionBudget
from crashlab_worker.completion.candidate_cases import CandidateCase, CandidateCaseBuilder, compute_case_key
from crashlab_worker.completion.fault_lines import is_fault_in_lines, read_coverage, read_stack_lines
from crashlab_worker.completion.sources import iterate_guarded
from crashlab_worker.frameworks.registry import get_adapter
from crashlab_worker.reproduction.matching import MATCHES, assess_match
from crashlab_worker.reproduction.reproduce import reproduce_case
from crashlab_worker.reproduction.results.crash_assessment import assess_crash, is_ordinary_error
from crashlab_worker.reproduction.state import Reproduction
from crashlab_worker.runtimes.completion import Candidate
from crashlab_worker.trials.executor import TrialExecutor

# An alternative may be invalid, which is no evidence about the crash.
_MAX_ALTERNATIVE_COUNT = 3
# Reruns for more evidence take several cold trials, and may need a debugger.
_MAX_SPECULATIVE_REPRODUCTION_COUNT = 4


@dataclass(frozen=True)
class CompletedCase:
    """A candidate that reproduced the report."""

    case: CandidateCase
    reproduction: Reproduction


class CandidateVerifier:
    """Accepts a candidate only if `reproduce_case`, which verifies every other run, finds the reported crash."""

    def __init__(
        self,
        builder: CandidateCaseBuilder,
        runner: AttemptRunner,
        executor: TrialExecutor,
        budget: CompletionBudget,
    ) -> None:
        self._builder, self._runner, self._executor, self._budget = builder, runner, executor, budget
        self._speculations: set[tuple[str, str]] = set()

    def verify_crash(self, attempt: Attempt) -> CompletedCase | None:
        """Return the completed case if `attempt` crashed as reported. The attempt counts as its first trial."""
        trial, resolved_case = attempt.trial, attempt.case.resolved_case
        if trial is None or (observed := trial.signature) is None or attempt.case.lacks_memory_evidence:
            return None
        if resolved_case.reported is None:
            return self.reproduce_attempt(attempt) if _is_conclusive_crash(resolved_case, observed) else None
        best_case = replace(
            resolved_case,
            persists_with_other_values=True,
            is_fault_in_reported_code=self._is_reporter_fault(attempt),
        )
        match = assess_match(best_case, observed)
        if match not in MATCHES:
            return (
                self.reproduce_attempt(attempt) if self._may_match_after_reruns(attempt, observed) else None
            )
        if _has_faulty_stub(attempt):
            return None
        # A rerun policy varies the seed of an op.
        if match != "status" or resolved_case.provenance != "invented" or trial.submission.case.op:
            return self.reproduce_attempt(attempt)
        return self._verify_persistence(attempt, best_case)

    def verify_first_pass(self, attempts: Iterable[Attempt]) -> CompletedCase | None:
        """Run the full samples and reruns for the first completion that passed its single warm trial.

        They detect crashes that are intermittent, at exit, on another processor or only in the Windows build.
        """
        passes = [attempt for attempt in attempts if attempt.failure.outcome == "passed"]
        return self._rerun_within_budget(passes[0]) if passes else None

    def verify_furthest_error(self, attempts: Iterable[Attempt]) -> CompletedCase | None:
        """Run the full samples and reruns for the furthest completion with a validation error that no stub
        caused.

        An input that one kernel rejects may crash the kernel that another processor selects.
        """
        errors = (
            attempt
            for attempt in attempts
            if attempt.failure.signature
            and attempt.failure.signature.kind == "native_op_error"
            and not _has_faulty_stub(attempt)
        )
        furthest_attempt = max(errors, key=lambda attempt: attempt.trial_progress, default=None)
        return self._rerun_within_budget(furthest_attempt) if furthest_attempt else None

    def _rerun_within_budget(self, attempt: Attempt) -> CompletedCase | None:
        # The caller does the same for an unchanged case.
        if attempt.case.source.is_original or attempt.case.lacks_memory_evidence:
            return None
        progress = self._executor.progress
        try:
            with self._executor.use_progress(
                progress.with_cancel_condition(lambda: self._budget.is_exhausted)
            ):
                completed_case = self.reproduce_attempt(attempt)
        except RunCancelledError:
            progress.raise_if_cancelled()
            return None
        if completed_case and not progress.cancellation.is_cancelled:
            # Only the budget can have interrupted its reruns.
            return replace(
                completed_case, reproduction=replace(completed_case.reproduction, is_cancelled=False)
            )
        return completed_case

    def reproduce_attempt(
        self, attempt: Attempt, resolved_case: ResolvedCase | None = None
    ) -> CompletedCase | None:
        """Run the remaining samples and the reruns of `attempt`. Return None unless they match the report."""
        case, executor = attempt.case, self._executor
        resolved_case = resolved_case or case.resolved_case
        try:
            first_trial = attempt.trial
            if attempt.has_shared_process and attempt.failure.outcome != "passed":
                executor.progress.report("Running the candidate again in a new process")
                first_trial = executor.run_trial(case.executed, "cold")
            reproduction = reproduce_case(
                resolved_case, executor, case.host_case.is_cpu_fallback, first_trial
            )
        except CouldNotRunError:
            return None
        if (observed := reproduction.deciding_trial.signature) is None:
            return CompletedCase(case, reproduction) if _matches_under_memory_checker(reproduction) else None
        match = assess_crash(reproduction).match if resolved_case.reported else None
        is_match = match in MATCHES if match else _is_conclusive_crash(resolved_case, observed)
        # A violated precondition can cause a crash, so only the reported message or frames identify this one.
        if match in (None, "status") and any(stub.skips_failed_assertion for stub in case.stubs):
            return None
        if not is_match or _has_faulty_stub(Attempt(case, reproduction.deciding_trial)):
            return None
        return CompletedCase(case, reproduction)

    def _verify_persistence(self, attempt: Attempt, best_case: ResolvedCase) -> CompletedCase | None:
        """Accept a status match only if it recurs with a second, different set of values."""
        case = attempt.case
        if case.source.draft and all(stub.kind in ("edit", "scale") for stub in case.stubs):
            # The reporter's own code only ran more often or with the reported size, so only the seed can vary.
            other_seed = case.candidate.submission.with_fields(seed=case.submission.case.seed ^ 1)
            alternatives: Iterable[Candidate] = [replace(case.candidate, submission=other_seed)]
        else:
            alternatives = iterate_guarded(partial(case.source.completer.list_alternatives, case.candidate))
        second_attempt = self._find_second_crash(attempt, alternatives)
        if not (second_attempt and second_attempt.trial):
            return None
        has_varied_values = _has_other_values(case.candidate, second_attempt.case.candidate)
        completed_case = self.reproduce_attempt(
            attempt, replace(best_case, has_varied_values=has_varied_values)
        )
        purpose = "with other invented values" if has_varied_values else "with another seed"
        return completed_case and replace(
            completed_case, reproduction=completed_case.reproduction.with_rerun(second_attempt.trial, purpose)
        )

    def _find_second_crash(self, attempt: Attempt, alternatives: Iterable[Candidate]) -> Attempt | None:
        """Return the first alternative's attempt that is not an ordinary error, if it has the crash of `attempt`."""
        case, first_signature = attempt.case, attempt.failure.signature
        assert first_signature
        needs_other_values = any(stub.is_invented_constant for stub in case.stubs)
        for candidate in islice(alternatives, _MAX_ALTERNATIVE_COUNT):
            if needs_other_values and not _has_other_values(case.candidate, candidate):
                continue
            try:
                other_case = self._builder.build_case(case.source, candidate, case.release)
            except InvalidInputError, CouldNotRunError:
                continue
            if compute_case_key(other_case.executed) == compute_case_key(case.executed):
                continue
            other_attempt = self._runner.run_attempt(other_case, ignores_budget=True)
            signature = other_attempt.failure.signature
            if signature and signatures.is_same_crash(first_signature, signature):
                return other_attempt if self._is_reporter_fault(other_attempt) else None
            if other_attempt.failure.outcome == "passed" or (
                signature and not is_ordinary_error(signature, None)
            ):
                return None
        return None

    def _is_reporter_fault(self, attempt: Attempt) -> bool:
        """Return whether the fault is in the reporter's statements, after a rerun if its stack was truncated.

        When several OpenMP threads fault at once, the second ends the process while the first prints the stack.
        """
        if _is_fault_in_reported_code(attempt):
            return True
        case, failure = attempt.case, attempt.executed_failure
        resolved_case, observed = case.resolved_case, failure.signature
        fields = case.executed.case
        may_be_truncated = fields.script and get_adapter(fields).runtime.may_truncate_fault_stack
        if failure.script_lines or not (
            may_be_truncated and observed and resolved_case.provenance == "invented"
        ):
            return False
        best_case = replace(resolved_case, persists_with_other_values=True, is_fault_in_reported_code=True)
        if assess_match(best_case, observed) != "status":
            return False
        submission = case.executed.with_fields(env={**case.executed.case.env, "OMP_NUM_THREADS": "1"})
        try:
            trial = self._executor.run_trial(submission, "cold")
        except CouldNotRunError:
            return False
        has_same_status = trial.signature is not None and trial.signature.status == observed.status
        return has_same_status and _is_fault_in_reported_code(Attempt(case, trial))

    def _may_match_after_reruns(self, attempt: Attempt, observed: Signature) -> bool:
        """Return whether a native stack, a failed allocation or another symptom may turn the crash into a match."""
        reported = attempt.case.resolved_case.reported
        assert reported
        if observed.kind == "oom_killed":
            may_match = reported.kind in OUT_OF_HOST_MEMORY
        else:
            lacks_detail = signatures.compare_signatures(reported, observed).match == "too_little"
            has_native_location = bool(reported.frames or reported.module or reported.op)
            is_fatal = get_fatal_signal(observed) is not None or observed.kind == "device_fault"
            may_match = (
                lacks_detail and has_native_location and is_fatal
            ) or observed.kind == "heap_corruption"
        speculation = (attempt.release_label, observed.fingerprint)
        if (
            not may_match
            or speculation in self._speculations
            or len(self._speculations) >= _MAX_SPECULATIVE_REPRODUCTION_COUNT
        ):
            return False
        self._speculations.add(speculation)
        return True


def _has_other_values(candidate: Candidate, alternative: Candidate) -> bool:
    """Return whether a stub of `alternative` is random, or differs from those of `candidate`."""
    values = {(stub.name, stub.value) for stub in candidate.stubs}
    return any(
        stub.is_random or (stub.name, stub.value) not in values
        for stub in alternative.stubs
        if stub.kind in ("value", "file")
    )


def _is_conclusive_crash(resolved_case: ResolvedCase, observed: Signature) -> bool:
    """Return whether `observed` is a verdict although the report shows no crash to compare it with."""
    return resolved_case.provenance == "reporter" and not is_ordinary_error(observed, None)


def _matches_under_memory_checker(reproduction: Reproduction) -> bool:
    """Return whether a case without invented values passes, and makes the reported access under the checker."""
    check, resolved_case = reproduction.memory_check, reproduction.resolved_case
    return bool(
        check
        and check.error
        and resolved_case.provenance == "reporter"
        and reproduction.matches_report(check.trial)
    )


def _has_faulty_stub(attempt: Attempt) -> bool:
    case = attempt.case
    return bool(case.stubs and case.source.completer.find_faulty_stub(case.candidate, attempt.failure))


def _is_fault_in_reported_code(attempt: Attempt) -> bool:
    """Return whether the fault is in the reporter's statements or, without any, in a call that the report names."""
    case, trial = attempt.case, attempt.trial
    if trial is None:
        return False
    if case.source.draft is None:
        reported, observed = case.resolved_case.reported, trial.signature
        if case.resolved_case.is_version_inferred:
            return False
        if reported and observed and "op" in find_overlap(reported, observed).shared:
            return True
    stack_lines = read_stack_lines(trial.evidence.output, trial.submission.case.script or "")
    return is_fault_in_lines(stack_lines, read_coverage(trial), case.reporter_lines)
