"""Reports a script's exceptions: uncaught, handled, and raised in threads or futures."""

import builtins
import itertools
import os
import sys
from contextlib import suppress
from typing import Any, List, Optional, Set, Tuple

from .coverage import FLAGS_PER_STATEMENT, get_flags
from .events import emit_event
from .failures import format_error
from .probes import HANDLED_NAME, MAX_ERRORS_PER_HANDLER, TASK_FAILED_NAME

_MAX_ERRORS_PER_CONTEXT = 30
_HEAD_CHARACTERS, _TAIL_CHARACTERS = 3000, 9000
# JSON takes up to 12 bytes per character, and an event must be under 4 KiB.
_CHARACTERS_PER_EVENT = 300

_recorded_keys: Set[Tuple[Any, ...]] = set()
_error_counter = itertools.count()


def install_recorders() -> None:
    setattr(builtins, HANDLED_NAME, _record_handled)
    setattr(builtins, TASK_FAILED_NAME, _record_task_failure)


def _record_handled(statement: int) -> None:
    flags, index = get_flags(), FLAGS_PER_STATEMENT * statement
    flags[index] = min(flags[index] + 1, MAX_ERRORS_PER_HANDLER)
    record_error("handled", sys.exc_info()[1], statement)


def _record_task_failure() -> None:
    error = sys.exc_info()[1]
    # Before Python 3.8 a cancellation is an Exception.
    if type(error).__name__ != "CancelledError":
        record_error("future", error)


def record_error(context: str, error: Optional[BaseException], statement: Optional[int] = None) -> None:
    """Emit `error`, once if it repeats. `statement` is the number of the handler that caught it."""
    if error is None or isinstance(error, (SystemExit, GeneratorExit)):
        return
    with suppress(Exception):
        innermost = error.__traceback__
        while innermost and innermost.tb_next:
            innermost = innermost.tb_next
        key = (context, statement, type(error), innermost and innermost.tb_lineno, str(error)[:200])
        if (
            key not in _recorded_keys
            and sum(recorded_key[0] == context for recorded_key in _recorded_keys) < _MAX_ERRORS_PER_CONTEXT
        ):
            _recorded_keys.add(key)
            record_text(
                context, format_error(error), statement=statement, end=_find_expression_end(innermost)
            )


def record_text(context: str, text: str, **fields: Any) -> None:
    if len(text) > _HEAD_CHARACTERS + _TAIL_CHARACTERS:
        text = f"{text[:_HEAD_CHARACTERS]}\n{text[-_TAIL_CHARACTERS:]}"
    identifier = f"{os.getpid()}-{next(_error_counter)}"
    for offset in range(0, len(text), _CHARACTERS_PER_EVENT):
        emit_event(error=identifier, text=text[offset : offset + _CHARACTERS_PER_EVENT])
    emit_event(error=identifier, context=context, **fields)


def _find_expression_end(traceback_entry: Any) -> Optional[List[int]]:
    """Return the line and column at which the failing expression ends, or None before Python 3.11."""
    if (
        traceback_entry is None
        or traceback_entry.tb_lasti < 0
        or not hasattr(traceback_entry.tb_frame.f_code, "co_positions")
    ):
        return None
    _, line, _, column = next(
        itertools.islice(traceback_entry.tb_frame.f_code.co_positions(), traceback_entry.tb_lasti // 2, None)
    )
    return None if column is None else [line, column]
