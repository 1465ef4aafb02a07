"""Detects matches that an invented value alone can cause: validation errors and out-of-memory errors."""

import math
import re

from crashlab.domain.case import Limits
from crashlab.domain.signature import OUT_OF_MEMORY, Signature
from crashlab.signatures import matches_message
from crashlab.signatures.comparison.overlap import find_overlap

# Allocators round the size that they print.
_ALLOCATION_TOLERANCE = 0.01
_VALIDATION_KINDS = ("exception", "native_op_error")
_VALIDATION_TERMS = re.compile(
    r"shape|size|dimension|\bdims?\b|rank|type\b|expected|match|incompatible|out of (?:range|bounds)|must (?:be|have)"
    r"|length|index|channel",
    re.I,
)
_SHAPE_TERMS = re.compile(r"shape|\bsize|dimension|\bdims?\b|\brank|\baxis|out of (?:range|bounds)", re.I)
_INTERNAL_ASSERTION = re.compile(r"internal assert|check failed|please report", re.I)
# Source locations, addresses and the identifiers of processes and threads differ between any two runs.
_VOLATILE_TEXT = re.compile(
    r"\S*[/\\]\S*|\S+\.\w{1,4}\"?:\d+(?::\d+)?|0x[0-9a-f]+|\b(?:pid|line|thread|process)\W+\d+", re.I
)
# The first of several dimensions is usually a batch size, on which the error does not depend.
_LEADING_DIMENSION = re.compile(r"(?<=[\[(])[1-9]\d*(?=(?:, ?|x)\d)")
_SPECIFIC = re.compile(
    r"(?<![\w.])-?\d+(?!\w*[_a-wyz])|(?<=\dx)\d+|\b(?:u?int|b?float|complex)\d*\b|\b(?:double|half|long|bool|byte)\b"
)


def may_be_caused_by_stub(reported: Signature, observed: Signature, limits: Limits) -> bool:
    """Return whether `observed`, which matches `reported`, lacks the evidence that a completed case needs.

    `limits` are the case's own, without defaults.
    """
    if observed.kind in OUT_OF_MEMORY:
        return not _is_reported_exhaustion(reported, observed, limits)
    message = reported.message or ""
    is_validation_error = (
        observed.kind in _VALIDATION_KINDS
        and _VALIDATION_TERMS.search(message)
        and not _INTERNAL_ASSERTION.search(message)
    )
    return bool(is_validation_error) and not _has_same_specifics(
        message, observed.message or "", find_overlap(reported, observed).is_reworded
    )


def is_unverifiable_exhaustion(reported: Signature, limits: Limits) -> bool:
    """Return whether `reported` is an out-of-memory error with no allocation size, and no frames under a limit."""
    has_limit = limits.memory or limits.heap or limits.off_heap or limits.gpu_memory
    return reported.kind in OUT_OF_MEMORY and not (
        reported.requested_bytes or (has_limit and reported.frames)
    )


def is_unreported_shape_error(reported: Signature, observed: Signature) -> bool:
    """Return whether `observed` rejects a shape or an index with a message that the report does not show."""
    return bool(_SHAPE_TERMS.search(observed.message or "")) and not matches_message(reported, observed)


def list_specifics(message: str) -> list[str]:
    """Return the sizes, indexes and data types in `message`, in order. Normalized messages lack them."""
    return _SPECIFIC.findall(_LEADING_DIMENSION.sub("1", _VOLATILE_TEXT.sub(" ", message)).lower())


def _has_same_specifics(reported_message: str, observed_message: str, is_reworded: bool) -> bool:
    """Return whether the sizes, indexes and data types of one message occur within those of the other.

    Either message may be truncated or have a prefix. If `is_reworded`, the added words may have further numbers.
    """
    shorter, longer = sorted(map(list_specifics, (reported_message, observed_message)), key=len)
    if is_reworded:
        remaining_specifics = iter(longer)
        return all(specific in remaining_specifics for specific in shorter)
    return any(
        longer[start : start + len(shorter)] == shorter for start in range(len(longer) - len(shorter) + 1)
    )


def _is_reported_exhaustion(reported: Signature, observed: Signature, limits: Limits) -> bool:
    """Return whether the reported allocation failed, or one in the reported frames under the reporter's limit."""
    if (
        reported.requested_bytes
        and observed.requested_bytes
        and math.isclose(reported.requested_bytes, observed.requested_bytes, rel_tol=_ALLOCATION_TOLERANCE)
    ):
        return True
    if observed.kind == "device_oom":
        exceeded_limit = limits.gpu_memory
    else:
        exceeded_limit = limits.heap if observed.kind == "heap_oom" else limits.memory or limits.off_heap
    return bool(exceeded_limit) and not find_overlap(reported, observed).shared.keys().isdisjoint(
        {"frame", "stack"}
    )
