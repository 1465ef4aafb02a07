"""Extracts the message, the op and the requested allocation size of a selected failure."""

import math
import re

from crashlab.patterns.rule_types import MessageSource
from crashlab.patterns.searchable_log import SearchableLog
from crashlab.primitives.units import parse_dtype, parse_size
from crashlab.signatures.parsers.exceptions import ExceptionCause
from crashlab.signatures.rules.gpu_messages import KERNEL_ASSERTION
from crashlab.signatures.rules.registry import find_first_match, get_message_table
from crashlab.signatures.selection.context import FailureContext

CAUSED_BY = "; caused by "
_MAX_MESSAGE_LENGTH, _MAX_OP_LENGTH = 400, 100
_MAX_CONTEXT_CHARACTERS, _MAX_PRECEDING_LINES = 3000, 6
# Exception types that only wrap their cause.
_WRAPPER_EXCEPTIONS = (
    "ExecutionException",
    "InvocationTargetException",
    "CompletionException",
    "InInitializerError",
)


def read_message(context: FailureContext) -> str | None:
    """Return the failure's message without boilerplate, with its root cause after `CAUSED_BY`, or None."""
    message = _read_error_message(context)
    if not (assertion := _find_kernel_assertion(context)):
        return message
    cause = _strip_wrappers(assertion["message"].partition(" failed.")[0] + " failed.")
    return cause if not message or message.startswith("Assertion") else f"{message}{CAUSED_BY}{cause}"


def _find_kernel_assertion(context: FailureContext) -> re.Match[str] | None:
    """Return the failed kernel assertion in the log, or None.

    The whole log is searched, because the driver prints the assertion when it next synchronizes, far from the
    exception.
    """
    return (
        SearchableLog(context.text).find_first(*KERNEL_ASSERTION)
        if context.rule_match.kind == "device_fault"
        else None
    )


def _read_error_message(context: FailureContext) -> str | None:
    rule_match, chain = context.rule_match, context.chain
    if chain is None:
        return _strip_wrappers(rule_match.message or "") or None
    if rule_match.kind == "exception":
        exceptions = [
            exception for exception in chain.causes if not exception.name.endswith(_WRAPPER_EXCEPTIONS)
        ] or chain.causes
        return ": ".join(filter(None, (exceptions[-1].short_name, _read_exception_message(exceptions[-1]))))
    parts = [message for exception in chain.causes[-4:] if (message := _read_exception_message(exception))]
    matched_message = _strip_wrappers(rule_match.message or "")
    if matched_message and not any(
        matched_message[:20] in part or part[:20] in matched_message for part in parts
    ):
        return matched_message
    # A wrapper often repeats its cause.
    distinct_parts = [
        part
        for index, part in enumerate(parts)
        if not any(later_part[:80] in part for later_part in parts[index + 1 :])
    ]
    return CAUSED_BY.join([*distinct_parts, *_find_printed_causes(context, chain.start)][-2:]) or None


def _find_printed_causes(context: FailureContext, end: int) -> list[str]:
    if context.rule_match.kind != "native_op_error":
        return []
    log = SearchableLog(
        "\n".join(context.text[:end].rsplit("\n", _MAX_PRECEDING_LINES)[-_MAX_PRECEDING_LINES:])
    )
    return [
        _strip_wrappers(match[1])
        for pattern in get_message_table().cause_patterns
        if (match := log.find_first(*pattern))
    ]


def read_op(context: FailureContext) -> str | None:
    """Return the op that the text around the failure names, or None."""
    for log in _list_context_logs(context):
        for pattern in get_message_table().op_patterns:
            if match := log.find_first(*pattern):
                return match[match.lastindex or 0][:_MAX_OP_LENGTH]
    return None


def read_requested_bytes(context: FailureContext) -> int | None:
    """Return the size of the failed allocation, or None."""
    for log in _list_context_logs(context):
        for pattern in get_message_table().size_patterns:
            if (match := log.find_first(*pattern)) and (
                byte_count := _compute_byte_count(match.groupdict())
            ) is not None:
                return byte_count
    return None


def _list_context_logs(context: FailureContext) -> list[SearchableLog]:
    """Return the parts of the log in which to search for the op and the size, most relevant first."""
    if assertion := _find_kernel_assertion(context):
        line = SearchableLog(context.text[: assertion.end()].rpartition("\n")[2])
        return [line, SearchableLog(context.chain.text)] if context.chain else [line]
    if context.chain:
        preceding_text = context.text[
            max(0, context.chain.start - _MAX_CONTEXT_CHARACTERS) : context.chain.start
        ]
        logged_lines = (
            [] if context.rule_match.kind == "exception" else preceding_text.rstrip().split("\n")[-1:]
        )
        return [SearchableLog(text) for text in (context.chain.text, *logged_lines)]
    if context.rule_match.source is MessageSource.EXTERNAL and not context.rule_match.message:
        return []
    start = max(0, context.text.find((context.rule_match.message or "")[:80], context.rule_match.position))
    return [
        SearchableLog(context.text[context.text.rfind("\n", 0, start) + 1 : start + _MAX_CONTEXT_CHARACTERS])
    ]


def _read_exception_message(exception: ExceptionCause) -> str:
    """Return the first line of the message that is not empty after `_strip_wrappers`."""
    lines = exception.lines
    # Only its frames mark the end of a Java message. Without them, the next line may be the reporter's prose.
    if (
        exception.name.endswith("Exception")
        and not exception.frames
        and lines[0].strip()[-1:] not in ("", ":")
    ):
        lines = lines[:1]
    text = "\n".join(lines)
    if heading := find_first_match(get_message_table().nested_error_patterns, text):
        lines = text[heading.end() :].split("\n")
    for index, line in enumerate(lines):
        if find_first_match(get_message_table().preamble_end_patterns, line):
            lines = lines[index + 1 :]
            break
    return next(
        (message for line in lines if not line.startswith("  File") and (message := _strip_wrappers(line))),
        "",
    )


def _strip_wrappers(message: str) -> str:
    message = message[:2000]
    lowercase_message = message.lower()
    for literals, pattern in get_message_table().wrapper_patterns:
        if any(literal in lowercase_message for literal in literals.split("|")):
            message = re.sub(pattern, "", message, flags=re.I)
    message = " ".join(message.split()).strip("`*: ")
    if message.count('"') % 2:
        message = message.rpartition('"')[0].rstrip() or message.strip('"')
    return message[:_MAX_MESSAGE_LENGTH]


def _compute_byte_count(groups: dict[str, str | None]) -> int | None:
    try:
        byte_count = parse_size(groups.get("size") or "1")
        if shape := groups.get("shape"):
            byte_count *= math.prod(int(dimension) for dimension in re.findall(r"\d{1,18}", shape))
        if element_type := groups.get("type"):
            bits = re.search(r"\d+", parse_dtype(element_type))
            byte_count *= int(bits[0]) // 8 if bits else 1
    except ValueError:
        return None
    # A larger number comes from a negative or overflowed size, and would not fit a 64-bit database column.
    return byte_count if byte_count < 2**63 else None
