"""Reruns with RLIMIT_DATA at the memory limit: an OOM kill is silent, but a failed allocation names its op."""

from collections.abc import Iterator

from crashlab.domain.signature import FAILED_ALLOCATIONS
from crashlab_worker.reproduction.reruns.policy import RerunContext, RerunPolicy
from crashlab_worker.reproduction.state import Reproduction
from crashlab_worker.trials.trial import Trial


def _needs_data_limit(reproduction: Reproduction, _: RerunContext) -> bool:
    trial, reported = reproduction.deciding_trial, reproduction.reported
    has_missed_reported_oom = trial.passed and reported is not None and reported.kind == "host_oom"
    return (_is_oom_killed(trial) or has_missed_reported_oom) and trial.launch_spec.allows_data_limit


def _rerun_with_data_limit(reproduction: Reproduction, context: RerunContext) -> Iterator[Reproduction]:
    """Rerun with RLIMIT_DATA, and yield the updated reproduction.

    Only the expected failure is accepted, because RLIMIT_DATA also counts address space that is never accessed.
    """
    trial = reproduction.deciding_trial
    context.executor.progress.report(
        "Running again with allocations limited, to identify the failing allocation"
    )
    rerun = context.executor.run_trial(trial.submission, "cold", trial.limits, use_data_limit=True)
    reproduction = reproduction.with_rerun(rerun, "with allocations limited")
    has_failed_allocation = (
        rerun.signature and rerun.signature.kind in FAILED_ALLOCATIONS and rerun.phase != "start"
    )
    is_accepted = reproduction.matches_report(rerun) or (_is_oom_killed(trial) and has_failed_allocation)
    yield reproduction.with_deciding_trial(rerun) if is_accepted else reproduction


def _is_oom_killed(trial: Trial) -> bool:
    return trial.signature is not None and trial.signature.kind == "oom_killed"


POLICY = RerunPolicy(
    subject="a rerun with allocations limited",
    applies=_needs_data_limit,
    run=_rerun_with_data_limit,
    needs_original_trial=True,
)
