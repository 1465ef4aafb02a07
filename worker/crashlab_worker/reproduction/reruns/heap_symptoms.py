"""Reruns heap corruption, whose symptom varies between runs, until it shows the reported symptom."""

from collections.abc import Iterator

from crashlab import signatures
from crashlab_worker.reproduction.reruns.policy import RerunContext, RerunPolicy
from crashlab_worker.reproduction.state import Reproduction


def _has_other_heap_symptom(reproduction: Reproduction, _: RerunContext) -> bool:
    reported, observed = reproduction.reported, reproduction.deciding_trial.signature
    if not (reported and observed) or signatures.matches_report(reported, observed):
        return False
    return "heap_corruption" in (reported.kind, observed.kind) and signatures.is_same_crash(
        reported, observed
    )


def _rerun_for_reported_symptom(reproduction: Reproduction, context: RerunContext) -> Iterator[Reproduction]:
    trial = reproduction.deciding_trial
    for _ in range(trial.submission.case.trials - 1):
        context.executor.progress.report("Running again, as heap corruption has several symptoms")
        rerun = context.executor.run_trial(trial.submission, "cold", trial.limits)
        reproduction = reproduction.with_rerun(rerun, "for the reported symptom")
        if reproduction.matches_report(rerun):
            yield reproduction.with_deciding_trial(rerun)
            return
        yield reproduction


POLICY = RerunPolicy(
    subject="a rerun for the reported symptom",
    applies=_has_other_heap_symptom,
    run=_rerun_for_reported_symptom,
    needs_original_trial=True,
)
