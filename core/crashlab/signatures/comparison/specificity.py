"""Distinguishes messages that identify a crash from generic ones that unrelated programs share."""

import re

from crashlab.domain.signature import OUT_OF_HOST_MEMORY, Kind, Signature
from crashlab.signatures.rules.registry import get_message_table
from crashlab.signatures.selection.details import CAUSED_BY

# For these kinds the allocator, not the bug, determines the message.
ALLOCATOR_KINDS: frozenset[Kind] = OUT_OF_HOST_MEMORY | {"heap_corruption", "device_oom"}
_EXCEPTION_TYPE = re.compile(r"[\w.$]*(?:Error|Exception)(?:: |$)")


def has_generic_message(signature: Signature) -> bool:
    """Return whether the root cause is a standard message of an allocator, a GPU driver or a language runtime."""
    if not signature.message:
        return False
    if signature.kind == "device_fault":
        return get_kernel_assertion(signature) is None
    if signature.kind in ALLOCATOR_KINDS:
        return True
    cause = signature.message.rpartition(CAUSED_BY)[2]
    if exception_type := _EXCEPTION_TYPE.match(cause):
        cause = cause[exception_type.end() :]
    return not cause or any(re.match(pattern, cause) for pattern in get_message_table().generic_messages)


def get_kernel_assertion(signature: Signature) -> str | None:
    """Return the text of the assertion that failed in a GPU kernel, or None if `signature` has none."""
    cause = (signature.message or "").rpartition(CAUSED_BY)[2]
    return cause if signature.kind == "device_fault" and cause.startswith("Assertion") else None
