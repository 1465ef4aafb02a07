"""Decides whether two trials of one case ended in the same crash."""

from crashlab.domain.signature import Signature
from crashlab.signatures.comparison.kinds import HOST_OOM_KINDS, have_related_kinds
from crashlab.signatures.comparison.locations import CrashLocation
from crashlab.signatures.comparison.messages import relate_messages
from crashlab.signatures.comparison.overlap import find_overlap
from crashlab.signatures.parsers.frames import (
    normalize_module_name,
)


def is_same_crash(first: Signature, second: Signature) -> bool:
    """Return whether two trials of one case, or of two variants of it, ended in the same crash."""
    if first.fingerprint == second.fingerprint:
        return True
    if not have_related_kinds(first, second):
        return False
    first_location, second_location = map(CrashLocation.from_signature, (first, second))
    if _has_arbitrary_location(first, second) or _has_arbitrary_location(second, first):
        return not first_location.is_in_different_op(second_location)
    shared_evidence, conflict, _ = find_overlap(first, second)
    if conflict or shared_evidence:
        return not conflict
    # Both trials ran the same case, so an equal module or message is sufficient even if it is generic.
    is_same_module = first_location.module and first_location.module == second_location.module
    if is_same_module or relate_messages(first_location.messages, second_location.messages) == "same":
        return True
    # With no location and no message in common, the kind, status and message must all be equal.
    return (first.kind, first.status, first.message) == (second.kind, second.status, second.message)


def _has_arbitrary_location(signature: Signature, other_signature: Signature) -> bool:
    """Return whether the location of `signature` cannot be compared with that of `other_signature`.

    Heap corruption is detected by the next use of the heap, and an OOM kill occurs whenever memory is full.
    """
    if signature.kind == "oom_killed":
        return other_signature.kind in HOST_OOM_KINDS
    is_in_system_library = (
        signature.kind == "access_violation"
        and signature.module
        and not normalize_module_name(signature.module)
    )
    has_specific_message = other_signature.message and other_signature.kind != "heap_corruption"
    return bool(signature.kind == "heap_corruption" or is_in_system_library) and not has_specific_message
