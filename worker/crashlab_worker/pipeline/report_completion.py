"""Runs the completion engine, and turns its outcome into the run's result."""

from dataclasses import dataclass, replace

from crashlab.domain.findings import TriagePlan
from crashlab.domain.result import FinishedRun
from crashlab.primitives.errors import CouldNotRunError, RunCancelledError
from crashlab_worker.completion.attempts import Attempt
from crashlab_worker.completion.engine import CompletionOutcome, CompletionRequest, complete_report
from crashlab_worker.completion.failures import is_missing_api
from crashlab_worker.completion.results import (
    BUDGET_EXHAUSTED_SENTENCE,
    attach_completed_case,
    build_incomplete_run,
    describe_completion,
    describe_search,
    select_furthest_attempt,
)
from crashlab_worker.completion.verification import CompletedCase
from crashlab_worker.pipeline.completion_policy import lacks_prerequisite
from crashlab_worker.pipeline.investigation import (
    build_failed_run,
    build_host_run,
    investigate_crash,
    reproduce_host_case,
)
from crashlab_worker.pipeline.unexecuted_runs import append_to_summary, build_needs_info
from crashlab_worker.reproduction.host_case import HostCase, adapt_to_host
from crashlab_worker.reproduction.state import Reproduction
from crashlab_worker.trials.executor import TrialExecutor
from crashlab_worker.trials.trial import Trial


@dataclass(frozen=True)
class ReportCompletion:
    """Calls the completion engine before or after a run's verdict. Both methods raise as `reproduce_case` does."""

    request: CompletionRequest
    executor: TrialExecutor
    plan: TriagePlan | None

    def run_before_verdict(
        self, host_case: HostCase | None = None, first_outcome: Trial | CouldNotRunError | None = None
    ) -> FinishedRun:
        """Complete a report without a case or a release, or whose `host_case` stopped with `first_outcome`."""
        earlier_trial = (
            (host_case.resolved_case.submission, first_outcome) if host_case and first_outcome else None
        )
        outcome = complete_report(self.request, self.executor, earlier_trial)
        if outcome.completed:
            return self._finish_completed_case(outcome.completed)
        resolved_case = self.request.resolved_case
        original_attempt = _select_original_attempt(outcome)
        if original_attempt is None or _is_explained_by_gap(original_attempt, outcome):
            if outcome.attempts:
                return self._finish_failed_search(outcome)
            if resolved_case.submission.case.subject is None:
                sentence = BUDGET_EXHAUSTED_SENTENCE if outcome.is_budget_exhausted else ""
                return append_to_summary(build_needs_info(resolved_case), sentence)
            return self._finish_original_case(
                host_case or adapt_to_host(resolved_case, self.executor.host), None
            )
        if (
            isinstance(original_attempt.outcome, CouldNotRunError)
            and original_attempt.case.executed.case.os != "windows"
        ):
            raise original_attempt.outcome
        first_trial = None if original_attempt.has_shared_process else original_attempt.trial
        finished_run = self._finish_original_case(original_attempt.case.host_case, first_trial)
        if len({attempt.case.release for attempt in outcome.attempts}) == 1 or finished_run.result.match:
            return finished_run
        return append_to_summary(finished_run, f"It did not crash as reported in {describe_search(outcome)}.")

    def run_after_verdict(self, host_case: HostCase, reproduction: Reproduction) -> FinishedRun:
        """Continue the search from a case that ran without the reported crash. The verdict changes only on a
        match.
        """
        earlier_trial = (host_case.resolved_case.submission, reproduction.trials[0].trial)
        try:
            if completed := complete_report(self.request, self.executor, earlier_trial).completed:
                return self._finish_completed_case(completed)
        except RunCancelledError:
            reproduction = replace(reproduction, is_cancelled=True)
        return build_host_run(host_case, investigate_crash(host_case, reproduction, self.executor, self.plan))

    def _finish_completed_case(self, completed: CompletedCase) -> FinishedRun:
        host_case = completed.case.host_case
        finished_run = investigate_crash(host_case, completed.reproduction, self.executor, self.plan)
        finished_run = build_host_run(
            host_case, append_to_summary(finished_run, describe_completion(completed))
        )
        return attach_completed_case(finished_run, completed, self.request.submission)

    def _finish_original_case(self, host_case: HostCase, first_trial: Trial | None) -> FinishedRun:
        reproduction = reproduce_host_case(host_case, self.executor, first_trial)
        return build_host_run(host_case, investigate_crash(host_case, reproduction, self.executor, self.plan))

    def _finish_failed_search(self, outcome: CompletionOutcome) -> FinishedRun:
        furthest_attempt = select_furthest_attempt(outcome.attempts)
        if isinstance(furthest_attempt.outcome, CouldNotRunError) and furthest_attempt.is_host_failure:
            return build_failed_run(
                replace(furthest_attempt.case.resolved_case, submission=furthest_attempt.case.submission),
                furthest_attempt.outcome,
                self.executor,
            )
        finished_run = build_incomplete_run(outcome)
        if not furthest_attempt.case.host_case.is_cpu_fallback:
            return finished_run
        return append_to_summary(
            finished_run, "The report needs CUDA, and there is no GPU here, so it ran on the CPU."
        )


def _select_original_attempt(outcome: CompletionOutcome) -> Attempt | None:
    """Return the attempt of the unchanged case on the best release that could run it, or else the furthest."""
    original_attempts = [attempt for attempt in outcome.attempts if attempt.case.source.is_original]
    runnable_attempts = (
        attempt
        for attempt in original_attempts
        if attempt.failure.outcome != "could_not_run" and not is_missing_api(attempt.failure)
    )
    return next(runnable_attempts, None) or max(
        original_attempts, key=lambda attempt: attempt.trial_progress, default=None
    )


def _is_explained_by_gap(original_attempt: Attempt, outcome: CompletionOutcome) -> bool:
    """Return whether the unchanged case failed because the report is incomplete, so that its failure is not a
    verdict.
    """
    failure, furthest_attempt = original_attempt.failure, select_furthest_attempt(outcome.attempts)
    stubs = (
        furthest_attempt.case.stubs
        if furthest_attempt.trial_progress > original_attempt.trial_progress
        else ()
    )
    if failure.outcome == "crashed":
        if (trial := original_attempt.trial) and lacks_prerequisite(
            original_attempt.case.resolved_case, trial
        ):
            # A file stub in any attempt shows that a file is missing, even if that attempt made no progress.
            stubs = tuple(stub for attempt in outcome.attempts for stub in attempt.case.stubs)
        return any(stub.kind == "file" for stub in stubs)
    is_release_suspect = original_attempt.case.resolved_case.is_version_inferred and is_missing_api(failure)
    return failure.outcome == "could_not_run" and (bool(stubs) or is_release_suspect)
