"""Runs samples: trials of the unchanged case, which measure whether and how often it crashes."""

from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from operator import methodcaller

from crashlab.cases.resolution import ResolvedCase
from crashlab.domain.case import Case
from crashlab.domain.signature import OUT_OF_HOST_MEMORY, Signature
from crashlab.domain.submission import Submission
from crashlab_worker.reproduction.crash_rates import count_trials_for_rate
from crashlab_worker.runtimes.limits import TrialLimits
from crashlab_worker.trials.executor import ProcessReuse, TrialExecutor
from crashlab_worker.trials.outcomes import NotRun
from crashlab_worker.trials.trial import Trial
lazy from crashlab_worker.trials.speculation.scope import SpeculationScope

# The maximum number of cold trials that are added to confirm the outcome of warm trials.
MAX_EXTRA_COLD_TRIAL_COUNT = 4


@dataclass(frozen=True)
class Samples:
    """Trials of the same case, in order."""

    trials: tuple[Trial, ...]
    # The title of an exception that a warm trial raised and its cold repeat did not.
    warm_only_error: str | None = None

    @property
    def deciding_trial(self) -> Trial:
        """The last trial. If that skipped its work, the last cold trial that passed takes precedence."""
        last_trial = self.trials[-1]
        if not last_trial.has_skipped_work:
            return last_trial
        return next(
            (trial for trial in reversed(self.trials) if trial.passed and not trial.is_warm), last_trial
        )

    @property
    def has_failure(self) -> bool:
        """Whether the last trial neither passed nor skipped its work, which ends the sampling."""
        return not (self.trials[-1].passed or self.trials[-1].has_skipped_work)

    def __add__(self, later_samples: Samples) -> Samples:
        return Samples(
            self.trials + later_samples.trials, later_samples.warm_only_error or self.warm_only_error
        )


def run_first_trial(resolved_case: ResolvedCase, executor: TrialExecutor) -> Trial:
    """Run the trial that `sample_case` would start with, and that it accepts as `first_trial`."""
    submission = resolved_case.submission
    executor.progress.report(f"Trial 1 of {_count_trials(resolved_case, submission.case)}")
    return executor.run_trial(submission, _select_reuse(resolved_case, submission.case, 1))


def sample_case(
    resolved_case: ResolvedCase,
    submission: Submission,
    executor: TrialExecutor,
    first_trial: Trial | None = None,
) -> Samples:
    """Run `submission` until a trial fails, or as often as its `trials` or the reported crash rate requires.

    `first_trial` is a trial of it that has already run. Raises `CouldNotRunError` or `RunCancelledError`.
    """
    case, limits = submission.case, executor.resolve_limits(submission)
    trial_count, samples = _count_trials(resolved_case, case), Samples(())
    with ExitStack() as exit_stack:
        for number in range(1, trial_count + 1):
            reuse = "cold" if samples.warm_only_error else _select_reuse(resolved_case, case, number)
            # Most cases crash in the first sample, which other trials would only slow down.
            if number == 2 < trial_count:
                reuses = [_select_reuse(resolved_case, case, later) for later in range(2, trial_count + 1)]
                _start_samples(
                    exit_stack.enter_context(executor.open_speculation()), submission, limits, reuses
                )
            if (
                number == 1
                and first_trial
                and not (reuse == "cold" and first_trial.is_warm and first_trial.passed)
            ):
                samples += _confirm_failure(first_trial, submission, executor, limits)
            else:
                executor.progress.report(f"Trial {number} of {trial_count}")
                samples += run_sample(submission, executor, limits, reuse)
            elapsed_seconds = sum(trial.execution.seconds for trial in samples.trials)
            if samples.has_failure or (
                number >= case.trials and elapsed_seconds > executor.max_trial_seconds
            ):
                break
    return _confirm_warm_passes(samples, submission, executor)


def _start_samples(
    scope: SpeculationScope[TrialExecutor],
    submission: Submission,
    limits: TrialLimits,
    reuses: Sequence[ProcessReuse],
) -> None:
    """Run one sample ahead for each of `reuses` except the first, which the caller is about to run."""
    for index, reuse in enumerate(reuses[1:], 1):
        scope.start_task(methodcaller("run_trial", submission, reuse, limits), reuses[:index].count(reuse))


def run_sample(
    submission: Submission, executor: TrialExecutor, limits: TrialLimits, reuse: ProcessReuse
) -> Samples:
    """Run one trial. A failure that the warm runner may have caused is replaced by cold trials."""
    return _confirm_failure(executor.run_trial(submission, reuse, limits), submission, executor, limits)


def _get_crash_rate(resolved_case: ResolvedCase, case: Case) -> float | None:
    return None if "trials" in case.model_fields_set else resolved_case.crash_rate


def _count_trials(resolved_case: ResolvedCase, case: Case) -> int:
    crash_rate = _get_crash_rate(resolved_case, case)
    return max(case.trials, count_trials_for_rate(crash_rate)) if crash_rate else case.trials


def _select_reuse(resolved_case: ResolvedCase, case: Case, number: int) -> ProcessReuse:
    """Return how to start the sample with the 1-based `number`."""
    trial_count, reported = _count_trials(resolved_case, case), resolved_case.reported
    # A pass could close a real bug, and only a new process loads and shuts down as the reporter's did.
    needs_cold_pass = reported is not None or trial_count > 1
    # Forks of one process share its address layout, so they cannot measure a crash rate.
    if _get_crash_rate(resolved_case, case) or (needs_cold_pass and number == trial_count):
        return "cold"
    # A warm trial that runs out of memory is repeated cold, so starting a runner would be wasted.
    return "ready" if number == 1 and _may_run_out_of_memory(case, reported) else "warm"


def _confirm_failure(
    first_trial: Trial, submission: Submission, executor: TrialExecutor, limits: TrialLimits
) -> Samples:
    """Return `first_trial`, or cold trials in its place if the warm runner may have caused its failure."""
    if not (first_trial.is_warm and _may_be_caused_by_warm_runner(first_trial)):
        return Samples((first_trial,))
    cold_trials = [executor.run_trial(submission, "cold", limits)]
    signature = first_trial.signature
    if not (cold_trials[0].passed and signature and signature.kind == "exception"):
        return Samples(tuple(cold_trials))
    # One cold pass does not show that the warm runner caused the exception, which may be intermittent.
    executor.progress.report("The case raised an error only in a warm process, so more cold trials follow")
    while cold_trials[-1].passed and len(cold_trials) <= MAX_EXTRA_COLD_TRIAL_COUNT:
        cold_trials.append(executor.run_trial(submission, "cold", limits))
    return Samples(tuple(cold_trials), warm_only_error=signature.title)


def _confirm_warm_passes(samples: Samples, submission: Submission, executor: TrialExecutor) -> Samples:
    """Repeat a final cold trial that skipped its work, if every pass so far was warm."""
    if not any(trial.passed for trial in samples.trials):
        return samples
    for _ in range(MAX_EXTRA_COLD_TRIAL_COUNT):
        if not samples.deciding_trial.has_skipped_work:
            break
        executor.progress.report("Running again in a new process, as the last trial skipped its work")
        samples += run_sample(submission, executor, samples.deciding_trial.limits, "cold")
    return samples


def _may_run_out_of_memory(case: Case, reported: Signature | None) -> bool:
    return bool(case.limits.memory or (reported and reported.kind in OUT_OF_HOST_MEMORY))


def _may_be_caused_by_warm_runner(trial: Trial) -> bool:
    """Return whether the runner's preloaded modules may have caused the failure of `trial`.

    They count against the memory limit, and are visible to a forked script.
    """
    inherits_imports = trial.launch_spec.forks and trial.submission.case.script is not None
    if signature := trial.signature:
        return signature.kind in OUT_OF_HOST_MEMORY or (inherits_imports and signature.kind == "exception")
    return (
        isinstance(trial.outcome, NotRun)
        and (trial.phase == "start" or inherits_imports)
        and not trial.runner_report.rejection
    )
