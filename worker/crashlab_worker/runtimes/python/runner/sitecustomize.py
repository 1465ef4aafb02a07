"""Reports the exit status of a Python interpreter that a script starts through a shell, which may discard it.

`shells.py` puts this directory on PYTHONPATH, so `site` imports this file as a top-level module. The interpreter
forks: the child runs the program, and the parent waits, appends the status to the journal and exits with it.
"""

import importlib.machinery
import importlib.util
import json
import os
import signal
import sys
from contextlib import suppress

JOURNAL_VARIABLE = "CRASHLAB_JOURNAL"
_PR_SET_PDEATHSIG = 1
_FORWARDED_SIGNALS = ("SIGHUP", "SIGINT", "SIGQUIT", "SIGTERM", "SIGUSR1", "SIGUSR2")


def _has_python_parent() -> bool:
    """Return whether the parent is this interpreter. It then reads the status itself, and may be probing the CPU."""
    with suppress(OSError):
        return os.path.samefile(f"/proc/{os.getppid()}/exe", "/proc/self/exe")
    return False


def _fork_monitored_child(journal_path: str) -> None:
    """Fork, and return only in the child. The parent waits for it and exits with its status."""
    import ctypes

    pid = os.fork()
    if pid == 0:
        ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, int(signal.SIGKILL))
        return
    exit_code = 1
    try:
        exit_code = _monitor_child(pid, journal_path)
    finally:
        # `site` ignores an exception, and would then run the program a second time.
        os._exit(exit_code)


def _monitor_child(pid: int, journal_path: str) -> int:
    """Return the exit code of `pid`, or raise its fatal signal in this process."""
    for name in _FORWARDED_SIGNALS:
        signal.signal(signal.Signals[name], lambda number, _: os.kill(pid, number))
    status = os.waitpid(pid, 0)[1]
    if os.WIFSIGNALED(status):
        fatal_signal = signal.Signals(os.WTERMSIG(status))
        _append_event(journal_path, child_fault=fatal_signal.name)
        if fatal_signal != signal.SIGKILL:
            signal.signal(fatal_signal, signal.SIG_DFL)
        os.kill(os.getpid(), fatal_signal)
    elif status:
        _append_event(journal_path, child_exit=os.WEXITSTATUS(status))
    return os.WEXITSTATUS(status)


def _append_event(journal_path: str, **fields: object) -> None:
    with suppress(OSError), open(journal_path, "a") as journal:
        journal.write(f"{json.dumps(fields)}\n")


def _run_shadowed_module() -> None:
    """Run the interpreter's or the case's `sitecustomize`, if there is one."""
    spec = importlib.machinery.PathFinder.find_spec(__name__)
    if spec and spec.loader:
        sys.modules[__name__] = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(sys.modules[__name__])


if __name__ == "sitecustomize":
    sys.path[:] = [entry for entry in sys.path if entry != os.path.dirname(__file__)]
    if JOURNAL_VARIABLE in os.environ and not _has_python_parent():
        _fork_monitored_child(os.environ[JOURNAL_VARIABLE])
    _run_shadowed_module()
