"""Decides which crash kinds can be symptoms of the same crash."""

from typing import Literal

from crashlab.domain.signature import MEMORY_CORRUPTION, Kind, Signature
from crashlab.signatures.comparison.specificity import ALLOCATOR_KINDS

HOST_OOM_KINDS: frozenset[Kind] = frozenset({"oom_killed", "host_oom"})
# The possible kinds of an op error whose cause was truncated.
_OP_CAUSES: frozenset[Kind] = frozenset({"host_oom", "device_oom", "device_fault"})
# The possible kinds of an abort or a fail-fast exit that is reported without a message.
_ABORT_CAUSES: frozenset[Kind] = _OP_CAUSES | {"load_error"}


def relate_kinds(reported: Signature, observed: Signature) -> Literal["exact", "equivalent"] | None:
    """Return the match level that the two kinds allow at the same location, or None if they conflict."""
    kinds = {reported.kind, observed.kind}
    if len(kinds) == 1:
        return "exact"
    if kinds <= MEMORY_CORRUPTION or kinds <= HOST_OOM_KINDS:
        return "equivalent"
    if reported.message is None and reported.kind == "native_op_error":
        if observed.kind == "oom_killed":
            return "equivalent"
        return "exact" if observed.kind in _OP_CAUSES else None
    is_abort = reported.kind in ("abort", "fail_fast") and observed.status in ("SIGABRT", "0xC0000409")
    if reported.message is None and is_abort and observed.kind in _ABORT_CAUSES:
        return "equivalent"
    # Linux reports a stack overflow as SIGSEGV, so without a message it is indistinguishable from an access
    # violation.
    if kinds == {"stack_overflow", "access_violation"} and not (reported.message or observed.message):
        return "equivalent"
    return None


def have_related_kinds(first: Signature, second: Signature) -> bool:
    """Return whether `relate_kinds` finds a relation in either direction."""
    return bool(relate_kinds(first, second) or relate_kinds(second, first))


def has_deterministic_location(signature: Signature) -> bool:
    """Return whether the crash occurs where its cause is.

    Out-of-memory errors, heap corruption and GPU faults may surface at any later call.
    """
    return signature.kind not in ALLOCATOR_KINDS and signature.kind != "device_fault"
