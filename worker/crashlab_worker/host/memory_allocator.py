"""Reserves the host's memory for trials, so that concurrent runs never overcommit it."""

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

from crashlab.primitives.progress import Progress
from crashlab.primitives.units import format_size

# Most triage trials finish within this time, and a preempted trial must restart.
_PREEMPTION_DELAY_SECONDS = 1


@dataclass(eq=False)
class IdleMemory:
    """Memory that a sandbox occupies between trials.

    Another run that needs it calls `evict` from its own thread.
    """

    size: int
    evict: Callable[[], None]


@dataclass(eq=False)
class _MemoryRequest:
    size: int
    is_preemptible: bool
    replaces: IdleMemory | None
    preempted: threading.Event = field(default_factory=threading.Event)


class MemoryAllocator:
    """Grants reservations in FIFO order, so that large cases do not starve."""

    def __init__(self, capacity: int) -> None:
        self.capacity = capacity
        self._condition = threading.Condition()
        self._waiting: list[_MemoryRequest] = []
        self._granted: list[_MemoryRequest] = []
        self._idle: list[IdleMemory] = []

    @contextmanager
    def reserve_memory(
        self, size: int, progress: Progress, is_preemptible: bool = False, replaces: IdleMemory | None = None
    ) -> Iterator[threading.Event]:
        """Block until `size` bytes are granted, and yield the reservation's preemption event.

        If `is_preemptible`, the request queues behind all others, and the caller must exit when the event is
        set. `size` includes `replaces`, which is no longer evicted once the reservation is granted.
        """
        request = _MemoryRequest(size, is_preemptible, replaces)
        self._acquire_memory(request, progress)
        try:
            yield request.preempted
        finally:
            with self._condition:
                self._granted.remove(request)
                self._condition.notify_all()

    def count_free_slots(self, size: int) -> int:
        """Return how many more reservations of `size` bytes would be granted without waiting."""
        with self._condition:
            reserved_bytes = sum(request.size for request in {*self._granted, *self._waiting})
        return max(0, self.capacity - reserved_bytes) // size

    def register_idle(self, idle_memory: IdleMemory) -> None:
        """Track `idle_memory` as evictable. Call this before the reservation that covers it ends."""
        with self._condition:
            self._idle.append(idle_memory)

    def unregister_idle(self, idle_memory: IdleMemory | None) -> None:
        """Stop tracking `idle_memory`. On return, its `evict` has finished or will never be called."""
        with self._condition:
            if idle_memory in self._idle:
                self._idle.remove(idle_memory)

    def _evict_idle(self) -> None:
        """Evict idle memory, oldest first, until the host is not overcommitted."""
        free_bytes = self.capacity - sum(reservation.size for reservation in self._granted)
        while self._idle and sum(idle_memory.size for idle_memory in self._idle) > free_bytes:
            self._idle.pop(0).evict()

    def _acquire_memory(self, request: _MemoryRequest, progress: Progress) -> None:
        def is_next() -> bool:
            return min(self._waiting, key=lambda other: other.is_preemptible) is request

        def can_grant() -> bool:
            return is_next() and self._get_shortfall(request) <= 0

        preempt_at = time.monotonic() + _PREEMPTION_DELAY_SECONDS
        with self._condition:
            self._waiting.append(request)
            must_wait = not can_grant()
        try:
            if must_wait:
                progress.report(f"Waiting for {format_size(request.size)} of memory")
            with self._condition:
                while not self._condition.wait_for(can_grant, timeout=0.1):
                    progress.raise_if_cancelled()
                    if is_next() and not request.is_preemptible and time.monotonic() > preempt_at:
                        self._preempt_requests(self._get_shortfall(request))
                self._granted.append(request)
                self.unregister_idle(request.replaces)
                self._evict_idle()
        finally:
            with self._condition:
                self._waiting.remove(request)
                self._condition.notify_all()

    def _get_shortfall(self, request: _MemoryRequest) -> int:
        return sum(reservation.size for reservation in self._granted) + request.size - self.capacity

    def _preempt_requests(self, shortfall: int) -> None:
        """Preempt the newest requests, which have made the least progress, but only if that frees `shortfall`
        bytes.
        """
        preemptible_requests = [reservation for reservation in self._granted if reservation.is_preemptible]
        if sum(reservation.size for reservation in preemptible_requests) >= shortfall:
            while shortfall > 0:
                preemptible_requests[-1].preempted.set()
                shortfall -= preemptible_requests.pop().size
