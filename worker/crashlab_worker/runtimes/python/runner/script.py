"""Runs a script as `python repro.py` would."""

import ast
import atexit
import builtins
import importlib.machinery
import os
import random
import sys
import threading
import traceback
import types
from typing import Any, Callable, List, Optional, Sequence, Tuple

from . import coverage
from .children import watch_children
from .driver import BaseDriver
from .errors import install_recorders, record_error
from .events import emit_event, redirect_events
from .failures import (
    InvalidCaseError,
    exit_immediately,
    print_error,
    reject_and_exit,
    report_failure,
    summarize_error,
)
from .hooks import call_before
from .imports import call_after_import
from .jobs import ObserverSettings, Probe, PythonJob
from .probes import compile_with_probes, replace_function_code
from .shells import watch_shells
from .testing import run_pytest, run_unittest, watch_tests
from .timers import watch_exit_timer
from .watchdog import WATCHDOG
from .workers import watch_workers


def run_script(driver: BaseDriver, name: str, job: PythonJob, is_forked: bool) -> None:
    """Run the script `name` as `__main__`.

    Returns or raises SystemExit, so that the interpreter joins threads and runs exit handlers.
    """
    path = os.path.abspath(name) if sys.version_info >= (3, 9) else name
    source, code = _compile_script(path, job.get("probes", []))
    exit_handler = _ExitHandler(driver, job)
    if job["seed"] is not None:
        random.seed(job["seed"])
    call_after_import("numpy.random", lambda: sys.modules["numpy.random"].seed(job["seed"]))
    call_after_import(driver.module, lambda: _configure_driver(driver, job))
    if "probes" in job:
        _observe_script(path, driver.module, job)
    sys.argv[:] = [name]
    sys.path.insert(0, os.path.dirname(os.path.abspath(name)))
    main_module = _create_main_module(path)
    emit_event(phase="run")
    try:
        if job["test_runner"] == "pytest":
            run_pytest(path)
        exec(code, vars(main_module))
        if job["test_runner"] == "unittest":
            run_unittest()
    except SystemExit as system_exit:
        exit_handler.has_failed = system_exit.code not in (0, None)
        if os.getpid() == exit_handler.pid:
            _report_exit(system_exit, source, path)
        raise
    except BaseException as error:
        exit_handler.has_failed = True
        # The outcome is known, and shutting down the framework would take several times as long as the job.
        exit_handler.exit_code = 1 if is_forked else None
        record_error("uncaught" if os.getpid() == exit_handler.pid else "child", error)
        _report_uncaught_error(driver, error)
        sys.exit(1)


def _observe_script(path: str, framework_module: str, job: PythonJob) -> None:
    flags_path = coverage.create_flags(job["statement_count"], framework_module)
    WATCHDOG.main_pid = os.getpid()
    for name in ("_exit", "execv", "execve"):
        call_before(os, name, coverage.report_coverage)
    watch_tests(path, job["probes"])
    watch_exit_timer()
    _observe_process(
        {
            "script_path": os.path.abspath(path),
            "flags_path": flags_path,
            "framework_module": framework_module,
            "probes": job["probes"],
        }
    )


def observe_spawned_child(settings: ObserverSettings) -> None:
    """Install the hooks in an interpreter that `multiprocessing` spawned, after it has imported the script."""
    redirect_events(coverage.get_journal_path(settings["flags_path"]))
    coverage.map_flags(settings["flags_path"])
    WATCHDOG.main_pid = 0
    _observe_process(settings)
    _install_thread_error_hook(lambda error: None)
    replace_function_code(
        _compile_script(settings["script_path"], settings["probes"])[1], settings["script_path"]
    )


def _observe_process(settings: ObserverSettings) -> None:
    install_recorders()
    call_after_import(settings["framework_module"], coverage.mark_framework_imported)
    journal_path = coverage.get_journal_path(settings["flags_path"])
    watch_shells(journal_path)
    watch_children(journal_path)
    watch_workers(settings)


def _compile_script(path: str, probes: Sequence[Probe]) -> Tuple[str, types.CodeType]:
    try:
        with open(path, encoding="utf-8") as file:
            source = file.read()
        return source, compile_with_probes(source, path, probes)
    except (SyntaxError, ValueError, RecursionError, MemoryError) as error:
        print_error(error)
        reject_and_exit(
            f"script: Python 3.{sys.version_info[1]} cannot compile the script: {summarize_error(error)}"
        )


def _report_exit(system_exit: SystemExit, source: str, path: str) -> None:
    """Emit the line that raised `system_exit`. A script without a GPU or arguments may exit before any work."""
    frames = traceback.walk_tb(system_exit.__traceback__)
    lines = [line for frame, line in frames if frame.f_code.co_filename == path]
    emit_event(exit_line=lines[-1] if lines else 0)
    if lines and system_exit.code in (0, None) and lines[0] < ast.parse(source).body[-1].lineno:
        emit_event(difference=f"the script exited with 0 at line {lines[-1]}, before its end")


def _create_main_module(path: str) -> types.ModuleType:
    main_module = types.ModuleType("__main__")
    loader = importlib.machinery.SourceFileLoader("__main__", path)
    vars(main_module).update(
        __file__=path, __cached__=None, __builtins__=builtins, __loader__=loader, __annotations__={}
    )
    # multiprocessing keeps a second name for the main module.
    for name in {"__main__", "__mp_main__"} & set(sys.modules):
        sys.modules[name] = main_module
    return main_module


def _configure_driver(driver: BaseDriver, job: PythonJob) -> None:
    try:
        driver.configure(job)
    except InvalidCaseError as error:
        reject_and_exit(str(error))


def _report_uncaught_error(driver: BaseDriver, error: BaseException) -> None:
    if sys.excepthook is sys.__excepthook__:
        print_error(error)
    else:
        frames = error.__traceback__ and error.__traceback__.tb_next
        sys.excepthook(type(error), error.with_traceback(frames), frames)
    if driver.is_unsupported_gpu_error(error):
        emit_event(rejection=f"device: this release does not support this GPU: {summarize_error(error)}")


class _ExitHandler:
    """Sets the final exit status, after the script's threads and exit handlers have finished."""

    def __init__(self, driver: BaseDriver, job: PythonJob) -> None:
        self.has_failed = False
        self.exit_code: Optional[int] = None
        self._driver = driver
        self._is_cuda = job["device"] == "cuda"
        self.pid = os.getpid()
        self._thread_errors: List[BaseException] = []
        _install_thread_error_hook(self._thread_errors.append)
        # Exit handlers run in reverse order, so this one runs after the script's.
        atexit.register(self._finalize_exit)

    def _finalize_exit(self) -> None:
        WATCHDOG.poll_children()
        if self.exit_code:
            exit_immediately(self.exit_code)
        if self.has_failed or os.getpid() != self.pid:
            return
        if self._thread_errors:
            exit_immediately(1)
        try:
            if self._is_cuda and not (self._driver.module in sys.modules and self._driver.has_used_gpu()):
                raise InvalidCaseError(
                    "device: the script never used the GPU; set device to cpu, or move the data to the GPU"
                )
        except Exception as error:
            record_error("uncaught", error)
            report_failure(error)
            exit_immediately(1)


def _install_thread_error_hook(on_error: Callable[[BaseException], None]) -> None:
    # Before Python 3.8 there is no hook, but a thread formats an uncaught exception with `_format_exc`.
    name = "excepthook" if hasattr(threading, "excepthook") else "_format_exc"
    original_hook = getattr(threading, name, traceback.format_exc)

    def handle_thread_error(*arguments: Any) -> Any:
        error = arguments[0].exc_value if arguments else sys.exc_info()[1]
        if error is not None and not isinstance(error, SystemExit):
            on_error(error)
            record_error("thread", error)
            WATCHDOG.report_error()
        return original_hook(*arguments)

    setattr(threading, name, handle_thread_error)
