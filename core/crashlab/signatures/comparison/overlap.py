"""Finds the evidence that two signatures share, or their first conflict."""

from typing import Literal, NamedTuple

from crashlab.domain.signature import Signature
from crashlab.signatures.comparison.locations import CrashLocation, is_bare_exception_type
from crashlab.signatures.comparison.messages import relate_messages
from crashlab.signatures.comparison.specificity import ALLOCATOR_KINDS
from crashlab.signatures.comparison.stacks import find_shared_frame, find_shared_stack
from crashlab.signatures.parsers.frames import (
    shorten_frame,
)

EvidenceType = Literal["op", "frame", "stack", "library", "message", "kind", "size"]


class Overlap(NamedTuple):
    """The evidence that two signatures share, or their first conflict."""

    # A description of each type of shared evidence, such as {"op": "the same op (conv1d)"}.
    shared: dict[EvidenceType, str]
    conflict: str | None = None
    is_reworded: bool = False


def find_overlap(first: Signature, second: Signature) -> Overlap:
    """Return the op, frame, stack, library and message that the signatures share, or their first conflict."""
    first_location, second_location = map(CrashLocation.from_signature, (first, second))
    shared_evidence: dict[EvidenceType, str] = {}
    is_same_op = first_location.is_in_same_op(second_location)
    op_conflict = (
        f"one is in {first.op}, and the other in {second.op}"
        if first_location.op and second_location.op
        else None
    )
    if is_same_op:
        shared_evidence["op"] = f"the same op ({first.op or second.op})"
    elif first_location.is_in_different_op(second_location):
        return Overlap({}, op_conflict)
    message_relation = relate_messages(first_location.messages, second_location.messages)
    is_same_message = message_relation == "same"
    frame, conflict = find_shared_frame(first_location, second_location, is_same_message)
    if conflict and not is_same_op:
        return Overlap({}, conflict)
    if frame:
        shared_evidence["frame"] = f"the same frame ({shorten_frame(frame)})"
    if not shared_evidence and (conflict := _find_library_conflict(first, second)):
        return Overlap({}, conflict)
    if not shared_evidence and (frame := find_shared_stack(first, second, is_same_message)):
        shared_evidence["stack"] = f"the same stack ({shorten_frame(frame)})"
    if (
        not shared_evidence
        and first_location.small_module
        and first_location.module == second_location.module
    ):
        shared_evidence["library"] = f"the same library ({first_location.module})"
    if message_relation == "other" and not {first.kind, second.kind} & ALLOCATOR_KINDS:
        return Overlap({}, f"one has the message {first.message!r}, and the other {second.message!r}")
    if message_relation in ("same", "reworded") and _is_message_evidence(
        first, second, has_shared_location=bool(shared_evidence)
    ):
        shared_evidence["message"] = "the same message"
    if not shared_evidence and op_conflict:
        return Overlap({}, op_conflict)
    return Overlap(shared_evidence, is_reworded=message_relation in ("other", "reworded"))


def are_on_different_systems(first: Signature, second: Signature) -> bool:
    """Return whether the statuses or library names show two different operating systems."""
    return len({_infer_os(first), _infer_os(second)} - {None}) > 1


def _find_library_conflict(first: Signature, second: Signature) -> str | None:
    first_location, second_location = map(CrashLocation.from_signature, (first, second))
    if (
        not (first_location.module and second_location.module)
        or first_location.module == second_location.module
    ):
        return None
    # A framework is split into different libraries on each operating system.
    are_both_large = not (first_location.small_module or second_location.small_module)
    if are_both_large and are_on_different_systems(first, second):
        return None
    return f"one is in {first.module}, and the other in {second.module}"


def _is_message_evidence(first: Signature, second: Signature, has_shared_location: bool) -> bool:
    """Return whether a shared message counts. A generic one needs a shared location or allocation size too."""
    first_location, second_location = map(CrashLocation.from_signature, (first, second))
    if any(is_bare_exception_type(location.messages[-1]) for location in (first_location, second_location)):
        return False
    if has_shared_location or (first.requested_bytes and first.requested_bytes == second.requested_bytes):
        return True
    return not (first_location.is_message_generic or second_location.is_message_generic)


def _infer_os(signature: Signature) -> str | None:
    status, module = signature.status or "", (signature.module or "").lower()
    if status.startswith("0x") or module.endswith((".dll", ".pyd")):
        return "windows"
    if module.endswith(".dylib"):
        return "macos"
    return "linux" if ".so" in module or (status.startswith("SIG") and not module) else None
