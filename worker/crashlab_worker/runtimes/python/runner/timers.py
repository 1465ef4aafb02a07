"""Reports the timer of `faulthandler.dump_traceback_later`, which can end a script with code 1 and no exception."""

import faulthandler
import functools
from typing import Any

from .events import emit_event
from .hooks import call_after


def watch_exit_timer() -> None:
    original_dump_traceback_later = faulthandler.dump_traceback_later

    @functools.wraps(original_dump_traceback_later)
    def start_timer(timeout: float, *arguments: Any, **keywords: Any) -> None:
        original_dump_traceback_later(timeout, *arguments, **keywords)
        options = {**dict(zip(("repeat", "file", "exit"), arguments)), **keywords}
        emit_event(exit_timer=float(timeout) if options.get("exit") else 0)

    faulthandler.dump_traceback_later = start_timer
    call_after(faulthandler, "cancel_dump_traceback_later", lambda _: emit_event(exit_timer=0))
