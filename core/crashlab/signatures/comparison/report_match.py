"""Decides whether a trial's signature matches a report's."""

from typing import Literal, NamedTuple

from crashlab.domain.signature import Signature
from crashlab.patterns.searchable_log import SearchableLog
from crashlab.primitives.formatting import format_list
from crashlab.signatures.comparison.gpu_errors import GpuError
from crashlab.signatures.comparison.kinds import relate_kinds
from crashlab.signatures.comparison.locations import CrashLocation
from crashlab.signatures.comparison.messages import relate_messages
from crashlab.signatures.comparison.overlap import Overlap, are_on_different_systems, find_overlap
from crashlab.signatures.comparison.stacks import (
    find_entry_point_conflict,
    get_framework_frames,
    get_managed_frames,
)
from crashlab.signatures.comparison.trial_match import is_same_crash
from crashlab.signatures.parsers.frames import (
    select_specific_frames,
)
from crashlab.signatures.parsers.statuses import get_fatal_signal
from crashlab.signatures.selection.environment_errors import find_environment_error

MatchLevel = Literal["exact", "equivalent", "different", "too_little"]


class Comparison(NamedTuple):
    """A match level, and the shared evidence or the conflict that decided it."""

    match: MatchLevel
    reason: str


def compare_signatures(reported: Signature, observed: Signature) -> Comparison:
    """Compare a report's signature with a trial's.

    A match requires specific evidence, and `different` requires a contradiction. Otherwise the result is
    `too_little`.
    """
    if reported.kind == "exception" and not CrashLocation.from_signature(reported).is_known:
        return Comparison("too_little", "the report shows only that it failed")
    relation = relate_kinds(reported, observed)
    if relation is None:
        return Comparison("different", f"the report shows {reported.kind}, and the run {observed.kind}")
    shared_evidence, conflict, is_reworded = _find_overlap_with_report(reported, observed)
    if (
        (conflict or not shared_evidence)
        and reported.kind == "heap_corruption"
        and is_same_crash(reported, observed)
    ):
        return Comparison("too_little", "heap corruption may be detected anywhere")
    if conflict:
        return Comparison("different", conflict)
    if not shared_evidence:
        return _compare_without_overlap(reported, observed)
    if mismatch := _compare_environment_errors(reported.message or "", observed.message or ""):
        return mismatch
    is_equivalent = are_on_different_systems(reported, observed) or is_reworded
    return Comparison(
        "equivalent" if is_equivalent else relation, format_list(list(shared_evidence.values()))
    )


def matches_report(reported: Signature | None, observed: Signature | None) -> bool:
    """Return whether `observed` is an exact or equivalent match of `reported`."""
    return bool(
        reported and observed and compare_signatures(reported, observed).match in ("exact", "equivalent")
    )


def matches_status(reported: Signature | None, observed: Signature | None) -> bool:
    """Return whether the trial ended with the reported signal or Windows status, without any contradiction.

    A Windows status equals its Linux signal. An OOM kill or a failing exit code is never a status match.
    """
    if not (reported and observed):
        return False
    signal = get_fatal_signal(observed)
    return (
        signal is not None and signal == get_fatal_signal(reported) and _is_uncontradicted(reported, observed)
    )


def matches_message(reported: Signature | None, observed: Signature | None) -> bool:
    """Return whether the trial failed with the reported message, even a generic one, without any contradiction.

    Like a status, a generic message identifies a crash only if the code is the reporter's own.
    """
    if not (reported and observed):
        return False
    message_relation = relate_messages(
        CrashLocation.from_signature(reported).messages, CrashLocation.from_signature(observed).messages
    )
    return message_relation == "same" and _is_uncontradicted(reported, observed)


def is_refinement(original_signature: Signature, candidate: Signature) -> bool:
    """Return whether `candidate` is the same crash as `original_signature`, with at least as much detail."""
    if (location := CrashLocation.from_signature(original_signature)).is_specific:
        return matches_report(original_signature, candidate)
    if location.messages:
        return matches_report(original_signature, candidate) or matches_message(original_signature, candidate)
    return compare_signatures(original_signature, candidate).match != "different"


def _is_uncontradicted(reported: Signature, observed: Signature) -> bool:
    match = compare_signatures(reported, observed).match
    if match != "too_little":
        return match != "different"
    # A report that shows a call into the framework contradicts a trial that failed outside it.
    if get_framework_frames(reported) and get_managed_frames(observed) and not get_framework_frames(observed):
        return False
    # An abort prints its reason, so an abort without a message is not the reported one.
    lacks_message = reported.kind == "abort" and reported.message and not observed.message
    return not (lacks_message or _compare_environment_errors(reported.message or "", observed.message or ""))


def _find_overlap_with_report(reported: Signature, observed: Signature) -> Overlap:
    """Return `find_overlap`, extended with the evidence that is valid only between a report and its trial."""
    reported_location, observed_location = map(CrashLocation.from_signature, (reported, observed))
    message_relation = relate_messages(reported_location.messages, observed_location.messages)
    if reported.kind == observed.kind == "heap_corruption":
        is_reworded = message_relation not in ("same", None)
        return Overlap({"kind": "heap corruption on both sides"}, is_reworded=is_reworded)
    if (reported_error := GpuError.parse(reported)) and (observed_error := GpuError.parse(observed)):
        if conflict := reported_error.find_conflict(observed_error):
            return Overlap({}, conflict)
        return Overlap({"message": f"the same GPU error ({reported_error.name})"})
    if (
        reported.kind == observed.kind == "device_fault"
        and message_relation == "same"
        and not reported_location.is_in_different_op(observed_location)
    ):
        return Overlap({"message": "the same GPU error"})
    overlap = find_overlap(reported, observed)
    if not (reported.function and observed.function):
        return overlap
    if reported.function != observed.function:
        return Overlap({}, f"one is in {reported.function}, and the other in {observed.function}")
    # A shared helper, such as an array constructor, stays generic even if it was resolved from an offset.
    if overlap.shared or overlap.conflict or not select_specific_frames([reported.function]):
        return overlap
    return overlap._replace(shared={"frame": f"the same function ({reported.function})"})


def _compare_environment_errors(reported_message: str, observed_message: str) -> Comparison | None:
    """Return a mismatch if only one message is an environment error. Those occur at any location."""
    if not observed_message or reported_message == observed_message:
        return None
    is_in_report, is_in_run = (
        bool(find_environment_error(SearchableLog(message)))
        for message in (reported_message, observed_message)
    )
    if is_in_report and not is_in_run:
        return Comparison(
            "different", f"one has the message {reported_message!r}, and the other {observed_message!r}"
        )
    if (
        is_in_run
        and not is_in_report
        and not (reported_message and observed_message.endswith(reported_message))
    ):
        return Comparison("too_little", "the report does not show the error that stopped the run")
    return None


def _compare_without_overlap(reported: Signature, observed: Signature) -> Comparison:
    """Choose between `different` and `too_little` for signatures with no shared evidence and no conflict."""
    reported_location, observed_location = map(CrashLocation.from_signature, (reported, observed))
    # A fault of a large library often occurs inside a system library, such as in memcpy or in the allocator's
    # checks.
    if (
        reported_location.small_module
        and observed.module
        and reported_location.module != observed_location.module
    ):
        return Comparison("different", f"one is in {reported.module}, and the other in {observed.module}")
    if conflict := find_entry_point_conflict(reported, observed):
        return Comparison("different", conflict)
    if not (reported_location.is_specific or reported_location.messages):
        return Comparison("too_little", "the report names no specific op, message, library or frame")
    # An OOM kill without a location may have occurred anywhere, including at the reported failure.
    if (
        reported.kind != observed.kind
        and observed_location.is_known
        and "oom_killed" not in (reported.kind, observed.kind)
    ):
        return Comparison("different", f"the report shows {reported.title}, and the run {observed.title}")
    return Comparison("too_little", "the report and the run share no specific op, message, library or frame")
