"""Reports exceptions in a script's futures and `multiprocessing` workers, which the script may never read."""

import functools
import os
import runpy
import sys
from contextlib import suppress
from typing import Any

from .children import watch_pid
from .errors import record_error
from .hooks import call_after, call_before, is_called_by_library
from .imports import call_after_import
from .jobs import ObserverSettings
from .watchdog import WATCHDOG

_START_PATH = os.path.join(os.path.dirname(os.path.abspath(__file__)), "start.py")
_SETTINGS_ATTRIBUTE = "_crashlab_settings"


def watch_workers(child_settings: ObserverSettings) -> None:
    """Install the hooks. `child_settings` is passed to `script.observe_spawned_child` in a spawned interpreter."""
    call_after_import("multiprocessing.process", lambda: _watch_processes(child_settings))
    call_after_import("multiprocessing.pool", _watch_pools)
    for module, name in (("thread", "ThreadPoolExecutor"), ("process", "ProcessPoolExecutor")):
        path = f"concurrent.futures.{module}"
        call_after_import(path, functools.partial(_watch_executor, path, name))


def _watch_executor(module: str, name: str) -> None:
    call_after(getattr(sys.modules[module], name), "submit", _watch_future)


def _watch_future(future: Any, *_: Any) -> None:
    if not is_called_by_library():
        future.add_done_callback(
            lambda completed_future: _record_failure(
                None if completed_future.cancelled() else completed_future.exception()
            )
        )


def _watch_pools() -> None:
    def check_result(_: Any, index: Any, result: Any) -> None:
        has_succeeded, value = result
        if not has_succeeded:
            _record_failure(value)

    for name in ("ApplyResult", "MapResult", "IMapIterator", "IMapUnorderedIterator"):
        call_before(getattr(sys.modules["multiprocessing.pool"], name), "_set", check_result)


def _record_failure(error: Any) -> None:
    if error is not None:
        record_error("future", error)
        WATCHDOG.report_error()


class _ChildSetup:
    """Installs the hooks in a spawned child when it is unpickled, which follows the import of the script."""

    def __init__(self, settings: ObserverSettings) -> None:
        self._settings = settings

    def __reduce__(self) -> Any:
        return runpy.run_path, (_START_PATH, {"CHILD_SETTINGS": self._settings}, "crashlab_child")


def _watch_processes(child_settings: ObserverSettings) -> None:
    process_class = sys.modules["multiprocessing.process"].BaseProcess
    start = process_class.start

    @functools.wraps(start)
    def start_with_observer(process: Any) -> None:
        vars(process)[_SETTINGS_ATTRIBUTE] = _ChildSetup(child_settings)
        try:
            start(process)
        finally:
            del vars(process)[_SETTINGS_ATTRIBUTE]
        _watch_process(process._popen)

    process_class.start = start_with_observer
    call_before(process_class, "_bootstrap", lambda process, *_: _watch_run(process))


def _watch_process(popen: Any) -> None:
    if os.name != "nt" and popen.method == "spawn":
        watch_pid(popen.pid)
    elif popen.method != "fork":
        WATCHDOG.watch_child(_create_poll(popen))


def _create_poll(popen: Any) -> Any:
    from multiprocessing.connection import wait

    has_ended = [False]

    def poll_child() -> bool:
        """Return whether the child has exited.

        Only one thread can read the status of a fork server's child, so this waits one poll for the script's
        thread.
        """
        with suppress(OSError, ValueError):
            if has_ended[0]:
                popen.poll()
            else:
                has_ended[0] = bool(wait([popen.sentinel], 0))
        return popen.returncode is not None

    return poll_child


def _watch_run(process: Any) -> None:
    """Record exceptions from `process.run`. Called in the child."""
    run = process.run
    vars(process).pop(_SETTINGS_ATTRIBUTE, None)

    def run_with_observer() -> None:
        del process.run
        try:
            run()
        except Exception as error:
            record_error("child", error)
            raise

    process.run = run_with_observer
