"""The time that a completion may take."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager


class CompletionBudget:
    """Counts the time since its creation, without installs and without the blocks of `exclude_time`."""

    def __init__(
        self,
        seconds: float,
        get_install_seconds: Callable[[], float],
        clock: Callable[[], float] = time.monotonic,
    ) -> None:
        """`get_install_seconds` returns the total time spent installing, including a running install."""
        self.total_seconds = seconds
        self._clock, self._get_install_seconds = clock, get_install_seconds
        self._start_time = self._read_clock()

    @property
    def elapsed_seconds(self) -> float:
        return self._read_clock() - self._start_time

    @property
    def is_exhausted(self) -> bool:
        return self.elapsed_seconds >= self.total_seconds

    @contextmanager
    def exclude_time(self) -> Iterator[None]:
        """Do not count the enclosed block, such as a download that is not an install."""
        block_start_time = self._read_clock()
        try:
            yield
        finally:
            self._start_time += self._read_clock() - block_start_time

    def _read_clock(self) -> float:
        return self._clock() - self._get_install_seconds()
