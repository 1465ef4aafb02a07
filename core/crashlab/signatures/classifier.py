"""Builds a `Signature` from `Evidence`."""

from crashlab.domain.case import Subject
from crashlab.domain.evidence import Evidence
from crashlab.domain.signature import Signature
from crashlab.signatures.fingerprints import compute_fingerprint
from crashlab.signatures.parsers.frames import select_specific_frames
from crashlab.signatures.parsers.stacks import Stack, parse_fatal_stack, truncate_frames
from crashlab.signatures.rules.registry import find_first_match, get_message_table
from crashlab.signatures.selection.context import FailureContext
from crashlab.signatures.selection.details import read_message, read_op, read_requested_bytes
from crashlab.signatures.selection.environment_errors import describe_environment_error
from crashlab.signatures.selection.report_failure import select_reported_failure
from crashlab.signatures.selection.trial_failure import select_trial_failure
from crashlab.signatures.titles import build_title

_MAX_LOCATION_LENGTH = 100


def classify_crash(evidence: Evidence) -> Signature | None:
    """Return the signature of `evidence`, or None if a trial passed or a report shows no crash."""
    context = _select_failure(evidence)
    return context and _build_signature(context, evidence)


def classify_failure(evidence: Evidence, subject: Subject) -> tuple[Signature | None, str | None]:
    """Return a trial's signature and, if the failure is not a crash, a sentence that explains why."""
    context = _select_failure(evidence)
    return (
        (_build_signature(context, evidence), describe_environment_error(context, evidence.status, subject))
        if context
        else (None, None)
    )


def prepend_native_frames(
    signature: Signature, frames: list[str], module: str | None, function: str | None = None
) -> Signature:
    """Return `signature` with `frames` added as its innermost frames.

    `frames` come from a rerun or from a binary's symbols. The fingerprint does not change.
    """
    added_frames = [frame for frame in frames if frame not in signature.frames]
    fields = {"frames": [*added_frames, *signature.frames], "module": module, "function": function}
    extended_signature = signature.model_copy(update=fields)
    is_located = signature.op or signature.message or select_specific_frames(signature.frames)
    return (
        extended_signature
        if is_located
        else extended_signature.model_copy(update={"title": build_title(extended_signature)})
    )


def _select_failure(evidence: Evidence) -> FailureContext | None:
    if evidence.status is None:
        return select_reported_failure(evidence)
    return select_trial_failure(evidence, evidence.status)


def _build_signature(context: FailureContext, evidence: Evidence) -> Signature:
    kind = context.rule_match.kind
    stack = Stack(context.chain.frames) if context.chain else parse_fatal_stack(context.text)
    signature = Signature(
        kind=kind,
        title="",
        fingerprint="",
        status=context.status,
        op=read_op(context)
        or _find_op_in_frames(stack.frames)
        or (evidence.location or "")[:_MAX_LOCATION_LENGTH]
        or None,
        module=stack.module and stack.module[:_MAX_LOCATION_LENGTH],
        message=read_message(context),
        frames=truncate_frames(stack.frames),
        requested_bytes=read_requested_bytes(context) if kind.endswith("_oom") else None,
        rule=context.rule_match.rule,
    )
    derived_fields = {
        "title": build_title(signature),
        "fingerprint": compute_fingerprint(signature, evidence),
    }
    return signature.model_copy(update=derived_fields)


def _find_op_in_frames(frames: list[str]) -> str | None:
    """Return the op that the innermost matching frame implements, or None."""
    for frame in frames:
        if match := find_first_match(get_message_table().op_frame_patterns, frame):
            return match[1]
    return None
