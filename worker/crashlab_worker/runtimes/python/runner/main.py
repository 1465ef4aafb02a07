"""Reads a job and runs it, in this process or in a fork of it."""

import atexit
import faulthandler
import gc
import json
import os
import random
import signal
import sys
from typing import List, Optional

from .coverage import report_coverage
from .driver import BaseDriver
from .events import emit_event
from .failures import InvalidCaseError, exit_immediately, report_failure, summarize_error
from .jobs import PythonJob
from .script import run_script
from .steps import run_steps

# Removed from the environment, so that a script sees the same variables in warm and cold trials.
_WARM_MODE = os.environ.pop("CRASHLAB_WARM", None)


def serve_jobs(driver: BaseDriver, preloads: List[str]) -> None:
    # Exit handlers run in reverse order, so this one runs after those of the script and all libraries.
    atexit.register(report_coverage)
    job = _read_job(driver, preloads)
    if job is None:
        exit_immediately(0)
    _initialize_job_process()
    os.environ.update(job.get("variables", {}))
    if job.get("native_stack"):
        from .native_stack import install_crash_handler

        install_crash_handler()
    if job["script"] is not None:
        # As in a warm runner, this separates a framework that fails to load from a script that crashes.
        if preloads[:1] == [driver.module]:
            __import__(driver.module)
        run_script(driver, job["script"], job, is_forked=bool(_WARM_MODE))
        return
    exit_code = _run_workload(driver, job)
    if _WARM_MODE:
        # Freeing the model exposes heap corruption. Unloading the framework would take longer than the job.
        gc.collect()
        exit_immediately(exit_code)
    sys.exit(exit_code)


def _read_job(driver: BaseDriver, preloads: List[str]) -> Optional[PythonJob]:
    if not _WARM_MODE:
        job: PythonJob = json.loads(sys.stdin.buffer.readline())
        return job
    from .forks import wait_for_forked_job

    return wait_for_forked_job(driver, preloads, is_pooled=_WARM_MODE == "pooled")


def _initialize_job_process() -> None:
    with open(os.devnull) as null_file:
        os.dup2(null_file.fileno(), 0)
    if os.name == "nt":
        from . import windows

        windows.initialize_process()
    else:
        # The supervisor sends SIGURG to every process. It is ignored by default, so only this process prints
        # stacks.
        faulthandler.register(signal.SIGURG, all_threads=True)
        if hasattr(os, "register_at_fork"):
            os.register_at_fork(after_in_child=lambda: faulthandler.unregister(signal.SIGURG))
    random.seed()


def _run_workload(driver: BaseDriver, job: PythonJob) -> int:
    try:
        __import__(driver.module)
        random.seed(job["seed"])
        driver.configure(job)
        emit_event(phase="load")
        step = driver.prepare_step(job)
        if step:
            emit_event(phase="run")
            run_steps(step, job["steps"], job["concurrency"])
        if job["device"] == "cuda" and not driver.has_used_gpu() and step:
            raise InvalidCaseError("device: the framework fell back to the CPU")
    except Exception as error:
        report_failure(error)
        if driver.is_unsupported_gpu_error(error):
            emit_event(rejection=f"device: this release does not support this GPU: {summarize_error(error)}")
        return 1
    return 0
