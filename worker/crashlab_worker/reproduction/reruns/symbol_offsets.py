"""Resolves the `library+offset` of the report and of the crash to functions. It runs a lookup, not a trial."""

from collections.abc import Iterator
from dataclasses import replace

from crashlab_worker.reproduction.reruns.policy import RerunContext, RerunPolicy
from crashlab_worker.reproduction.state import Reproduction
lazy from crashlab_worker.diagnostics.symbols.resolution import resolve_offsets


def _has_offset_to_resolve(reproduction: Reproduction, _: RerunContext) -> bool:
    return bool(reproduction.observed and reproduction.reported and reproduction.reported.module)


def _resolve_functions(reproduction: Reproduction, context: RerunContext) -> Iterator[Reproduction]:
    assert reproduction.observed
    trials = (record.trial for record in reversed(reproduction.trials))
    native_stack_trial = next((trial for trial in trials if trial.runner_report.has_native_stack), None)
    reported, observed = resolve_offsets(
        reproduction.resolved_case,
        context.executor,
        reproduction.deciding_trial,
        reproduction.observed,
        native_stack_trial,
    )
    yield replace(reproduction, enriched_reported=reported, enriched_signature=observed)


POLICY = RerunPolicy(
    subject="a lookup of the report's offset",
    applies=_has_offset_to_resolve,
    run=_resolve_functions,
    is_required=False,
)
