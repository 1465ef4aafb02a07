"""A clock for a run's time budgets that does not count delays caused by other load on the host."""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

from crashlab_worker.sandbox.sandbox import MAX_CPU_WAIT_FACTOR

# A sandbox reports the delays, and is untrusted. A budget is extended by at most the same factor as a timeout.
_MAX_EXCLUDED_FRACTION = MAX_CPU_WAIT_FACTOR / (MAX_CPU_WAIT_FACTOR + 1)


class RunClock:
    """Shared by all executors of a run. It is thread-safe."""

    def __init__(self) -> None:
        self.active_trial_count = 0
        self._lock = threading.Lock()
        self._start_time = time.monotonic()
        self._excluded_seconds = self._latest_time = 0.0

    def read_time(self) -> float:
        with self._lock:
            self._latest_time = max(self._latest_time, time.monotonic() - self._excluded_seconds)
            return self._latest_time

    @contextmanager
    def track_trial(self) -> Iterator[None]:
        with self._lock:
            self.active_trial_count += 1
        try:
            yield
        finally:
            with self._lock:
                self.active_trial_count -= 1

    def exclude_cpu_wait(self, seconds: float) -> None:
        """Exclude `seconds` that a trial lost, unless it may have lost them to another trial of this run."""
        with self._lock:
            if self.active_trial_count == 1:
                max_seconds = _MAX_EXCLUDED_FRACTION * (time.monotonic() - self._start_time)
                self._excluded_seconds = min(self._excluded_seconds + seconds, max_seconds)
