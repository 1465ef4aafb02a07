"""Combines a run's verdict and its triage findings into one summary."""

from crashlab.domain.result import Result
from crashlab.rendering.findings import describe_findings, describe_memory_error

MAX_SUMMARY_FINDING_COUNT = 4


def build_triage_summary(result: Result) -> str:
    """Return the main findings of `result`, then its own summary."""
    summary, access = result.summary, describe_memory_error(result.findings.memory_error)
    if access and result.findings.trigger:
        # The first finding repeats this sentence, with the trigger.
        summary = summary.replace(f" {access}", "")
    findings = [
        sentence
        for sentence in describe_findings(result.findings)[:MAX_SUMMARY_FINDING_COUNT]
        if sentence not in summary
    ]
    # If a pass differed from the report, its summary precedes the findings, so that a real bug is not closed
    # because of them.
    is_qualified_pass = result.signature is None and result.differences
    sentences = [summary, *findings] if is_qualified_pass else [*findings, summary]
    return " ".join(filter(None, sentences))
