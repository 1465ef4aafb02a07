"""Runs candidates, at most once each, and measures the progress of each trial."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import NamedTuple

from crashlab.domain.submission import Submission
from crashlab.frameworks.registry import get_spec
from crashlab.primitives.errors import (
    CouldNotRunError,
    InvalidInputError,
    InvalidScriptError,
    RunCancelledError,
)
from crashlab_worker.completion.budget import CompletionBudget
from crashlab_worker.completion.candidate_cases import CandidateCase, compute_case_key
from crashlab_worker.completion.failures import COMPILE_ERROR, read_failure
from crashlab_worker.completion.fault_lines import read_coverage
from crashlab_worker.completion.releases.ranking import RankedRelease
from crashlab_worker.runtimes.completer_composition import map_lines
from crashlab_worker.runtimes.completion import Failure
from crashlab_worker.runtimes.outlines.outline import Work
from crashlab_worker.trials.executor import ProcessReuse, TrialExecutor
from crashlab_worker.trials.trial import Trial
from crashlab_worker.trials.verification.coverage import Coverage

# Limits each trial, so that a hanging candidate does not consume the whole budget.
_MAX_TRIAL_BUDGET_FRACTION = 0.5
_STAGES = ("setup", "start", "run", "passed")
_MAX_MESSAGE_CHARACTERS = 160


class BudgetExhaustedError(Exception):
    """The completion budget was exhausted before or during a trial."""


class TrialProgress(NamedTuple):
    """The progress of a trial through its script. A greater value is more progress."""

    # An index of `_STAGES`.
    stage: int
    # The reporter's statements that completed, or the negated number of compile errors.
    statement_count: int


@dataclass(frozen=True)
class Attempt:
    case: CandidateCase
    outcome: Trial | CouldNotRunError
    # Whether the trial's process had run other candidates, whose state may have caused the outcome.
    has_shared_process: bool = False

    @property
    def trial(self) -> Trial | None:
        return self.outcome if isinstance(self.outcome, Trial) else None

    @cached_property
    def executed_failure(self) -> Failure:
        """The failure, with the lines of the script that was executed."""
        return read_failure(self.outcome)

    @cached_property
    def failure(self) -> Failure:
        """The failure, with the lines of the candidate's own script."""
        failure, case = self.executed_failure, self.case
        if not case.host_case.is_cpu_fallback:
            return failure
        line_map = map_lines(case.executed.script_text or "", case.submission.script_text or "")
        return replace(
            failure, script_lines=tuple(line_map[line] for line in failure.script_lines if line in line_map)
        )

    @cached_property
    def _coverage(self) -> Coverage | None:
        return read_coverage(self.trial) if self.trial else None

    @cached_property
    def trial_progress(self) -> TrialProgress:
        failure = self.executed_failure
        if failure.outcome == "passed":
            return TrialProgress(_STAGES.index("passed"), 0)
        stage = _STAGES.index(failure.phase)
        if failure.error_type == COMPILE_ERROR:
            return TrialProgress(stage, -len(failure.script_lines))
        if (coverage := self._coverage) is None:
            return TrialProgress(stage, 0)
        lines = self.case.reporter_lines
        finished_statements = filter(coverage.is_finished, coverage.outline.statements)
        return TrialProgress(stage, sum(statement.line in lines for statement in finished_statements))

    @property
    def reached_computation_count(self) -> int:
        """The number of the reporter's statements with framework computation that started to run."""
        if (coverage := self._coverage) is None:
            return 0
        return sum(
            statement.own_work is Work.COMPUTATION and statement.line in self.case.reporter_lines
            for statement in filter(coverage.is_reached, coverage.outline.statements)
        )

    @property
    def is_host_failure(self) -> bool:
        """Whether the sandbox or an install failed, which no change to the script can repair."""
        return self.executed_failure.phase == "setup" and not isinstance(self.outcome, InvalidScriptError)

    @property
    def release_label(self) -> str:
        """A label such as `PyTorch 2.5.1`."""
        submission = self.case.executed
        version = self.executed_failure.version or submission.case.version
        return " ".join(filter(None, (get_spec(submission.framework).title, version, submission.case.build)))

    def describe_failure(self) -> str:
        """Return the error's type and the start of its message, on one line."""
        failure = self.executed_failure
        if failure.outcome in ("passed", "timed_out"):
            return failure.outcome.replace("_", " ")
        is_compile_error = failure.error_type == COMPILE_ERROR
        message = failure.message.partition("error: ")[2] if is_compile_error else failure.message
        text = " ".join(": ".join(filter(None, (failure.error_type, message))).split())
        return (
            text.rstrip(".") if len(text) <= _MAX_MESSAGE_CHARACTERS else f"{text[:_MAX_MESSAGE_CHARACTERS]}…"
        )


class AttemptRunner:
    """Runs each distinct case once, within `budget`."""

    def __init__(self, executor: TrialExecutor, budget: CompletionBudget) -> None:
        self._executor, self._budget = executor, budget
        self._outcomes: dict[Hashable, tuple[Trial | CouldNotRunError, bool]] = {}
        self._last_release: RankedRelease | None = None
        self.trial_count = 0

    def add_outcome(self, submission: Submission, outcome: Trial | CouldNotRunError) -> None:
        """Record a trial that ran before the search, so that it is not repeated."""
        self._outcomes[compute_case_key(submission)] = outcome, False

    def has_outcome(self, case: CandidateCase) -> bool:
        return compute_case_key(case.executed) in self._outcomes

    def run_attempt(self, case: CandidateCase, ignores_budget: bool = False) -> Attempt:
        """Return the attempt, reusing the cached outcome if an equal case has run.

        Raises `RunCancelledError`, and unless `ignores_budget`, `BudgetExhaustedError`.
        """
        key = compute_case_key(case.executed)
        if key in self._outcomes:
            return Attempt(case, *self._outcomes[key])
        executor, progress = self._executor, self._executor.progress
        reuse = self._select_reuse(case, self._last_release)
        self._last_release = case.release
        try:
            with executor.use_progress(
                progress.with_cancel_condition(lambda: not ignores_budget and self._budget.is_exhausted)
            ):
                outcome = self._run_trial(case, reuse, executor)
        except RunCancelledError:
            progress.raise_if_cancelled()
            raise BudgetExhaustedError from None
        is_shared = (
            reuse == "reused"
            and isinstance(outcome, Trial)
            and outcome.is_warm
            and not outcome.launch_spec.forks
        )
        self._outcomes[key] = outcome, is_shared
        self.trial_count += 1
        attempt = Attempt(case, outcome, is_shared)
        progress.report(
            f"Candidate {self.trial_count} on {attempt.release_label}: {attempt.describe_failure()}"
        )
        return attempt

    def create_task(
        self, case: CandidateCase, previous_release: RankedRelease
    ) -> Callable[[TrialExecutor], object]:
        """Return a speculative task for the attempt of `case` that follows one on `previous_release`."""
        return partial(self._run_trial, case, self._select_reuse(case, previous_release))

    def _select_reuse(self, case: CandidateCase, previous_release: RankedRelease | None) -> ProcessReuse:
        # A crash in a shared process must be repeated in a new one, and the first trial is often the only one.
        return "reused" if case.release == previous_release else "warm"

    def _run_trial(
        self, case: CandidateCase, reuse: ProcessReuse, executor: TrialExecutor
    ) -> Trial | CouldNotRunError:
        submission = case.executed
        limits = executor.resolve_limits(submission)
        timeout = limits.timeout
        if not case.source.is_original:
            timeout = min(timeout, max(1.0, self._budget.total_seconds * _MAX_TRIAL_BUDGET_FRACTION))
        try:
            trial = executor.run_trial(
                submission, reuse, replace(limits, timeout=timeout), use_data_limit=_needs_data_limit(case)
            )
        except CouldNotRunError as error:
            return error
        except InvalidInputError as error:
            problem = error.problems[0]
            if problem.field == "script":
                return InvalidScriptError(f"{problem.message}.")
            return CouldNotRunError(f"{error}.")
        # Reruns and triage take their limits from the trial.
        return trial if trial.timed_out else replace(trial, limits=limits)


def _needs_data_limit(case: CandidateCase) -> bool:
    """Return whether the case was scaled to make an allocation fail, which a cgroup's limit alone never does."""
    reported, fields = case.resolved_case.reported, case.executed.case
    return (
        reported is not None
        and reported.kind == "host_oom"
        and (fields.os, fields.device) == ("linux", "cpu")
        and any(stub.kind == "scale" for stub in case.stubs)
    )
