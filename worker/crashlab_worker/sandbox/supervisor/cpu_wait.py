"""Measures the time that a job loses to other load on the host, which its timeout does not count."""

import time

from . import counters

# A job whose threads are runnable for this fraction of its cores' time could have used more cores.
_SATURATED_FRACTION = 0.75


def compute_lost_seconds(
    elapsed_seconds: float,
    used_seconds: float,
    queued_seconds: float,
    busy_seconds: float,
    core_count: int,
    max_core_count: int,
) -> float:
    """Return how much of `elapsed_seconds` a job would not have needed on an idle host.

    `used_seconds` is the job's CPU time, `queued_seconds` its threads' total time in run queues, and
    `busy_seconds` the total time in which its `core_count` cores were not idle. On an idle host it would have
    `max_core_count` cores.
    """
    # Threads that queue behind each other are not delayed by the host, so demand is limited to the busy time.
    demanded_seconds = min(used_seconds + queued_seconds, busy_seconds)
    if demanded_seconds >= _SATURATED_FRACTION * core_count * elapsed_seconds:
        demanded_seconds *= max(1, max_core_count / core_count)
    parallelism = max(1, demanded_seconds / elapsed_seconds)
    return max(0, demanded_seconds - used_seconds) / parallelism


class CpuWaitMeter:
    def __init__(self, max_core_count: int) -> None:
        self.total_seconds = 0.0
        self._max_core_count = max_core_count
        self._read_counters()

    def update(self, cores: set[int]) -> None:
        """Add the time lost since the previous update, during which the job had `cores`."""
        start_time, start_cpu_seconds = self.updated_at, self._cpu_seconds
        start_thread_times, start_idle_seconds = self._thread_times, self._idle_seconds
        self._read_counters()
        elapsed_seconds = self.updated_at - start_time
        running_seconds = queued_seconds = 0.0
        for thread_id, (total_running_seconds, total_queued_seconds) in self._thread_times.items():
            start_running_seconds, start_queued_seconds = start_thread_times.get(thread_id, (0, 0))
            running_seconds += max(0, total_running_seconds - start_running_seconds)
            queued_seconds += max(0, total_queued_seconds - start_queued_seconds)
        idle_seconds = sum(
            self._idle_seconds.get(core, 0) - start_idle_seconds.get(core, 0) for core in cores
        )
        self.total_seconds += compute_lost_seconds(
            elapsed_seconds,
            # The per-thread times are more precise, but omit threads that have exited.
            max(running_seconds, self._cpu_seconds - start_cpu_seconds),
            queued_seconds,
            len(cores) * elapsed_seconds - idle_seconds,
            len(cores),
            self._max_core_count,
        )

    def _read_counters(self) -> None:
        self.updated_at = time.monotonic()
        self._idle_seconds = counters.read_idle_seconds()
        self._cpu_seconds = counters.read_sandbox_cpu_seconds()
        self._thread_times = counters.read_thread_times()
