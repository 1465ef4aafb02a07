"""Runs speculative tasks on a pool of threads, each with an executor of its own."""

import logging
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, ExitStack, contextmanager
from typing import Any, Protocol

from crashlab.primitives.errors import CouldNotRunError, InvalidInputError, RunCancelledError
from crashlab.primitives.progress import Progress
from crashlab_worker.trials.speculation.admission import AdmissionGate, SpeculativeTask
from crashlab_worker.trials.speculation.job_cursor import JobCursor
from crashlab_worker.trials.speculation.job_table import JobTable
from crashlab_worker.trials.speculation.scope import SpeculationScope

logger = logging.getLogger(__name__)


class SpeculativeExecutor(Protocol):
    """The part of `TrialExecutor` that a `Speculator` uses."""

    job_cursor: JobCursor[Any] | None

    def use_progress(self, progress: Progress) -> AbstractContextManager[None]: ...


class Speculator[Executor: SpeculativeExecutor]:
    """The threads, executors and job table of one run. The executors are kept, as they pin toolchains."""

    def __init__(
        self, core_count: int, create_executor: Callable[[], AbstractContextManager[Executor]]
    ) -> None:
        self._core_count, self._create_executor = core_count, create_executor
        self._table: JobTable[Any] = JobTable()
        self._gate = AdmissionGate(core_count)
        # A task that waits for another task's job occupies a thread but no core.
        self._thread_pool = ThreadPoolExecutor(4 * core_count, "speculation")
        self._executor_stack = ExitStack()
        self._idle_executors: list[Executor] = []
        self._is_closed = False

    def close(self) -> None:
        """Stop the tasks, and close their executors."""
        self._is_closed = True
        with self._executor_stack:
            self._thread_pool.shutdown(cancel_futures=True)

    @contextmanager
    def open_scope(self, executor: Executor, progress: Progress) -> Iterator[SpeculationScope[Executor]]:
        """Yield a scope for the tasks that predict the jobs of `executor`, and stop them on exit.

        `progress` cancels the tasks and receives the messages of their installs.
        """
        if executor.job_cursor is None:
            executor.job_cursor = JobCursor(self._table, self._gate)
        cursor, tasks = executor.job_cursor, list[SpeculativeTask]()
        progress = progress.with_cancel_condition(lambda: self._is_closed)

        def submit_task(function: Callable[[Executor], object], skipped_count: int) -> SpeculativeTask:
            tasks.append(task := SpeculativeTask())
            if self._core_count > 1 and not progress.cancellation.is_cancelled:
                self._thread_pool.submit(
                    self._run_task, function, cursor.create_fork(task, skipped_count), progress
                )
            return task

        try:
            yield SpeculationScope(submit_task, self._core_count - 1)
        finally:
            for task in tasks:
                task.withdraw()
            # A task exits its scope when the search takes over, and the search still needs the running installs.
            if cursor.task is None:
                progress.cancellation.cancel()

    def _run_task(
        self, function: Callable[[Executor], object], cursor: JobCursor[Any], progress: Progress
    ) -> None:
        if progress.cancellation.is_cancelled or (cursor.task and cursor.task.is_withdrawn):
            return
        try:
            with self._borrow_executor() as executor, executor.use_progress(progress):
                executor.job_cursor = cursor
                function(executor)
        except RunCancelledError, CouldNotRunError, InvalidInputError:
            # If the search needs the same job, it gets the error itself.
            pass
        except Exception:
            logger.exception("A speculative task failed")

    @contextmanager
    def _borrow_executor(self) -> Iterator[Executor]:
        try:
            executor = self._idle_executors.pop()
        except IndexError:
            executor = self._executor_stack.enter_context(self._create_executor())
        try:
            yield executor
        finally:
            self._idle_executors.append(executor)
