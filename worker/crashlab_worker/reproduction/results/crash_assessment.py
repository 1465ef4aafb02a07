"""Compares a crash with the report, and determines whether inferred or invented values may have caused it."""

from dataclasses import dataclass, replace

from crashlab import signatures
from crashlab.cases.resolution import ResolvedCase
from crashlab.domain.signature import FAILED_ALLOCATIONS, OUT_OF_HOST_MEMORY, Signature
from crashlab_worker.reproduction.hardware import describe_smaller_gpu
from crashlab_worker.reproduction.matching import (
    MATCHES,
    MatchOutcome,
    assess_match,
    depends_on_invented_values,
    is_at_other_statement,
)
from crashlab_worker.reproduction.results.questions import (
    VALUES_QUESTION,
    list_package_questions,
    list_version_questions,
)
from crashlab_worker.reproduction.state import Reproduction

_ORDINARY_ERROR_KINDS = ("exception", "native_op_error", "load_error")


@dataclass(frozen=True)
class UncertainCause:
    """An explanation of how an inferred release or an invented value may have caused a crash, with questions for
    the reporter.
    """

    explanation: str
    questions: tuple[str, ...]


@dataclass(frozen=True)
class CrashAssessment:
    observed: Signature
    # None if there is no reported signature.
    match: MatchOutcome | None
    # Whether a match was withheld because the report's stack ends at another statement.
    is_at_other_statement: bool
    # A clause, if the trial ran out of memory on a smaller GPU than the reporter's.
    smaller_gpu: str | None
    uncertain_cause: UncertainCause | None


def assess_crash(reproduction: Reproduction) -> CrashAssessment:
    """Assess the deciding trial, which must have crashed, by rules 4 to 7 of docs/verdicts.md."""
    resolved_case, trial, observed = (
        reproduction.resolved_case,
        reproduction.deciding_trial,
        reproduction.observed,
    )
    assert observed
    assert trial.signature
    if resolved_case.report and reproduction.enriched_reported:
        report = resolved_case.report.model_copy(update={"signature": reproduction.enriched_reported})
        resolved_case = replace(resolved_case, report=report)
    match, is_match_withheld = None, False
    if resolved_case.reported:
        match = _select_match(resolved_case, trial.signature, observed)
        is_unspecific = match != "different" and not signatures.matches_report(
            resolved_case.reported, observed
        )
        # A pasted script's line numbers may be shifted, so they can withhold a match but not disprove one.
        if is_unspecific and is_at_other_statement(resolved_case, trial):
            match, is_match_withheld = "too_little", True
    smaller_gpu = describe_smaller_gpu(resolved_case, trial.gpu) if observed.kind == "device_oom" else None
    uncertain_cause = _find_uncertain_cause(resolved_case, observed, match)
    return CrashAssessment(observed, match, is_match_withheld, smaller_gpu, uncertain_cause)


def is_crash_inconclusive(reproduction: Reproduction) -> bool:
    """Return whether the deciding trial crashed, and yet the result is not a crash verdict."""
    if reproduction.deciding_trial.signature is None:
        return False
    assessment = assess_crash(reproduction)
    return bool(assessment.smaller_gpu or assessment.uncertain_cause)


def is_ordinary_error(observed: Signature, reported: Signature | None) -> bool:
    """Return whether `observed` is an error that an invalid input or another release routinely causes."""
    is_oom_reported = reported is not None and reported.kind in OUT_OF_HOST_MEMORY
    return observed.kind in _ORDINARY_ERROR_KINDS or (
        observed.kind in FAILED_ALLOCATIONS and not is_oom_reported
    )


def _select_match(
    resolved_case: ResolvedCase, original_signature: Signature, enriched_signature: Signature
) -> MatchOutcome:
    """Return the match outcome for a crash's signatures before and after its diagnostic reruns.

    Native frames can produce a match or contradict a status, but only a resolved function invalidates a match.
    """
    original_match, enriched_match = (
        assess_match(resolved_case, original_signature),
        assess_match(resolved_case, enriched_signature),
    )
    if (
        original_match in ("exact", "equivalent")
        and enriched_match != "exact"
        and not enriched_signature.function
    ):
        return original_match
    return enriched_match


def _find_uncertain_cause(
    resolved_case: ResolvedCase, observed: Signature, match: MatchOutcome | None
) -> UncertainCause | None:
    if match in MATCHES:
        return None
    if resolved_case.is_version_inferred and (
        is_ordinary_error(observed, resolved_case.reported) or match == "cause_unknown"
    ):
        explanation = "The release was inferred, and this may not be the reported crash."
        return UncertainCause(explanation, list_version_questions(resolved_case))
    if resolved_case.unversioned_packages and is_ordinary_error(observed, resolved_case.reported):
        explanation = (
            "The report omits the version of a package on its stack, and this may not be the reported crash."
        )
        return UncertainCause(explanation, list_package_questions(resolved_case))
    if match == "cause_unknown" or depends_on_invented_values(resolved_case):
        explanation = "The cause may be a value that crashlab supplied, since the report does not give it."
        return UncertainCause(explanation, (VALUES_QUESTION,))
    return None
