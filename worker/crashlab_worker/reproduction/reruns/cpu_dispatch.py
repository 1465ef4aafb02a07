"""Reruns with the kernels that the framework selects on other processors, since the reporter's may differ."""

from collections.abc import Iterator

from crashlab import signatures
from crashlab.domain.signature import OUT_OF_HOST_MEMORY
from crashlab_worker.frameworks.registry import get_adapter
from crashlab_worker.reproduction.reruns.policy import RerunContext, RerunPolicy
from crashlab_worker.reproduction.state import Reproduction


def _needs_other_kernels(reproduction: Reproduction, _: RerunContext) -> bool:
    """Return whether the trial passed or failed unlike the report, for a reason other than a limit."""
    trial, reported = reproduction.deciding_trial, reproduction.reported
    if reported is None or trial.timed_out:
        return False
    if trial.signature is None:
        return trial.passed or (trial.phase == "run" and not trial.execution.stop_reason)
    is_different = signatures.compare_signatures(reported, trial.signature).match == "different"
    return is_different and trial.signature.kind not in OUT_OF_HOST_MEMORY


def _rerun_with_other_kernels(reproduction: Reproduction, context: RerunContext) -> Iterator[Reproduction]:
    submission, limits = reproduction.submission, reproduction.deciding_trial.limits
    for switch in get_adapter(submission.case).list_cpu_dispatch_switches(submission):
        context.executor.progress.report(f"Running again with {switch.change}, as on another processor")
        rerun = context.executor.run_trial(submission.with_fields(**switch.fields), "cold", limits)
        reproduction = reproduction.with_rerun(rerun, f"with {switch.change}")
        if reproduction.matches_report(rerun):
            difference = f"it required {switch.change}, which is the default on other processors"
            yield reproduction.with_deciding_trial(rerun.with_difference(difference))
            return
        yield reproduction


POLICY = RerunPolicy(
    subject="another processor's kernels",
    applies=_needs_other_kernels,
    run=_rerun_with_other_kernels,
    needs_original_trial=True,
)
