"""Admits speculative work only to cores and memory that the search and other runs leave free."""

import itertools
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Literal

from crashlab.primitives.cancellation import CancellationToken

# computing: the search is between jobs, and is about to need a core and memory.
# executing: the search's job holds them.
# waiting:   the search needs neither until a speculative job ends.
SearchState = Literal["computing", "executing", "waiting"]

_POLL_INTERVAL_SECONDS = 0.05
# Stopping a job discards its warm runner, which takes about this long to start again.
_WITHDRAWAL_GRACE_SECONDS = 2


@dataclass(eq=False)
class SpeculativeTask:
    """The handle of a function that runs ahead of the search. Tasks are admitted in order of creation."""

    number: int = field(default_factory=itertools.count().__next__)
    _withdrawal_time: float | None = None

    @property
    def is_withdrawn(self) -> bool:
        return self._withdrawal_time is not None

    @property
    def is_expired(self) -> bool:
        """Whether the task's running job should be stopped, unless the search requires it."""
        withdrawal_time = self._withdrawal_time
        return withdrawal_time is not None and time.monotonic() > withdrawal_time + _WITHDRAWAL_GRACE_SECONDS

    def withdraw(self) -> None:
        """Let the task start no further job or install. A running install continues."""
        if self._withdrawal_time is None:
            self._withdrawal_time = time.monotonic()


class AdmissionGate:
    """Keeps the search and its speculative tasks within `core_count` cores. The search never waits here."""

    def __init__(self, core_count: int) -> None:
        self._core_count = core_count
        self._condition = threading.Condition()
        self._search_state: SearchState = "computing"
        self._waiting_tasks: list[SpeculativeTask] = []
        self._admitted_count = 0

    @contextmanager
    def use_search_state(self, state: SearchState) -> Iterator[None]:
        with self._condition:
            self._search_state = state
            self._condition.notify_all()
        try:
            yield
        finally:
            self._search_state = "computing"

    @contextmanager
    def admit_task(
        self, task: SpeculativeTask, count_free_slots: Callable[[], int], cancellation: CancellationToken
    ) -> Iterator[None]:
        """Block until `task` may use a core. Raises `RunCancelledError`, also if `task` is withdrawn.

        `count_free_slots` returns how many more trials fit in the host's free cores and memory.
        """
        cancellation = cancellation.with_condition(lambda: task.is_withdrawn)
        with self._condition:
            self._waiting_tasks.append(task)
            try:
                cancellation.raise_if_cancelled()
                while not self._can_admit(task, count_free_slots):
                    self._condition.wait(_POLL_INTERVAL_SECONDS)
                    cancellation.raise_if_cancelled()
                self._admitted_count += 1
            finally:
                self._waiting_tasks.remove(task)
                self._condition.notify_all()
        try:
            yield
        finally:
            with self._condition:
                self._admitted_count -= 1
                self._condition.notify_all()

    def _can_admit(self, task: SpeculativeTask, count_free_slots: Callable[[], int]) -> bool:
        return (
            task is min(self._waiting_tasks, key=lambda waiting_task: waiting_task.number)
            and self._admitted_count + (self._search_state != "waiting") < self._core_count
            and count_free_slots() > (self._search_state == "computing")
        )
