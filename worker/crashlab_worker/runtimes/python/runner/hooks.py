"""Observes standard library calls, and distinguishes a script's calls from an installed library's."""

import functools
import os
import sys
import traceback
import types
from typing import Any, Callable

CASE_DIRECTORY = os.getcwd()


def call_after(target: Any, name: str, observer: Callable[..., None]) -> None:
    """Call `observer` with the result and the positional arguments of each call."""
    original_function = getattr(target, name)

    @functools.wraps(original_function)
    def call_with_observer(*arguments: Any, **keywords: Any) -> Any:
        result = original_function(*arguments, **keywords)
        observer(result, *arguments)
        return result

    _replace_function(target, name, call_with_observer)


def call_before(target: Any, name: str, observer: Callable[..., None]) -> None:
    """Call `observer` with the positional arguments of each call."""
    original_function = getattr(target, name)

    @functools.wraps(original_function)
    def call_with_observer(*arguments: Any, **keywords: Any) -> Any:
        observer(*arguments)
        return original_function(*arguments, **keywords)

    _replace_function(target, name, call_with_observer)


def _replace_function(target: Any, name: str, function: Any) -> None:
    if isinstance(target, types.ModuleType):
        # pickle finds a function by its module's name, which for `os.kill` is `posix`.
        function.__module__ = target.__name__
    setattr(target, name, function)


def is_called_by_library() -> bool:
    """Return whether the nearest caller outside the standard library is an installed package.

    A library may probe the CPU in a child that is expected to crash, and it raises an error for any other
    failure.
    """
    for frame, _ in traceback.walk_stack(sys._getframe()):
        file_name = frame.f_code.co_filename
        if "site-packages" in file_name:
            return True
        if frame.f_globals.get("__name__") == "__main__" or file_name.startswith(CASE_DIRECTORY):
            break
    return False
