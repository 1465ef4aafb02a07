"""Recognizes the errors with which a framework refuses an input, and decides whether one replaces a crash."""

import re
from collections.abc import Iterable, Sequence

from crashlab.domain.evidence import Evidence
from crashlab.domain.rejections import FailurePosition, ValidationFailure
from crashlab.domain.signature import OUT_OF_MEMORY, Signature
from crashlab.signatures.parsers.exceptions import ExceptionChain
from crashlab.signatures.rules.registry import get_message_table
from crashlab.signatures.selection.details import read_message
from crashlab.signatures.selection.environment_errors import describe_environment_error
from crashlab.signatures.selection.trial_failure import select_trial_failure

_ERROR_KINDS = ("exception", "native_op_error")
_MAX_HEADER_CHARACTERS = 1000


def read_validation_error(evidence: Evidence) -> str | None:
    """Return the message of the exception that ended a trial, if it is a check of the input, and otherwise None.

    An internal error, a missing API, a changed signature, an unreadable model file and an environment error are
    not such checks. The caller must establish that the framework raised the exception.
    """
    context = evidence.status and select_trial_failure(evidence, evidence.status)
    if not (context and context.chain and context.rule_match.kind in _ERROR_KINDS):
        return None
    message = read_message(context)
    if not message or describe_environment_error(context, evidence.status, "script"):
        return None
    if context.rule_match.kind == "exception" and _is_interpreter_error(message):
        return None
    return message if _is_input_check(context.chain, message) else None


def find_rejection(
    failures: Sequence[ValidationFailure], crash: Signature, crash_position: FailurePosition
) -> ValidationFailure | None:
    """Return the first of `failures` that is at or before the call that ended in `crash` on another release.

    An empty `crash_position` is unknown, and contradicts no failure: a later one shows that the call returned.
    """
    is_ordinary_error = crash.kind in _ERROR_KINDS and not _matches_any(
        get_message_table().internal_errors, [crash.message or ""]
    )
    # An ordinary error that became a validation error was only reworded.
    if is_ordinary_error or crash.kind == "load_error":
        return None
    # Valid input also runs out of memory, so an error at any other call only stops the case before it does.
    requires_same_call = crash.kind in OUT_OF_MEMORY
    return next(
        (failure for failure in failures if _prevents_call(failure, crash_position, requires_same_call)), None
    )


def _prevents_call(
    failure: ValidationFailure, call_position: FailurePosition, requires_same_call: bool
) -> bool:
    depth = min(len(failure.position), len(call_position))
    failure_prefix, call_prefix = failure.position[:depth], call_position[:depth]
    if requires_same_call:
        return depth > 0 and failure_prefix == call_prefix
    # Execution continues after a caught error, so an earlier one does not prevent the call.
    return failure_prefix == call_prefix or (failure_prefix < call_prefix and not failure.is_caught)


def _is_interpreter_error(message: str) -> bool:
    """Return whether `message`, which starts with the exception's type, is the interpreter's and not a check's."""
    text = message.partition(": ")[2]
    return any(re.match(pattern, text) for pattern in get_message_table().generic_messages)


def _is_input_check(chain: ExceptionChain, message: str) -> bool:
    table, root_cause = get_message_table(), chain.causes[-1]
    # A header has the exception type and the status code, which `message` may omit.
    headers = [f"{cause.short_name}: {cause.lines[0]}"[:_MAX_HEADER_CHARACTERS] for cause in chain.causes]
    texts = [message, *headers]
    return (
        any(re.fullmatch(pattern, root_cause.short_name) for pattern in table.validation_types)
        and _matches_any(table.validation_phrases, [message, headers[-1]])
        and not _matches_any((*table.internal_errors, *table.compatibility_errors), texts)
        and not any(part in frame for frame in chain.frames for part in table.deserializer_frames)
    )


def _matches_any(patterns: Iterable[str], texts: Sequence[str]) -> bool:
    return any(re.search(pattern, text, re.IGNORECASE) for pattern in patterns for text in texts)
