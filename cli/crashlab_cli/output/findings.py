"""Formats triage findings as terminal rows."""

from collections.abc import Iterator

from crashlab.domain.findings import Findings, ReleaseOutcome
from crashlab.rendering import captions
from crashlab.rendering import findings as finding_text
from crashlab_cli.output.signatures import truncate_frames
from crashlab_cli.output.terminal import Row

_OUTCOME_LABELS: dict[ReleaseOutcome, str] = {
    "crashed": "crashes",
    "passed": "PASSES",
    "rejected": "REJECTS",
    "different_crash": "other crash",
    "timed_out": "times out",
    "could_not_run": "cannot run",
}
_OUTCOME_WIDTH = max(map(len, _OUTCOME_LABELS.values())) + 2


def build_finding_rows(findings: Findings, is_stopped: bool) -> Iterator[Row]:
    if error := findings.memory_error:
        heading = f"{captions.format_memory_error_type(error)}, found by {error.tool}"
        yield "Memory error", [heading, finding_text.describe_memory_error(error)]
        yield "Accessed at", truncate_frames(error.frames)
        yield "Allocated at", truncate_frames(error.allocated_at)
        yield "Freed at", truncate_frames(error.freed_at)
    elif findings.memory_checked:
        yield "Memory error", ["none found by the memory checker"]
    yield "Rate", [finding_text.describe_rate(findings.rate)]
    yield "Leak", [finding_text.describe_leak(findings.leak)]
    yield (
        "Memory",
        [finding_text.describe_memory(findings.memory), findings.memory.note if findings.memory else None],
    )
    yield "Trigger", [findings.trigger]
    yield (
        "Switches",
        [
            _format_variant(variant.outcome, f"with {variant.change}", variant.note)
            for variant in findings.switches or []
        ],
    )
    yield (
        "Releases",
        [_format_variant(variant.outcome, variant.name, variant.note) for variant in findings.releases or []],
    )
    yield "Not tried", [", ".join(findings.untried_releases or ())]
    yield "Fixed in", [findings.fixed_in]
    yield "Rejected in", [findings.rejected_since]
    yield "Regressed in", [findings.introduced_in]
    yield (
        "Reduced",
        [
            finding_text.describe_reduction(findings.reduced),
            findings.reduced.note if findings.reduced else None,
        ],
    )
    yield "Skipped", [f"{step}: {reason}" for step, reason in (findings.skipped or {}).items()]
    if findings.unfinished:
        reason = "the run was cancelled" if is_stopped else "increase --budget to continue"
        yield "Unfinished", [f"{', '.join(findings.unfinished)}: {reason}"]
    if findings.trials:
        yield "Triage cost", [f"{findings.trials} more trials, in {findings.seconds:g} s"]


def _format_variant(outcome: ReleaseOutcome, description: str, note: str | None) -> str:
    return f"{_OUTCOME_LABELS[outcome]:<{_OUTCOME_WIDTH}}{description}" + (f": {note}" if note else "")
