"""Divides the triage time budget among the steps."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from crashlab.primitives.errors import RunCancelledError
from crashlab.primitives.progress import Progress


class BudgetExceededError(Exception):
    """The current step has used its share of the budget. Its findings so far remain valid."""


class TimeBudget:
    """Tracks a soft deadline, after which no trial starts, and a hard one, at which `progress` is cancelled."""

    def __init__(
        self, seconds: float, progress: Progress, clock: Callable[[], float] = time.monotonic
    ) -> None:
        self._run_progress, self._clock = progress, clock
        self._start_time = clock()
        self._end_time = self._soft_deadline = self._hard_deadline = self._start_time + seconds
        self.progress = progress.with_cancel_condition(lambda: clock() >= self._hard_deadline)

    @property
    def elapsed_seconds(self) -> float:
        return self._clock() - self._start_time

    @property
    def remaining_seconds(self) -> float:
        """The time in which the current step may still start a trial."""
        return max(0.0, self._soft_deadline - self._clock())

    def check_deadline(self) -> None:
        """Raise RunCancelledError if the run was cancelled, or BudgetExceededError after the soft deadline."""
        self._run_progress.raise_if_cancelled()
        if not self.remaining_seconds:
            raise BudgetExceededError

    @contextmanager
    def allocate_fraction(self, fraction: float) -> Iterator[None]:
        """Limit the enclosed step to `fraction` of the remaining time.

        Raises BudgetExceededError at a deadline, or RunCancelledError if the run itself was cancelled.
        """
        now = self._clock()
        self._soft_deadline = now + fraction * (self._end_time - now)
        # An interrupted trial or install is wasted, so it may use half of the later steps' time.
        self._hard_deadline = (self._soft_deadline + self._end_time) / 2
        try:
            yield
        except RunCancelledError:
            self._run_progress.raise_if_cancelled()
            raise BudgetExceededError from None
        finally:
            self._soft_deadline = self._hard_deadline = self._end_time
