"""Recognizes the symptoms of heap corruption, and the memory error that explains them."""

import re

from crashlab.domain.signature import Signature
from crashlab.signatures.parsers.frames import normalize_module_name
from crashlab.signatures.titles import build_title
from crashlab_worker.diagnostics.memory_checkers.checked_trial import CheckedTrial
from crashlab_worker.diagnostics.memory_checkers.selection import is_memory_fault
from crashlab_worker.reproduction.state import Reproduction

_ALLOCATOR_FUNCTION = re.compile(
    r"(?:__GI_)?(?:__libc_|_int_|_mid_)?(?:c?free|[cm]alloc|realloc|(?:posix_)?memalign)(?:_\w+)?"
    r"|sysmalloc|unlink_chunk|tcache_\w+"
)
_MAX_ALLOCATOR_DEPTH = 3


def may_be_heap_corruption(reproduction: Reproduction) -> bool:
    """Return whether the deciding trial crashed in a way that heap corruption explains, or the report shows one."""
    reported = reproduction.reported
    is_reported = reported is not None and reported.kind == "heap_corruption"
    return _has_heap_symptom(reproduction) or (is_reported and is_memory_fault(reproduction.observed))


def find_corruption_cause(reproduction: Reproduction) -> CheckedTrial | None:
    """Return the checked trial that located the cause of a crash for which `may_be_heap_corruption`, or None."""
    check, observed = reproduction.memory_check, reproduction.observed
    if not (check and check.error and check.error.function and observed):
        return None
    # An access outside every buffer explains only a certain corruption. Otherwise it is the crash itself.
    is_cause = check.error.allocation_size or (
        check.error.type == "wild_access" and observed.kind == "heap_corruption"
    )
    return check if is_cause and may_be_heap_corruption(reproduction) else None


def is_reported_crash(reproduction: Reproduction, cause: CheckedTrial) -> bool:
    """Return whether `cause`, from `find_corruption_cause`, matches the report by its location or as a corruption."""
    reported = reproduction.reported
    # An invented value may have caused the access.
    if reported is None or reproduction.resolved_case.provenance == "invented":
        return False
    assert cause.error
    # `+=` is reported as a read, so a symptom in the allocator also shows that the heap was modified.
    is_heap_modified = cause.error.access != "read" or _has_heap_symptom(reproduction)
    return reproduction.matches_report(cause.trial) or (
        reported.kind == "heap_corruption" and is_heap_modified
    )


def build_cause_signature(cause: CheckedTrial, symptom: Signature) -> Signature:
    """Return the location and fingerprint of `cause`, with the kind and status that a user observes."""
    assert cause.trial.signature
    signature = cause.trial.signature.model_copy(
        update={"kind": symptom.kind, "status": symptom.status, "rule": symptom.rule}
    )
    return signature.model_copy(update={"title": build_title(signature)})


def _has_heap_symptom(reproduction: Reproduction) -> bool:
    signature, observed = reproduction.deciding_trial.signature, reproduction.observed
    if not (signature and observed):
        return False
    if signature.kind != "access_violation":
        return signature.kind == "heap_corruption"
    # A crash file may name only the system library. A rerun for the native stack also names the function.
    is_in_system_library = bool(signature.module) and normalize_module_name(signature.module) is None
    return is_in_system_library or _is_in_allocator(observed)


def _is_in_allocator(signature: Signature) -> bool:
    return any(map(_ALLOCATOR_FUNCTION.fullmatch, signature.frames[:_MAX_ALLOCATOR_DEPTH]))
