"""Reruns a report from Windows under Wine, unless the Linux build, which is faster, has reproduced it."""

from collections.abc import Iterator
from dataclasses import replace

from crashlab.primitives.errors import CouldNotRunError
from crashlab_worker.reproduction.reruns.loop import apply_rerun_policies
from crashlab_worker.reproduction.reruns.policy import RerunContext, RerunPolicy
from crashlab_worker.reproduction.sampling import sample_case
from crashlab_worker.reproduction.state import Reproduction
from crashlab_worker.trials.trial import Trial


def _needs_windows_build(reproduction: Reproduction, _: RerunContext) -> bool:
    resolved_case, trial = reproduction.resolved_case, reproduction.deciding_trial
    case, report = resolved_case.submission.case, resolved_case.report
    # Wine does not support CUDA.
    is_windows_cpu_report = report is not None and report.os == "windows" and report.device != "cuda"
    if not is_windows_cpu_report or "os" in case.to_dict():
        return False
    if trial.signature:
        return reproduction.reported is not None and not reproduction.matches_report(trial)
    return not trial.timed_out and not trial.runner_report.rejection


def _rerun_on_windows(linux_reproduction: Reproduction, context: RerunContext) -> Iterator[Reproduction]:
    """Sample the Windows build, and yield the updated reproduction.

    Its trial becomes the deciding trial if it matches the report, or if it ran to an outcome and Linux did not
    crash.
    """
    linux_trial = linux_reproduction.deciding_trial
    samples = sample_case(
        linux_reproduction.resolved_case,
        linux_reproduction.submission.with_fields(os="windows"),
        context.executor,
    )
    linux_reproduction = linux_reproduction.with_samples(samples)
    yield linux_reproduction
    windows_reproduction = apply_rerun_policies(
        context.earlier_policies,
        linux_reproduction.with_deciding_trial(samples.deciding_trial),
        context,
    )
    windows_trial = windows_reproduction.deciding_trial
    linux_reproduction = replace(
        linux_reproduction, trials=windows_reproduction.trials, is_cancelled=windows_reproduction.is_cancelled
    )
    yield linux_reproduction
    if windows_trial.is_wine_fault:
        raise CouldNotRunError(windows_trial.reason)
    has_outcome = windows_trial.passed or windows_trial.signature is not None
    if windows_reproduction.matches_report(windows_trial) or (has_outcome and linux_trial.signature is None):
        yield windows_reproduction.with_difference(f"the Linux build {_describe_outcome(linux_trial)}")
    else:
        yield linux_reproduction.with_difference(
            f"under Wine, the Windows build {_describe_outcome(windows_trial)}"
        )


def _describe_outcome(trial: Trial) -> str:
    if trial.signature:
        return f"crashed with {trial.signature.title.rstrip('.')}"
    return trial.outcome_name.replace("_", " ")


# A Linux pass remains valid if Wine is unavailable, and the result then reports the missing rerun.
POLICY = RerunPolicy(
    subject="the Windows build", applies=_needs_windows_build, run=_rerun_on_windows, is_required=False
)
