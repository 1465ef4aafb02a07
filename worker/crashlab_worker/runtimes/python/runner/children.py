"""Reports failed child processes, since the script may then exit with 0, raise another error or block forever."""

import functools
import importlib
import os
import signal
import sys
from typing import Any, Dict, Optional, Set, Tuple

from .errors import record_text
from .events import emit_event
from .hooks import call_after, call_before, is_called_by_library
from .imports import call_after_import
from .signals import FAULT_SIGNALS, WINDOWS_FAULT_STATUSES
from .watchdog import WATCHDOG

# A shell reports its command's fatal signal as this offset plus the signal number.
_SHELL_SIGNAL_OFFSET = 128
_MAX_OUTPUT_CHARACTERS = 9000
_sent_signals: Set[Tuple[int, int]] = set()
# `os.waitpid`, with which asyncio reaps a child, gives only a process ID.
_commands_by_pid: Dict[int, object] = {}


def watch_children(journal_path: str) -> None:
    if os.name == "nt":
        _watch_windows_statuses()
    else:
        _watch_signals()
    call_after_import("subprocess", lambda: _watch_subprocesses(journal_path))


def _watch_windows_statuses() -> None:
    # With PYTHONFAULTHANDLER, a Python child exits with 3 for every fault.
    os.environ.pop("PYTHONFAULTHANDLER", None)
    call_after(
        importlib.import_module("_winapi"), "GetExitCodeProcess", lambda code, *_: _check_exit(None, code)
    )
    call_after(os, "system", lambda code, command="": _check_exit(None, code, command))


def _watch_signals() -> None:
    for name in ("kill", "killpg"):
        call_before(os, name, lambda *arguments: _sent_signals.add(arguments))
    call_after(os, "system", lambda status, command="": _check_exit(None, _decode_status(status), command))
    for name in ("wait", "waitpid"):
        call_after(
            os, name, lambda wait_result, *_: _check_exit(wait_result[0], _decode_status(wait_result[1]))
        )
    call_after(os, "fork", watch_pid)
    forkserver = "multiprocessing.popen_forkserver"
    call_after_import(forkserver, lambda: _watch_polls(sys.modules[forkserver].Popen))


def _watch_polls(popen_class: Any) -> None:
    """Wrap `popen_class.poll`, which may detect a child's exit without calling `os.waitpid`."""
    call_after(popen_class, "poll", lambda code, process, *_: _check_exit(process.pid, code or 0))


def _watch_subprocesses(journal_path: str) -> None:
    popen_class = sys.modules["subprocess"].Popen
    _watch_polls(popen_class)
    call_after(popen_class, "__init__", lambda _, process, *__: _watch_subprocess(process))
    call_after(popen_class, "wait", lambda code, process, *_: _check_exit(process.pid, code, process.args))
    call_after(
        popen_class,
        "communicate",
        lambda outputs, process, *_: _record_output(process, outputs, journal_path),
    )


def _watch_subprocess(process: Any) -> None:
    if os.name != "nt":
        _commands_by_pid[process.pid] = process.args
        watch_pid(process.pid, process.args)
    else:
        WATCHDOG.watch_child(lambda: process.poll() is not None)


def _record_output(process: Any, outputs: Tuple[Any, Any], journal_path: str) -> None:
    """Record the captured output of a failed child, which appears nowhere else."""
    output = outputs[1] or outputs[0]
    # A shell may exit with 0 after its interpreter wrote a failure to the journal.
    has_failed = process.returncode or os.path.exists(journal_path)
    if has_failed and output and not is_called_by_library():
        tail = output[-_MAX_OUTPUT_CHARACTERS:]
        record_text("output", tail.decode(errors="replace") if isinstance(tail, bytes) else tail)


def watch_pid(pid: int, command: object = "") -> None:
    if pid:
        WATCHDOG.watch_child(functools.partial(_poll_pid, pid, command))


def _poll_pid(pid: int, command: object) -> bool:
    """Return whether `pid` has exited, and report its status without reaping it."""
    try:
        wait_result = os.waitid(os.P_PID, pid, os.WEXITED | os.WNOHANG | os.WNOWAIT)
    except ChildProcessError:
        return True
    if wait_result:
        _report_exit(
            pid,
            wait_result.si_status if wait_result.si_code == os.CLD_EXITED else -wait_result.si_status,
            command,
        )
    return wait_result is not None


def _decode_status(status: int) -> int:
    return -os.WTERMSIG(status) if os.WIFSIGNALED(status) else os.WEXITSTATUS(status)


def _check_exit(pid: Optional[int], code: int, command: object = "") -> None:
    if code and not is_called_by_library():
        _report_exit(pid, code, command)


def _report_exit(pid: Optional[int], code: int, command: object) -> None:
    fault = _find_fault(pid, code)
    if fault:
        emit_event(child_fault=fault)
        WATCHDOG.report_fault()
    elif code > 0:
        if "python" in str(command or _commands_by_pid.get(pid or 0)):
            emit_event(child_exit=code)
        WATCHDOG.report_error()


def _find_fault(pid: Optional[int], code: int) -> Optional[str]:
    if os.name == "nt":
        status = f"0x{code & 0xFFFFFFFF:08X}"
        return status if status in WINDOWS_FAULT_STATUSES else None
    signal_number = -code if code < 0 else code - _SHELL_SIGNAL_OFFSET
    return next(
        (
            name
            for name in FAULT_SIGNALS
            if signal_number == signal.Signals[name] and (pid, signal_number) not in _sent_signals
        ),
        None,
    )
