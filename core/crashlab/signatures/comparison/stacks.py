"""Compares the stack frames of two signatures."""

import re

from crashlab.domain.signature import Signature
from crashlab.signatures.comparison.kinds import (
    has_deterministic_location,
)
from crashlab.signatures.comparison.locations import CrashLocation
from crashlab.signatures.parsers.frames import (
    is_library_frame,
    is_native_frame,
    shorten_frame,
)
from crashlab.signatures.parsers.statuses import get_fatal_signal
from crashlab.signatures.rules.registry import get_message_table

# Stacks are compared within this many frames, because inlining and new releases add or remove one or two frames.
_MAX_FRAME_OFFSET = 3
# Many unrelated scripts have the same two-frame stack: the top level and one entry point.
_MIN_FRAMES_WITHOUT_FILE_NAMES = 3
# Private functions and decorators are renamed between releases, whereas the public API is stable.
_UNSTABLE_FUNCTION = re.compile(r"_(?!_init__)|<(?!module>)|.*(?:wrap|decorat|handler|inner)|fn$")


def get_managed_frames(signature: Signature) -> list[str]:
    """Return the Python and Java frames of `signature`."""
    return [frame for frame in signature.frames if not is_native_frame(frame)]


def get_framework_frames(signature: Signature) -> list[str]:
    """Return the Python and Java frames of `signature` that are in a framework's packages."""
    return [
        frame
        for frame in get_managed_frames(signature)
        if frame.startswith(get_message_table().package_prefixes)
    ]


def find_shared_frame(
    first_location: CrashLocation, second_location: CrashLocation, is_same_message: bool
) -> tuple[str | None, str | None]:
    """Return (frame, None) if the innermost frame is shared, or (None, conflict) if it differs.

    Shared callers alone do not count.
    """
    for first_frames, second_frames in (
        (first_location.native_frames, second_location.native_frames),
        (first_location.managed_frames, second_location.managed_frames),
    ):
        if not (first_frames and second_frames):
            continue
        for inner_frames, outer_frames in ((first_frames, second_frames), (second_frames, first_frames)):
            if inner_frames[0] in outer_frames[:_MAX_FRAME_OFFSET] and (
                is_same_message or _have_same_owner(outer_frames[0], inner_frames[0])
            ):
                return inner_frames[0], None
        # Native stacks do not conflict if one contains the other's innermost frame, because a symbol may be
        # missing.
        if first_frames is not first_location.native_frames or not (
            first_frames[0] in second_frames or second_frames[0] in first_frames
        ):
            first_name, second_name = shorten_frame(first_frames[0]), shorten_frame(second_frames[0])
            return None, f"one is in {first_name}, and the other in {second_name}"
    return None, None


def find_shared_stack(first: Signature, second: Signature, is_same_message: bool) -> str | None:
    """Return the innermost frame if equal stacks ended in the same signal or message, else None.

    This is the only comparison in which generic frames count.
    """
    frames, other_frames = get_managed_frames(first), get_managed_frames(second)
    if not (frames and other_frames) or first.kind != second.kind:
        return None
    if len(frames) >= _MIN_FRAMES_WITHOUT_FILE_NAMES and any(map(is_library_frame, frames)):
        # A trial runs the reporter's script under another file name.
        frames, other_frames = (list(map(_remove_script_name, stack)) for stack in (frames, other_frames))
    if frames != other_frames:
        return None
    signal = get_fatal_signal(first)
    is_same_signal = (
        signal is not None
        and signal == get_fatal_signal(second)
        and any("/" in frame for frame in frames)
        and not any(part in frames[0] for part in get_message_table().dispatcher_frames)
    )
    is_same_error = is_same_message and (first.kind == "exception" or any(map(is_library_frame, frames)))
    return get_managed_frames(first)[0] if is_same_signal or is_same_error else None


def find_entry_point_conflict(reported: Signature, observed: Signature) -> str | None:
    """Return a conflict if two Python stacks enter the framework through different public functions.

    Modules move between releases, so only function names are compared, and any shared name prevents a conflict.
    """
    if not (has_deterministic_location(reported) and has_deterministic_location(observed)):
        return None
    stacks = [
        [frame.rpartition(":")[2] for frame in get_framework_frames(signature) if ":" in frame]
        for signature in (reported, observed)
    ]
    first, second = (
        next((name for name in reversed(stack) if not _UNSTABLE_FUNCTION.match(name)), None)
        for stack in stacks
    )
    if first and second and set(stacks[0]).isdisjoint(stacks[1]):
        return f"one enters the framework through {first}, and the other through {second}"
    return None


def _have_same_owner(callee: str, caller: str) -> bool:
    """Return whether two frames are in the same class or file."""
    owners = {re.sub(r"[.:]+[^.:]*$", "", frame) for frame in (callee, caller)}
    return len(owners) == 1


def _remove_script_name(frame: str) -> str:
    return frame if is_library_frame(frame) else frame.rpartition(":")[2]
