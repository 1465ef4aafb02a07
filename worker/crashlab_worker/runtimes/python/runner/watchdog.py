"""A thread that polls children that a script never waits for, and ends a script that is blocked after a failure."""

import _thread
import os
import re
import sys
import time
from contextlib import suppress
from typing import Callable, List, Optional

from .events import emit_event
from .failures import exit_immediately
from .hooks import is_called_by_library

_POLL_SECONDS = 0.1
# Long enough for a parent to print its child's output.
_GRACE_SECONDS = 3.0
_IDLE_CPU_SECONDS = 0.1
_BLOCKING_MODULES = re.compile(r"threading|queue|selectors|multiprocessing\.|concurrent\.futures\.")


class _Watchdog:
    """Runs its thread only while there are children or failures to monitor. `threading` does not list the thread."""

    def __init__(self) -> None:
        self.main_pid = os.getpid()
        # A library's children are not monitored, but the script may be waiting for one.
        self.has_library_children = False
        self._pid = 0
        self._reset_after_fork()

    def _reset_after_fork(self) -> None:
        if self._pid != os.getpid():
            self._pid, self._lock, self._is_running = os.getpid(), _thread.allocate_lock(), False
            self._polls: List[Callable[[], bool]] = []
            self._deadline: Optional[float] = None
            self._has_error = False

    def watch_child(self, poll: Callable[[], bool]) -> None:
        """Monitor a child process. `poll` returns whether it has exited."""
        if is_called_by_library():
            self.has_library_children = True
            return
        self._reset_after_fork()
        self._polls.append(poll)
        self._start_thread()

    def report_fault(self) -> None:
        self._reset_after_fork()
        if self._pid == self.main_pid and self._deadline is None:
            self._deadline = time.monotonic() + _GRACE_SECONDS
            self._start_thread()

    def report_error(self) -> None:
        self._reset_after_fork()
        if self._pid == self.main_pid:
            self._has_error = True
            self._start_thread()

    def poll_children(self) -> None:
        self._reset_after_fork()
        for poll in list(self._polls):
            if poll():
                with suppress(ValueError):
                    self._polls.remove(poll)

    def _start_thread(self) -> None:
        with self._lock, suppress(RuntimeError):
            if not self._is_running:
                _thread.start_new_thread(self._run_poll_loop, ())
                self._is_running = True

    def _run_poll_loop(self) -> None:
        idle_since, cpu_seconds = time.monotonic(), time.process_time()
        while self._has_work():
            time.sleep(_POLL_SECONDS)
            self.poll_children()
            now = time.monotonic()
            is_busy = self._polls or time.process_time() > cpu_seconds + _IDLE_CPU_SECONDS
            if is_busy or self.has_library_children or not (self._has_error and _is_blocked()):
                idle_since, cpu_seconds = now, time.process_time()
            if now > (self._deadline or idle_since + _GRACE_SECONDS):
                emit_event(blocked=True)
                exit_immediately(1)

    def _has_work(self) -> bool:
        with self._lock:
            self._is_running = bool(self._polls or self._deadline or self._has_error)
            return self._is_running


def _is_blocked() -> bool:
    """Return whether every other thread is waiting for a thread or process without a timeout."""
    frames = [frame for thread, frame in sys._current_frames().items() if thread != _thread.get_ident()]
    return all(
        _BLOCKING_MODULES.match(frame.f_globals.get("__name__", ""))
        and frame.f_locals.get("timeout") in (None, -1)
        for frame in frames
    )


WATCHDOG = _Watchdog()
