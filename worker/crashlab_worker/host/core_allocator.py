"""Divides the host's cores among the running trials of every crashlab process."""

import secrets
import threading
import time
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from crashlab_worker.host.core_claims import ClaimFile, CoreClaim, read_claims
from crashlab_worker.sandbox.sandbox import CoreAssignment
from crashlab_worker.sandbox.supervisor.counters import read_idle_seconds
from crashlab_worker.sandbox.thread_pools import MIN_THREAD_COUNT

# A trial that loses this fraction of its time to other load moves to cores that were idle for _MIN_IDLE_FRACTION.
_MIN_WAIT_FRACTION = 0.2
_MIN_IDLE_FRACTION = 0.5


def compute_core_share(total_count: int, other_claims: Collection[CoreClaim]) -> int:
    """Return how many of `total_count` cores a trial without a fixed count gets.

    Libraries start one thread per core, so two trials share two cores instead of having one each.
    """
    fixed_counts = [len(claim.cores) for claim in other_claims if claim.is_fixed]
    trial_count = len(other_claims) + 1
    unreserved_share = (total_count - sum(fixed_counts)) // (trial_count - len(fixed_counts))
    return min(total_count, max(MIN_THREAD_COUNT, unreserved_share, total_count // trial_count))


class CoreLease:
    """The cores of one trial. They change when `rebalance` is called."""

    def __init__(
        self, allocator: CoreAllocator, fixed_count: int | None, min_share: int, claim_file: ClaimFile | None
    ) -> None:
        self.claim = CoreClaim(frozenset(), fixed_count is not None)
        self.claim_file = claim_file
        # The number of cores that it would have on an idle host, and the fewest that it has had.
        self.max_core_count = self.min_core_count = min(
            fixed_count or len(allocator.cores), len(allocator.cores)
        )
        self._allocator, self._min_share = allocator, min_share
        # Processes with different caches cannot see each other's claims, so they start at different cores.
        offset = secrets.randbelow(len(allocator.cores))
        self._candidates = (*allocator.cores[offset:], *allocator.cores[:offset])
        self._preferred_cores: Collection[int] = ()
        self._sampled_at, self._idle_seconds = time.monotonic(), read_idle_seconds()

    @property
    def assignment(self) -> CoreAssignment:
        return CoreAssignment(self.claim.cores, self.max_core_count, self.rebalance)

    def rebalance(self, wait_seconds: float = 0) -> frozenset[int]:
        """Return the cores to use from now on. `wait_seconds` was lost to other load since the previous call."""
        self._find_idle_cores(wait_seconds)
        with self._allocator.lock:
            other_claims = self._allocator.list_claims(excluded_lease=self)
            core_count = self.max_core_count
            if not self.claim.is_fixed:
                core_count = max(
                    compute_core_share(core_count, other_claims), min(self._min_share, core_count)
                )
            claim_counts = Counter(core for claim in other_claims for core in claim.cores)
            ranked_cores = sorted(
                self._candidates,
                key=lambda core: (
                    core not in self._preferred_cores,
                    claim_counts[core],
                    core not in self.claim.cores,
                ),
            )
            claim = CoreClaim(frozenset(ranked_cores[:core_count]), self.claim.is_fixed)
            if claim != self.claim and self.claim_file:
                self.claim_file.write_claim(claim)
            self.claim, self.min_core_count = claim, min(self.min_core_count, core_count)
        return claim.cores

    def _find_idle_cores(self, wait_seconds: float) -> None:
        """Prefer the idle cores if this trial is delayed, since claims do not show other programs' load."""
        start_time, start_idle_seconds = self._sampled_at, self._idle_seconds
        self._sampled_at, self._idle_seconds = time.monotonic(), read_idle_seconds()
        elapsed_seconds = self._sampled_at - start_time
        if wait_seconds > _MIN_WAIT_FRACTION * elapsed_seconds:
            self._preferred_cores = {
                core
                for core, seconds in self._idle_seconds.items()
                if seconds - start_idle_seconds.get(core, 0) > _MIN_IDLE_FRACTION * elapsed_seconds
            }


class CoreAllocator:
    """Never blocks: the running trials' shares shrink when another starts, and grow when it ends."""

    def __init__(self, cores: Sequence[int], claim_directory: Path, cpu_quota: int | None = None) -> None:
        """`cpu_quota` is the number of cores' worth of CPU time that all trials may use together."""
        self.cores = cores
        self.slot_count = min(len(cores), cpu_quota or len(cores))
        self.lock = threading.RLock()
        self._claim_directory = claim_directory
        self._leases: list[CoreLease] = []

    @contextmanager
    def lease_cores(
        self, fixed_count: int | None = None, min_share: int = 0, is_background: bool = False
    ) -> Iterator[CoreLease]:
        """Yield a lease on `fixed_count` cores, or on an equal share of at least `min_share` cores.

        Other trials ignore a background lease.
        """
        claim_file = None if is_background else ClaimFile(self._claim_directory)
        lease = CoreLease(self, fixed_count, min_share, claim_file)
        try:
            with self.lock:
                self._leases.append(lease)
                lease.rebalance()
            yield lease
        finally:
            with self.lock:
                self._leases.remove(lease)
                if lease.claim_file:
                    lease.claim_file.close()

    def list_claims(self, excluded_lease: CoreLease | None = None) -> list[CoreClaim]:
        """Return the claims of every process on any of this allocator's cores."""
        with self.lock:
            leases_by_path = {lease.claim_file.path: lease for lease in self._leases if lease.claim_file}
            claims = [lease.claim for lease in leases_by_path.values() if lease is not excluded_lease]
            claims += read_claims(self._claim_directory, leases_by_path)
        return [claim for claim in claims if not claim.cores.isdisjoint(self.cores)]

    def count_free_slots(self, fixed_count: int | None) -> int:
        """Return how many more trials can start. Each needs `fixed_count` cores, or the time of one core."""
        used_count = sum(len(claim.cores) if claim.is_fixed else 1 for claim in self.list_claims())
        return max(0, self.slot_count - used_count) // min(fixed_count or 1, self.slot_count)
