"""Decides whether a crash is the reported one, given the provenance of its case."""

from typing import Literal

from crashlab import signatures
from crashlab.cases.resolution import ResolvedCase
from crashlab.domain.case import Case
from crashlab.domain.signature import Signature
from crashlab.frameworks.registry import get_spec
from crashlab_worker.frameworks.registry import get_adapter
from crashlab_worker.trials.trial import Trial
lazy from crashlab.intake.report_bundle import read_bundle
lazy from crashlab.intake.snippets.crash_sites import is_other_statement
lazy from crashlab.signatures.comparison.locations import CrashLocation
lazy from crashlab_worker.reproduction.invented_causes import is_unreported_shape_error, may_be_caused_by_stub

# `cause_unknown`: the signatures agree, but a value that crashlab invented may have caused the crash.
MatchOutcome = Literal["exact", "equivalent", "status", "cause_unknown", "too_little", "different"]
MATCHES: frozenset[MatchOutcome] = frozenset({"exact", "equivalent", "status"})


def assess_match(resolved_case: ResolvedCase, observed: Signature) -> MatchOutcome:
    """Compare `observed` with the reported signature, by rules 4 to 6 of docs/verdicts.md."""
    reported = resolved_case.reported
    assert reported
    match = signatures.compare_signatures(reported, observed).match
    if match == "different":
        return match
    if resolved_case.provenance == "invented":
        return _assess_invented_match(resolved_case, observed, match)
    if match != "too_little" or resolved_case.provenance != "reporter":
        return match
    if signatures.matches_message(reported, observed):
        return "exact"
    return "status" if signatures.matches_status(reported, observed) else match


def _assess_invented_match(
    resolved_case: ResolvedCase, observed: Signature, match: MatchOutcome
) -> MatchOutcome:
    """Apply rule 6 to signatures that do not contradict each other."""
    reported, case = resolved_case.reported, resolved_case.submission.case
    assert reported
    if match == "too_little":
        # If the reported signature has a message or frames, only they can establish a match.
        has_only_status = not CrashLocation.from_signature(
            reported.model_copy(update={"op": None})
        ).is_specific
        if not (has_only_status and signatures.matches_status(reported, observed)):
            return match
    elif _has_invented_operand(case) or (
        case.op is None and may_be_caused_by_stub(reported, observed, case.limits)
    ):
        return "cause_unknown"
    elif has_reported_cause(reported, observed):
        return match
    if case.op is None:
        is_attributed = resolved_case.is_fault_in_reported_code and not is_unreported_shape_error(
            reported, observed
        )
    else:
        is_attributed = not (resolved_case.is_version_inferred or _has_invented_operand(case))
    if is_attributed and resolved_case.persists_with_other_values:
        return "status"
    return match if match == "too_little" else "cause_unknown"


def is_at_other_statement(resolved_case: ResolvedCase, trial: Trial) -> bool:
    """Return whether the stacks of the report and of `trial` end at different statements of the reporter's script."""
    submission, reported, observed = resolved_case.submission, resolved_case.reported, trial.signature
    case = submission.case
    if (
        not (reported and observed and case.script and case.framework)
        or resolved_case.provenance != "reporter"
    ):
        return False
    # Specific evidence takes precedence over a line number.
    if signatures.matches_report(reported, observed):
        return False
    # With asynchronous dispatch, one crash can surface at several statements.
    is_asynchronous = get_adapter(case).dispatches_asynchronously or case.device == "cuda"
    if is_asynchronous or not all(map(signatures.has_deterministic_location, (reported, observed))):
        return False
    attachments, code = dict(submission.attachments), submission.script_text or ""
    # Only a script that intake did not generate has the reporter's line numbers.
    if resolved_case.report and case.script not in (resolved_case.report.case or {}).get("files", {}):
        attachments[case.script] = submission.files[case.script]
    report_bundle = read_bundle(submission.report_text or "", attachments)
    return is_other_statement(
        report_bundle,
        get_spec(case.framework).get_report_rules(case.script),
        case.script,
        code,
        trial.evidence.output,
    )


def has_reported_cause(reported: Signature, observed: Signature) -> bool:
    """Return whether the signatures match by more than the op's name."""
    signatures_without_op = (signature.model_copy(update={"op": None}) for signature in (reported, observed))
    return signatures.matches_report(reported, observed) and signatures.matches_report(*signatures_without_op)


def is_matchable(reported: Signature | None) -> bool:
    """Return whether `reported` has a location, a message or a status by which a trial could match it."""
    if reported is None:
        return False
    return CrashLocation.from_signature(reported).is_known or reported.kind != "exception"


def depends_on_invented_values(resolved_case: ResolvedCase) -> bool:
    """Return whether an invented value may decide the outcome, so that only a match is conclusive."""
    case = resolved_case.submission.case
    return resolved_case.provenance == "invented" and (case.op is None or _has_invented_operand(case))


def _has_invented_operand(case: Case) -> bool:
    """Return whether an op has a random integer or boolean input: a shape, axis, index or mask decides its errors."""
    return case.op is not None and any(
        "float" not in (tensor.dtype or "float") and not (tensor.file or tensor.range)
        for tensor in case.inputs
    )
