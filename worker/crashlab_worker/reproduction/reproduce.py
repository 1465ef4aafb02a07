"""The entry points that run a case's trials and return its `Reproduction`."""

from crashlab.cases.resolution import ResolvedCase
from crashlab.primitives.errors import CouldNotRunError
from crashlab_worker.reproduction.early_verdict import report_early_verdict
from crashlab_worker.reproduction.reruns.linux_fallback import start_on_linux
from crashlab_worker.reproduction.reruns.loop import apply_rerun_policies
from crashlab_worker.reproduction.reruns.policy import RerunContext
from crashlab_worker.reproduction.reruns.registry import (
    DECIDING_POLICIES,
    DIAGNOSTIC_POLICIES,
    TRIAL_POLICIES,
)
from crashlab_worker.reproduction.sampling import Samples, run_sample, sample_case
from crashlab_worker.reproduction.state import Reproduction
from crashlab_worker.trials.executor import ProcessReuse, TrialExecutor
from crashlab_worker.trials.trial import Trial


def reproduce_case(
    resolved_case: ResolvedCase,
    executor: TrialExecutor,
    always_check_memory: bool = False,
    first_trial: Trial | None = None,
    reports_verdict: bool = False,
) -> Reproduction:
    """Sample the case, then apply every rerun policy.

    `always_check_memory` runs the memory checker even if the report shows no memory fault. `first_trial` is one
    that has already run. With `reports_verdict`, a final verdict is reported before the diagnostic reruns.
    Raises `CouldNotRunError` or `RunCancelledError` only while there is no verdict.
    """
    submission = resolved_case.submission
    try:
        reproduction = Reproduction.from_samples(
            resolved_case, sample_case(resolved_case, submission, executor, first_trial)
        )
    except CouldNotRunError as error:
        if submission.case.os != "windows":
            raise
        reproduction = start_on_linux(resolved_case, executor, str(error))
    context = RerunContext(executor, always_check_memory)
    reproduction = apply_rerun_policies(DECIDING_POLICIES, reproduction, context)
    if reports_verdict and any(policy.applies(reproduction, context) for policy in DIAGNOSTIC_POLICIES):
        reproduction = report_early_verdict(reproduction, executor, has_diagnostics=False)
    return add_diagnostics(reproduction, executor, always_check_memory)


def run_next_sample(reproduction: Reproduction, executor: TrialExecutor) -> Samples:
    """Run one more sample of a case that passed."""
    reuse: ProcessReuse = "cold" if reproduction.warm_only_error else "warm"
    return run_sample(reproduction.submission, executor, reproduction.deciding_trial.limits, reuse)


def run_additional_trial(reproduction: Reproduction, executor: TrialExecutor) -> tuple[Reproduction, Trial]:
    """Run one more sample of a case that passed, and return the updated reproduction and that sample.

    A crash becomes the deciding trial and gets its reruns. Raises as `reproduce_case` does.
    """
    samples = run_next_sample(reproduction, executor)
    reproduction, trial = reproduction.with_samples(samples), samples.trials[-1]
    if trial.signature:
        reproduction = apply_rerun_policies(
            TRIAL_POLICIES, reproduction.with_deciding_trial(trial), RerunContext(executor)
        )
    return reproduction, trial


def add_diagnostics(
    reproduction: Reproduction, executor: TrialExecutor, always_check_memory: bool
) -> Reproduction:
    """Apply the diagnostic policies to the deciding trial."""
    return apply_rerun_policies(
        DIAGNOSTIC_POLICIES, reproduction, RerunContext(executor, always_check_memory)
    )
