"""Routes a thread's jobs through the job table.

A job's identity is its key and the number of earlier jobs with that key. Both are fixed before the job starts,
so a search receives the same independent samples, in the same order, as it would without speculation.
"""

from collections import Counter
from collections.abc import Callable, Hashable
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field

from crashlab.primitives.progress import Progress
from crashlab_worker.trials.speculation.admission import AdmissionGate, SpeculativeTask
from crashlab_worker.trials.speculation.job_table import JobEntry, JobTable


@dataclass(frozen=True)
class SharedJob[Value]:
    # Equal for jobs whose results are interchangeable.
    key: Hashable
    execute: Callable[[Progress], Value]
    count_free_slots: Callable[[], int]
    # Called before a speculative task claims the job. It may raise `RunCancelledError` to end the task.
    check_speculation: Callable[[], None] = lambda: None


@dataclass
class JobCursor[Value]:
    """The position of one thread in the sequence of jobs. `task` is None for the search itself."""

    table: JobTable[Value]
    gate: AdmissionGate
    task: SpeculativeTask | None = None
    _job_counts: Counter[Hashable] = field(default_factory=Counter)
    _skipped_count: int = 0

    def create_fork(self, task: SpeculativeTask, skipped_count: int) -> JobCursor[Value]:
        """Return a cursor for `task` that is ahead of this one by `skipped_count` occurrences of each job."""
        return JobCursor(
            self.table, self.gate, task, self._job_counts.copy(), self._skipped_count + skipped_count
        )

    def acquire_slot(
        self, count_free_slots: Callable[[], int], progress: Progress
    ) -> AbstractContextManager[None]:
        """Block a speculative task until a core and memory are free. Raises `RunCancelledError`."""
        if self.task is None:
            return nullcontext()
        return self.gate.admit_task(self.task, count_free_slots, progress.cancellation)

    def run_job(self, job: SharedJob[Value], progress: Progress) -> Value:
        """Return the result of the next occurrence of `job`, which is executed unless another thread has done so."""
        identity = job.key, self._job_counts[job.key] + self._skipped_count
        self._job_counts[job.key] += 1
        result = None
        while result is None:
            if self.task:
                result = self._run_for_task(self.task, identity, job, progress)
            else:
                result = self._run_for_search(identity, job, progress)
        return result

    def _run_for_search(self, identity: Hashable, job: SharedJob[Value], progress: Progress) -> Value | None:
        if entry := self.table.claim_entry(identity):
            with self.gate.use_search_state("executing"):
                self._execute_entry(entry, job, progress)
        elif entry := self.table.find_entry(identity):
            entry.is_required = True
            if not entry.released.is_set():
                with self.gate.use_search_state("waiting"):
                    entry.wait_for_release(progress.cancellation)
        if entry and entry.result is not None:
            self.table.mark_consumed(identity)
        return entry.result if entry else None

    def _run_for_task(
        self, task: SpeculativeTask, identity: Hashable, job: SharedJob[Value], progress: Progress
    ) -> Value | None:
        if running_entry := self.table.find_entry(identity):
            running_entry.wait_for_release(progress.cancellation.with_condition(lambda: task.is_withdrawn))
            return running_entry.result
        with self.acquire_slot(job.count_free_slots, progress):
            job.check_speculation()
            if (entry := self.table.claim_entry(identity)) is None:
                return None
            self._execute_entry(
                entry, job, progress.with_cancel_condition(lambda: task.is_expired and not entry.is_required)
            )
            return entry.result

    def _execute_entry(self, entry: JobEntry[Value], job: SharedJob[Value], progress: Progress) -> None:
        """Store the job's result in `entry`. An exception is not shared, since its cause may be transient."""
        try:
            entry.result = job.execute(progress)
        finally:
            self.table.release_entry(entry)
