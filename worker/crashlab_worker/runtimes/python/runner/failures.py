"""Distinguishes invalid cases from crashes, and prints errors in the interpreter's format."""

import os
import re
import sys
import traceback
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING, Any, Callable, Iterator

from .events import emit_event

if TYPE_CHECKING:
    from typing import NoReturn

_RUNNER_ROOT = os.path.normpath(os.path.join(__file__, "..", "..", "..", ".."))
_OUT_OF_MEMORY_PATTERN = (
    r"(?i)\bOOM\b|(?:out of|not enough) memory|bad.alloc"
    r"|(?:can.?t|cannot|could not|failed to|unable to) alloc"
)


class InvalidCaseError(Exception):
    """The case cannot be run. The message starts with the name of the invalid field."""


def iterate_causes(error: BaseException) -> Iterator[BaseException]:
    """Yield `error`, then each exception in its cause and context chain."""
    visited_ids = set()
    cause: Any = error
    while cause is not None and id(cause) not in visited_ids:
        visited_ids.add(id(cause))
        yield cause
        cause = cause.__cause__ or cause.__context__


def is_out_of_memory(error: BaseException) -> bool:
    return any(
        isinstance(cause, MemoryError) or re.search(_OUT_OF_MEMORY_PATTERN, str(cause))
        for cause in iterate_causes(error)
    )


@contextmanager
def reject_field_on_error(field: str, is_rejection: Callable[[Exception], bool]) -> Iterator[None]:
    """Convert an error for which `is_rejection` is true into an InvalidCaseError for `field`.

    Other errors, and all out-of-memory errors, propagate as crashes.
    """
    try:
        yield
    except InvalidCaseError:
        raise
    except Exception as error:
        if is_out_of_memory(error) or not is_rejection(error):
            raise
        raise InvalidCaseError(f"{field}: {summarize_error(error)}") from error


def summarize_error(error: BaseException) -> str:
    """Return the message of `error` on one line, without ANSI colour codes."""
    text = re.sub(r"\x1b\[[\d;]*m", "", str(error)).strip()
    # Some messages embed a traceback, whose last exception is the cause.
    quoted_messages = re.findall(r"(?m)^\s*\w*(?:Error|Exception): (.+)", text)
    return " ".join((quoted_messages[-1] if quoted_messages else text).split()) or type(error).__name__


def print_error(error: BaseException) -> None:
    with suppress(OSError, ValueError):
        sys.stderr.write(format_error(error))


def format_error(error: BaseException) -> str:
    """Return the traceback of `error` without the runner's frames."""
    report = traceback.TracebackException(type(error), error, error.__traceback__)
    pending_reports = [report]
    while pending_reports:
        cause = pending_reports.pop()
        cause.stack[:] = [frame for frame in cause.stack if not _is_runner_file(frame.filename)]
        pending_reports += filter(None, (cause.__cause__, cause.__context__))
    header = "" if report.stack or isinstance(error, SyntaxError) else "Traceback (most recent call last):\n"
    lines = list(report.format())
    if not (report.__cause__ or report.__context__):
        lines.insert(0, header)
    return "".join(lines)


def _is_runner_file(filename: str) -> bool:
    return filename.startswith((_RUNNER_ROOT, "<frozen importlib."))


def report_failure(error: BaseException) -> None:
    """Print the error that ends a job, and emit a rejection event for an InvalidCaseError."""
    if isinstance(error, InvalidCaseError):
        emit_event(rejection=str(error))
    printed_error = error.__cause__ if isinstance(error, InvalidCaseError) else error
    if printed_error:
        print_error(printed_error)


def exit_immediately(code: int) -> "NoReturn":
    for stream in (sys.stdout, sys.stderr):
        with suppress(AttributeError, OSError, ValueError):
            stream.flush()
    os._exit(code)


def reject_and_exit(reason: str) -> "NoReturn":
    """Emit a rejection event and exit. Used where a script could catch InvalidCaseError."""
    emit_event(rejection=reason)
    exit_immediately(1)
