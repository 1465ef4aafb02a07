"""Converts the guard allocator's frames to function names, omitting system and wrapper frames."""

import re
from collections.abc import Sequence
from itertools import chain, groupby, takewhile

from crashlab.signatures.parsers.frames import (
    format_native_frame,
    normalize_module_name,
    select_specific_frames,
)
from crashlab_worker.diagnostics.memory_checkers.framework_rules import merge_framework_rules
from crashlab_worker.diagnostics.memory_checkers.guard_report import GuardFrame

_MAX_NAME_LENGTH = 200
_MAX_INTERPRETER_FRAMES = 5
_INTERPRETER_MODULE = re.compile(r"(?:lib)?python|libjvm\.|java$")
# The libraries, shared by several frameworks, whose templates only dispatch to a kernel's code.
_WRAPPER_PREFIXES = ("Eigen::", "gsl::")
_NUMPY_ALLOCATOR = r"^default_[cm]alloc$"


def list_frame_names(stack: Sequence[GuardFrame]) -> list[str]:
    """Return the function names of `stack`, innermost first, up to the interpreter and without wrappers.

    A function without a symbol is formatted as `module+0xoffset`.
    """
    named_frames = ((_get_frame_name(frame), frame) for frame in _list_library_frames(stack))
    names = (
        name or _format_location(frame) for name, frame in named_frames if not (name and _is_wrapper(name))
    )
    return [name for name, _ in groupby(names)]


def list_allocation_frames(stack: Sequence[GuardFrame]) -> list[str]:
    """Return `list_frame_names` from the caller of the allocator, or else the frames that it omits."""
    names = list_frame_names(stack)
    patterns = (_NUMPY_ALLOCATOR, *merge_framework_rules().allocator_symbols)
    start_index = 0
    for index, name in enumerate(names):
        if any(re.search(pattern, name) for pattern in patterns):
            start_index = index + 1
        elif "+0x" not in name:
            break
    if names:
        return names[start_index:] or names
    unfiltered_frames = _list_library_frames(stack) or stack[:_MAX_INTERPRETER_FRAMES]
    return [_get_frame_name(frame) or _format_location(frame) for frame in unfiltered_frames]


def list_kernel_frames(stack: Sequence[GuardFrame]) -> list[tuple[str, str]]:
    """Return the name and module of each frame of `list_frame_names` that has a symbol."""
    named_frames = ((_get_frame_name(frame), frame.module) for frame in _list_library_frames(stack))
    return [(name, module) for name, module in named_frames if name and not _is_wrapper(name)]


def find_faulting_function(stack: Sequence[GuardFrame]) -> str | None:
    names = (name for name, _ in list_kernel_frames(stack))
    return next(chain(names, list_frame_names(stack), map(_format_location, stack)), None)


def _is_wrapper(name: str) -> bool:
    return not select_specific_frames([name]) or name.startswith(
        _WRAPPER_PREFIXES + merge_framework_rules().wrapper_prefixes
    )


def _list_library_frames(stack: Sequence[GuardFrame]) -> list[GuardFrame]:
    """Return the frames below the interpreter that are not in system libraries.

    Generated code is included only as the innermost frame, since in any other position it is compiled Java.
    """
    frames = takewhile(lambda frame: not _INTERPRETER_MODULE.match(frame.module), stack)
    return [
        frame
        for index, frame in enumerate(frames)
        if normalize_module_name(frame.module) or not (index or frame.module)
    ]


def _format_location(frame: GuardFrame) -> str:
    return f"{frame.module}+{frame.offset:#x}" if frame.module else "(generated code)"


def _get_frame_name(frame: GuardFrame) -> str | None:
    name = format_native_frame(frame.symbol)
    return name and name[:_MAX_NAME_LENGTH]
