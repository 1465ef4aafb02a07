"""Concludes the verdict and the summary of a case that crashed, with or without a memory checker."""

from dataclasses import replace

from crashlab import signatures
from crashlab.cases.resolution import ResolvedCase
from crashlab.domain.signature import OUT_OF_HOST_MEMORY, Signature
from crashlab.primitives.units import format_size
from crashlab_worker.diagnostics.memory_checkers.checked_trial import CheckedTrial
from crashlab_worker.diagnostics.memory_checkers.selection import is_memory_fault
from crashlab_worker.reproduction.heap_corruption import (
    build_cause_signature,
    find_corruption_cause,
    is_reported_crash,
)
from crashlab_worker.reproduction.matching import MATCHES, MatchOutcome
from crashlab_worker.reproduction.results.conclusion import Conclusion
from crashlab_worker.reproduction.results.crash_assessment import assess_crash
from crashlab_worker.reproduction.results.environment import format_release
from crashlab_worker.reproduction.state import Reproduction
from crashlab_worker.trials.trial import Trial


def conclude_crash(reproduction: Reproduction) -> Conclusion:
    """Return the conclusion for a deciding trial that crashed."""
    resolved_case, trial = reproduction.resolved_case, reproduction.deciding_trial
    assessment, release = assess_crash(reproduction), format_release(trial)
    if assessment.smaller_gpu:
        summary = f"Could not run on {release}. It ran out of GPU memory, but {assessment.smaller_gpu}."
        conclusion = Conclusion("could_not_run", summary)
    elif cause := assessment.uncertain_cause:
        summary = f"Inconclusive on {release}. It failed: {_describe_crash(assessment.observed)}. {cause.explanation}"
        conclusion = Conclusion("needs_info", summary, missing=cause.questions)
    else:
        match, corruption_cause = assessment.match, find_corruption_cause(reproduction)
        if corruption_cause and match not in MATCHES and is_reported_crash(reproduction, corruption_cause):
            match = "equivalent"
        conclusion = _conclude_match(reproduction, assessment.observed, match)
        is_release_uncertain = resolved_case.is_version_inferred and conclusion.verdict != "reproduced"
        sentences = (
            conclusion.summary,
            "The report gives no version, so the release was inferred." if is_release_uncertain else None,
            _describe_exceeded_limit(resolved_case, trial),
        )
        conclusion = replace(conclusion, summary=" ".join(filter(None, sentences)), evidence=trial.evidence)
        if corruption_cause:
            conclusion = _replace_symptom(conclusion, corruption_cause)
    if assessment.is_at_other_statement and conclusion.verdict != "reproduced":
        difference = "the report's stack ends at another statement of the script"
        return replace(conclusion, differences=(*conclusion.differences, difference))
    return conclusion


def _replace_symptom(conclusion: Conclusion, cause: CheckedTrial) -> Conclusion:
    """Identify a heap corruption by its `cause`, since the symptom varies between runs."""
    assert conclusion.signature
    return replace(
        conclusion,
        signature=build_cause_signature(cause, conclusion.signature),
        evidence=cause.trial.evidence,
        symptom=conclusion.signature,
        differences=("the signature required a memory checker: without one, the process crashes later",),
    )


def conclude_memory_error(reproduction: Reproduction, checked_trial: Trial) -> Conclusion:
    """Return the conclusion for a case that passes, and makes an invalid access in `checked_trial`.

    An invalid access can crash anywhere, so it contradicts no reported memory fault or exception.
    """
    observed, reported = checked_trial.signature, reproduction.reported
    assert observed
    match: MatchOutcome | None = None
    if signatures.matches_report(reported, observed):
        match = "equivalent"
    elif reported:
        match = "too_little" if is_memory_fault(reported) or reported.kind == "exception" else "different"
    conclusion = _conclude_match(reproduction, observed, match)
    return replace(
        conclusion,
        summary=f"{conclusion.summary} It crashes only under the memory checker.",
        evidence=checked_trial.evidence,
        differences=("it required a memory checker: without one, the process did not crash",),
    )


def _conclude_match(
    reproduction: Reproduction, observed: Signature, match: MatchOutcome | None
) -> Conclusion:
    """Return the crash verdict that `match` implies."""
    release, crash = format_release(reproduction.deciding_trial), _describe_crash(observed)
    reported = reproduction.enriched_reported or reproduction.reported
    if reported is None:
        return Conclusion("crashed", f"Crashed on {release}: {crash}.", signature=observed)
    if match == "different":
        summary = (
            f"Crashed on {release}, but not as reported: {crash}. Reported: {reported.title.rstrip('.')}."
        )
        return Conclusion("different_crash", summary, signature=observed)
    summary = f"Reproduced on {release}: {crash}."
    if match == "status":
        basis = _describe_status_basis(reproduction)
        return Conclusion(
            "reproduced", f"{summary} {basis}. The report has no more detail.", "status", observed
        )
    if match == "exact" and _is_on_reported_os(reproduction):
        return Conclusion("reproduced", summary, "exact", observed)
    if match in ("exact", "equivalent"):
        difference = "on another operating system" if match == "exact" else "with another symptom"
        return Conclusion(
            "reproduced", f"{summary} It is the reported location, {difference}.", "equivalent", observed
        )
    summary = f"Crashed on {release}: {crash}. The report has too little detail to compare."
    return Conclusion("crashed", summary, signature=observed)


def _describe_status_basis(reproduction: Reproduction) -> str:
    if reproduction.resolved_case.provenance == "reporter":
        return "The reporter's own code ends with the reported status"
    if reproduction.submission.case.op:
        return "The reported op fails with two sets of invented values"
    if reproduction.resolved_case.has_varied_values:
        return "The reported code fails that way, and a second trial with other values does too"
    return "The reported code fails that way in two trials"


def _is_on_reported_os(reproduction: Reproduction) -> bool:
    """Return whether the deciding trial ran on the report's operating system, and on any that the case requested."""
    resolved_case, trial_os = reproduction.resolved_case, reproduction.deciding_trial.launch_spec.os
    requested_os = resolved_case.submission.case.os
    reported_os = resolved_case.report.os if resolved_case.report else None
    return (reported_os or requested_os) == trial_os and requested_os in ("linux", trial_os)


def _describe_crash(signature: Signature) -> str:
    allocation = f", asking for {format_size(signature.requested_bytes)}" if signature.requested_bytes else ""
    return signature.title.rstrip(".") + allocation


def _describe_exceeded_limit(resolved_case: ResolvedCase, trial: Trial) -> str | None:
    """Return a sentence with the memory limit and whether it is the default, since any large model exceeds a
    small one.
    """
    kind, case_limits = (
        trial.signature.kind if trial.signature else None,
        resolved_case.submission.case.limits,
    )
    if kind == "device_oom" and trial.gpu:
        return f"The GPU had {format_size(trial.gpu.free_memory)} available."
    if kind == "heap_oom":
        label, size, is_default = "Java heap", trial.limits.java_heap, case_limits.heap is None
    elif kind in OUT_OF_HOST_MEMORY:
        label, size, is_default = "memory limit", trial.limits.memory, case_limits.memory is None
    else:
        return None
    return f"The {label} was {format_size(size)}" + (", which is crashlab's default." if is_default else ".")
