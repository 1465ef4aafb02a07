"""The `rate` step: measures how often the case crashes, with a fresh process for each trial."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

from crashlab.domain.findings import Findings, Rate
from crashlab.primitives.errors import RunCancelledError
from crashlab_worker.reproduction.reproduce import run_additional_trial, run_next_sample
from crashlab_worker.triage.context import StepResult, TriageContext
from crashlab_worker.triage.oracle import DETERMINISTIC_TRIAL_COUNT

RARE_CRASH_TRIAL_COUNT = 10


def run_rate_step(context: TriageContext) -> Iterator[StepResult]:
    if context.deciding_trial.passed:
        with context.executor.open_speculation() as scope:
            scope.start_repeats(
                partial(run_next_sample, context.reproduction),
                RARE_CRASH_TRIAL_COUNT - context.reproduction.sample_pass_count,
            )
            for result in _search_rare_crash(context):
                context = context.with_result(result)
                yield result
        if context.deciding_trial.signature is None:
            return
    oracle = context.require_crash_oracle()
    context.runner.report_progress("Measuring the crash rate")
    try:
        _sample_rate(context)
    finally:
        # An interrupted step keeps the trials that it completed.
        yield StepResult(Findings(rate=oracle.rate))
    context.runner.report_progress(
        f"The case crashed in {oracle.rate.crashed} of {oracle.rate.trials} trials"
    )


def _sample_rate(context: TriageContext) -> None:
    """Do what `CrashOracle.sample_rate` does, in parallel."""
    oracle = context.require_crash_oracle()
    while sample_count := oracle.count_missing_samples(DETERMINISTIC_TRIAL_COUNT):
        with context.executor.open_speculation() as scope:
            scope.start_repeats(context.create_task(_add_sample), sample_count)
            for _ in range(sample_count):
                if oracle.count_missing_samples(DETERMINISTIC_TRIAL_COUNT) and not oracle.add_sample():
                    return


def _add_sample(context: TriageContext) -> None:
    context.require_crash_oracle().add_sample()


def _search_rare_crash(context: TriageContext) -> Iterator[StepResult]:
    """Repeat a passing case up to RARE_CRASH_TRIAL_COUNT trials.

    A crash here changes the verdict, so each trial is added to the reproduction.
    """
    reproduction, skipped_work_count = context.reproduction, 0
    context.runner.report_progress("Running more trials, in case the crash is rare")
    while reproduction.deciding_trial.passed:
        yield StepResult(Findings(rate=Rate(crashed=0, trials=reproduction.sample_pass_count)))
        if reproduction.sample_pass_count + skipped_work_count >= RARE_CRASH_TRIAL_COUNT:
            return
        context.budget.check_deadline()
        reproduction, trial = run_additional_trial(reproduction, context.executor)
        yield StepResult(reproduction=replace(reproduction, is_cancelled=False))
        if reproduction.is_cancelled:
            # The budget's hard deadline also cancels trials. The pipeline distinguishes that from a cancelled run.
            raise RunCancelledError
        if trial.has_skipped_work:
            skipped_work_count += 1
        elif not trial.passed and trial.signature is None:
            return
