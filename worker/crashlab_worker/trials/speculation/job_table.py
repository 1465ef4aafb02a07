"""Shares job results between a serial search and the speculative tasks that run ahead of it."""

import threading
from collections import deque
from collections.abc import Hashable
from dataclasses import dataclass, field

from crashlab.primitives.cancellation import CancellationToken

# Both bound the memory for job output. An evicted result only costs a repeated job.
_MAX_ENTRY_COUNT = 256
_MAX_CONSUMED_ENTRY_COUNT = 16
_POLL_INTERVAL_SECONDS = 0.05


@dataclass(eq=False)
class JobEntry[Value]:
    """One execution of a job. The thread that claimed it must call `JobTable.release_entry`."""

    identity: Hashable
    # None until the job has finished, and if it raised an exception.
    result: Value | None = None
    # Whether the search has requested this job.
    is_required: bool = False
    released: threading.Event = field(default_factory=threading.Event)

    def wait_for_release(self, cancellation: CancellationToken) -> None:
        while not self.released.wait(_POLL_INTERVAL_SECONDS):
            cancellation.raise_if_cancelled()


class JobTable[Value]:
    """The running and finished jobs of one run. It is thread-safe."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._entries: dict[Hashable, JobEntry[Value]] = {}
        self._consumed_identities: deque[Hashable] = deque()

    def find_entry(self, identity: Hashable) -> JobEntry[Value] | None:
        with self._lock:
            return self._entries.get(identity)

    def claim_entry(self, identity: Hashable) -> JobEntry[Value] | None:
        """Return a new entry for the caller to execute, or None if another thread has claimed `identity`."""
        with self._lock:
            if identity in self._entries:
                return None
            if len(self._entries) >= _MAX_ENTRY_COUNT:
                del self._entries[next(iter(self._entries))]
            entry = self._entries[identity] = JobEntry(identity)
            return entry

    def release_entry(self, entry: JobEntry[Value]) -> None:
        """Wake the threads that wait for `entry`. If it has no result, one of them can claim the job again."""
        with self._lock:
            if entry.result is None and self._entries.get(entry.identity) is entry:
                del self._entries[entry.identity]
        entry.released.set()

    def mark_consumed(self, identity: Hashable) -> None:
        """Record that the search has used a result. It is kept briefly, for tasks that are behind the search."""
        with self._lock:
            self._consumed_identities.append(identity)
            if len(self._consumed_identities) > _MAX_CONSUMED_ENTRY_COUNT:
                self._entries.pop(self._consumed_identities.popleft(), None)
