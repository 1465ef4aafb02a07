"""Reruns an op that matches the report only by name with other random inputs (rule 6 of docs/verdicts.md)."""

from collections.abc import Iterator
from dataclasses import replace

from crashlab import signatures
from crashlab_worker.reproduction.matching import has_reported_cause
from crashlab_worker.reproduction.reruns.policy import RerunContext, RerunPolicy
from crashlab_worker.reproduction.state import Reproduction


def _matches_only_by_op_name(reproduction: Reproduction, _: RerunContext) -> bool:
    reported, observed = reproduction.reported, reproduction.deciding_trial.signature
    is_invented_op = reproduction.resolved_case.provenance == "invented" and reproduction.submission.case.op
    if not (is_invented_op and reported and observed):
        return False
    return signatures.matches_report(reported, observed) and not has_reported_cause(reported, observed)


def _rerun_with_other_seed(reproduction: Reproduction, context: RerunContext) -> Iterator[Reproduction]:
    trial = reproduction.deciding_trial
    context.executor.progress.report("Running again with other random inputs")
    submission = trial.submission.with_fields(seed=trial.submission.case.seed ^ 1)
    rerun = context.executor.run_trial(submission, "ready", trial.limits)
    is_crash_repeated = bool(
        trial.signature and rerun.signature and signatures.is_same_crash(trial.signature, rerun.signature)
    )
    resolved_case = replace(reproduction.resolved_case, persists_with_other_values=is_crash_repeated)
    yield replace(reproduction.with_rerun(rerun, "with other random inputs"), resolved_case=resolved_case)


POLICY = RerunPolicy(
    subject="a rerun with other random inputs",
    applies=_matches_only_by_op_name,
    run=_rerun_with_other_seed,
    needs_original_trial=True,
)
