"""Confines the workload's threads to the cores that the worker assigns."""

import os

from . import counters

# A thread that starts during a pass inherits its creator's previous affinity, and needs another pass.
_MAX_PASSES = 3


class CoreAffinity:
    def __init__(self) -> None:
        self._allowed_cores = os.sched_getaffinity(0)
        self.cores = self._allowed_cores

    def set_cores(self, cores: list[int]) -> None:
        """Move every thread to `cores`, except those that the case has pinned to a subset of them."""
        previous_cores, self.cores = self.cores, set(cores)
        # gVisor renumbers the cores, and a container engine may have a different cpuset than the worker.
        if not self.cores <= self._allowed_cores:
            self.cores = set(sorted(self._allowed_cores)[: len(cores)])
        for _ in range(_MAX_PASSES if self.cores != previous_cores else 0):
            moved_count = sum(
                self._move_thread(thread_id, previous_cores)
                for _, thread_id in counters.list_workload_threads()
            )
            if not moved_count:
                return

    def _move_thread(self, thread_id: int, previous_cores: set[int]) -> bool:
        try:
            thread_cores = os.sched_getaffinity(thread_id)
            if thread_cores != previous_cores and thread_cores <= self.cores:
                return False
            os.sched_setaffinity(thread_id, self.cores)
        except OSError:
            return False
        return True
