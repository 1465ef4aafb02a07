"""Repeats a step on as many threads as the job's `concurrency`."""

import queue
import threading
from typing import Optional

from .driver import Step
from .events import emit_event
from .failures import InvalidCaseError, exit_immediately, report_failure
from .memory import read_memory_usage

_MAX_STEP_EVENT_COUNT = 500


def run_steps(step: Step, step_count: int, concurrency: int) -> None:
    if concurrency == 1:
        _repeat_step(step, step_count, emits_events=True)
        return
    start_barrier = threading.Barrier(concurrency)
    thread_errors: queue.Queue[Optional[BaseException]] = queue.Queue()

    def run_thread(index: int) -> None:
        try:
            start_barrier.wait()
            _repeat_step(step, step_count, emits_events=index == 0)
            thread_errors.put(None)
        except BaseException as error:
            thread_errors.put(error)

    threads = [
        threading.Thread(target=run_thread, args=(index,), daemon=True) for index in range(concurrency)
    ]
    for thread in threads:
        thread.start()
    for _ in threads:
        error = thread_errors.get()
        if error:
            report_failure(error)
            # Finalizing the interpreter while threads are in native code would itself crash.
            exit_immediately(1)
    for thread in threads:
        thread.join()


def _repeat_step(step: Step, step_count: int, emits_events: bool) -> None:
    stride = -(-step_count // _MAX_STEP_EVENT_COUNT)
    for step_number in range(1, step_count + 1):
        try:
            step()
        except SystemExit as error:
            # An exit status of 0 would be a pass, although the remaining steps did not run.
            raise InvalidCaseError(f"steps: step {step_number} called sys.exit({error.code!r})") from error
        if emits_events and (step_number % stride == 0 or step_number == step_count):
            emit_event(step=step_number, **read_memory_usage())
