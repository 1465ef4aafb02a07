"""Runs a case with `os: windows` on Linux, if Wine is unavailable or faults."""

from collections.abc import Iterator

from crashlab.cases.resolution import ResolvedCase
from crashlab_worker.reproduction.reruns import windows_build
from crashlab_worker.reproduction.reruns.loop import apply_rerun_policies
from crashlab_worker.reproduction.reruns.policy import RerunContext, RerunPolicy
from crashlab_worker.reproduction.sampling import Samples, sample_case
from crashlab_worker.reproduction.state import Reproduction, RerunFailure
from crashlab_worker.trials.executor import TrialExecutor


def start_on_linux(resolved_case: ResolvedCase, executor: TrialExecutor, reason: str) -> Reproduction:
    """Return the Linux samples of a case whose Windows build could not be started, for `reason`."""
    reproduction = Reproduction.from_samples(resolved_case, _sample_on_linux(resolved_case, executor, reason))
    return reproduction.with_rerun_failure(RerunFailure(windows_build.POLICY.subject, reason))


def _has_wine_faulted(reproduction: Reproduction, _: RerunContext) -> bool:
    return (
        reproduction.resolved_case.submission.case.os == "windows"
        and reproduction.deciding_trial.is_wine_fault
    )


def _rerun_on_linux(reproduction: Reproduction, context: RerunContext) -> Iterator[Reproduction]:
    reason = reproduction.deciding_trial.reason
    samples = _sample_on_linux(reproduction.resolved_case, context.executor, reason)
    reproduction = reproduction.with_samples(samples).with_deciding_trial(samples.deciding_trial)
    reproduction = reproduction.with_rerun_failure(RerunFailure(windows_build.POLICY.subject, reason))
    yield reproduction
    yield apply_rerun_policies(context.earlier_policies, reproduction, context)


def _sample_on_linux(resolved_case: ResolvedCase, executor: TrialExecutor, reason: str) -> Samples:
    executor.progress.report(f"{reason} Trying the Linux build")
    return sample_case(resolved_case, resolved_case.submission.with_fields(os="linux"), executor)


POLICY = RerunPolicy(subject="the Linux build", applies=_has_wine_faulted, run=_rerun_on_linux)
