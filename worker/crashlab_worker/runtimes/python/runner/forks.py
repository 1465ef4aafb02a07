"""The warm runner: a fork server that imports the framework once and forks for each job."""

import atexit
import ctypes
import gc
import importlib
import json
import os
import signal
import sys
from typing import Any, Dict, List, Optional

from .cuda_state import is_cuda_initialised
from .driver import BaseDriver
from .events import emit_event
from .huge_pages import collapse_heap_pages
from .jobs import PythonJob
from .warmup import PrewarmedProcess


def wait_for_forked_job(driver: BaseDriver, preloads: List[str], is_pooled: bool) -> Optional[PythonJob]:
    """Return the next job in a forked process. The server process returns None at the end of its input."""
    initial_modules = set(sys.modules)
    preloaded_modules: List[str] = []
    # Exit handlers run in reverse order, so this one runs after the framework's.
    atexit.register(_skip_module_teardown, preloaded_modules)
    prewarmed_process = _warm_up(driver, preloads, is_pooled)
    if prewarmed_process and prewarmed_process.job:
        return prewarmed_process.job
    emit_event(ready=True)
    for line in sys.stdin.buffer:
        job: PythonJob = json.loads(line)
        if prewarmed_process and prewarmed_process.submit_job(job):
            child_pid = prewarmed_process.pid
        else:
            if preloads:
                driver.preload(job)
            _prepare_for_fork()
            preloaded_modules[:] = [name for name in sys.modules if name not in initial_modules]
            # If forking is unsafe, the job runs in this process and the next job needs a new runner.
            child_pid = os.fork() if _can_fork() else 0
        prewarmed_process = None
        if child_pid == 0:
            return job
        _, status, usage = os.wait4(child_pid, 0)
        emit_event(exit_status=_decode_wait_status(status), peak_memory=usage.ru_maxrss * 1024)
    return None


def _warm_up(driver: BaseDriver, preloads: List[str], is_pooled: bool) -> Optional[PrewarmedProcess]:
    """Import `preloads`. A pooled runner is idle, so it also preloads for any job and starts a prewarmed process."""
    is_full_warmup = is_pooled and bool(preloads)
    _preload_modules(driver, preloads)
    if is_full_warmup:
        driver.preload(None)
    _prepare_for_fork()
    if not _can_fork():
        return None
    collapse_heap_pages()
    return PrewarmedProcess(driver.run_warmup) if is_full_warmup and driver.run_warmup else None


def _preload_modules(driver: BaseDriver, preloads: List[str]) -> None:
    """Import `preloads`. A failure ends this runner, and the job then repeats the import in a new process."""
    added_variables = {name: value for name, value in driver.warm_variables if name not in os.environ}
    os.environ.update(added_variables)
    for name in preloads:
        importlib.import_module(name)
    for name in added_variables:
        del os.environ[name]


def _can_fork() -> bool:
    """Return whether this process has one thread and no CUDA context.

    A fork lacks the threads that an import started, so their library may hang or abort. Some libraries, such as
    OpenBLAS, stop their threads at the first fork and restart them on demand.
    """
    if _has_other_threads():
        os.waitpid(os.fork() or os._exit(0), 0)
    return not (_has_other_threads() or is_cuda_initialised())


def _has_other_threads() -> bool:
    return len(os.listdir("/proc/self/task")) > 1


def _skip_module_teardown(names: List[str]) -> None:
    """Leak the modules in `names`, since finalizing them at exit would copy most of their shared pages.

    The script's objects are still freed and native libraries still shut down, so a crash at exit still occurs.
    """
    modules = [sys.modules.pop(name, None) for name in names]
    ctypes.pythonapi.Py_IncRef(ctypes.py_object(modules))


def _prepare_for_fork() -> None:
    # A case's files are written after the last import. The first call imports modules, so it precedes the fork.
    importlib.invalidate_caches()
    # Python 3.6 keeps the cache entry of a PYTHONPATH directory that did not exist.
    for directory in [directory for directory, finder in sys.path_importer_cache.items() if finder is None]:
        del sys.path_importer_cache[directory]
    sys.stdout.flush()
    sys.stderr.flush()
    if hasattr(gc, "freeze"):
        # Otherwise a fork's first garbage collection copies every page that holds framework objects.
        gc.freeze()


def _decode_wait_status(status: int) -> Dict[str, Any]:
    if not os.WIFSIGNALED(status):
        return {"code": os.WEXITSTATUS(status)}
    names = {member.value: member.name for member in signal.Signals}
    return {"signal": names.get(os.WTERMSIG(status), f"SIG{os.WTERMSIG(status)}")}
