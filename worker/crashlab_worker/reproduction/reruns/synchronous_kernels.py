"""Reruns a GPU fault with synchronous kernel launches. Otherwise the fault surfaces at some later call."""

from collections.abc import Iterator

from crashlab_worker.reproduction.reruns.policy import RerunContext, RerunPolicy
from crashlab_worker.reproduction.state import Reproduction
from crashlab_worker.trials.trial import Trial


def _is_device_fault(trial: Trial) -> bool:
    return trial.signature is not None and trial.signature.kind == "device_fault"


def _rerun_synchronously(reproduction: Reproduction, context: RerunContext) -> Iterator[Reproduction]:
    trial = reproduction.deciding_trial
    context.executor.progress.report(
        "Running again with synchronous kernels, to identify the faulting kernel"
    )
    submission = trial.submission.with_fields(env={"CUDA_LAUNCH_BLOCKING": "1"})
    rerun = context.executor.run_trial(submission, "cold", trial.limits)
    reproduction = reproduction.with_rerun(rerun, "with synchronous kernels")
    # The report shows where the fault surfaced asynchronously, so the rerun may not match it.
    is_match_invalidated = reproduction.matches_report(trial) and not reproduction.matches_report(rerun)
    yield (
        reproduction.with_deciding_trial(rerun)
        if _is_device_fault(rerun) and not is_match_invalidated
        else reproduction
    )


POLICY = RerunPolicy(
    subject="a rerun with synchronous kernels",
    applies=lambda reproduction, _: _is_device_fault(reproduction.deciding_trial),
    run=_rerun_synchronously,
    needs_original_trial=True,
)
