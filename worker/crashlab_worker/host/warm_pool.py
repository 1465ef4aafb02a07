"""A pool of pre-started sandboxes, each with a warm runner that has executed no submitted code."""

import logging
import threading
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import dataclass

from crashlab.primitives.errors import CouldNotRunError, RunCancelledError
from crashlab.primitives.progress import Progress
from crashlab_worker.host.core_allocator import CoreAllocator
from crashlab_worker.sandbox.protocol import Command, SandboxSpec
from crashlab_worker.sandbox.sandbox import Sandbox
from crashlab_worker.toolchains.eviction import pin_toolchains

MAX_WARM_SANDBOXES = 8
# Runs that are submitted together each need their own sandbox.
MAX_COPIES = 4
MAX_PENDING_RUNNERS = 2
# A warm runner's thread pools keep their size, which may exceed a trial's core count by this factor.
_MAX_THREADS_PER_CORE = 4
# Starting a sandbox immediately would delay storing and sending the verdict of the run that just ended.
_START_DELAY_SECONDS = 0.1
# A warmup takes more CPU time than it saves, so it waits up to this long for a core that no trial needs.
_MAX_START_DELAY_SECONDS = 30

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class _PoolEntry:
    sandbox: Sandbox
    memory_bytes: int
    toolchain_pins: ExitStack

    def close(self) -> None:
        with self.toolchain_pins:
            self.sandbox.close()


class WarmSandboxPool:
    def __init__(
        self,
        memory_budget: int,
        open_sandbox: Callable[[SandboxSpec, int, Progress], Sandbox],
        core_allocator: CoreAllocator,
    ) -> None:
        self._memory_budget, self._open_sandbox = memory_budget, open_sandbox
        self._core_allocator = core_allocator
        self._lock = threading.Lock()
        self._entries: list[_PoolEntry] = []
        self._pending: list[tuple[SandboxSpec, Command]] = []
        self._shutdown_progress = Progress()
        # A single thread, so that warmups take little CPU time from active runs.
        self._start_executor = ThreadPoolExecutor(1, "warm-pool")

    def take_sandbox(self, spec: SandboxSpec, runner: Command, core_count: int) -> Sandbox | None:
        """Remove and return a matching sandbox whose thread pools suit `core_count` cores, or None.

        The caller must already have pinned its toolchains.
        """
        with self._lock:
            copies = self._list_copies(spec, runner)
            if not copies:
                return None
            entry = min(copies, key=lambda copy: abs(copy.sandbox.warm_core_count - core_count))
            self._entries.remove(entry)
            if not core_count <= entry.sandbox.warm_core_count <= _MAX_THREADS_PER_CORE * core_count:
                # The run schedules a replacement, which is sized for the current load.
                self._start_executor.submit(entry.close)
                return None
        entry.toolchain_pins.close()
        return entry.sandbox

    def schedule_start(self, spec: SandboxSpec, runner: Command, memory: int) -> None:
        """Start a sandbox in the background, unless the pool has MAX_COPIES of it, or is busy or disabled.

        Each run calls this once, so the number of copies grows only when a run did not take one.
        """
        with self._lock:
            pending_count = self._pending.count((spec, runner))
            pending_runner_count = sum(
                key not in self._pending[:index] for index, key in enumerate(self._pending)
            )
            if (
                self._memory_budget
                and pending_count + len(self._list_copies(spec, runner)) < MAX_COPIES
                and (pending_count or pending_runner_count < MAX_PENDING_RUNNERS)
                and not self._shutdown_progress.cancellation.is_cancelled
            ):
                self._pending.append((spec, runner))
                self._start_executor.submit(
                    self._start_sandbox, spec, runner, memory, pin_toolchains(spec.mounts)
                )

    def __len__(self) -> int:
        return len(self._entries)

    def close(self) -> None:
        with self._lock:
            self._shutdown_progress.cancellation.cancel()
        self._start_executor.shutdown()
        while self._entries:
            self._entries.pop().close()

    def _list_copies(self, spec: SandboxSpec, runner: Command | None) -> list[_PoolEntry]:
        return [
            entry
            for entry in self._entries
            if (entry.sandbox.spec, entry.sandbox.warm_command) == (spec, runner)
        ]

    def _is_over_capacity(self, entries: list[_PoolEntry]) -> bool:
        return (
            len(entries) > MAX_WARM_SANDBOXES
            or sum(entry.memory_bytes for entry in entries) > self._memory_budget
        )

    def _start_sandbox(
        self, spec: SandboxSpec, runner: Command, memory: int, toolchain_pins: ExitStack
    ) -> None:
        with ExitStack() as cleanup:
            cleanup.push(toolchain_pins)
            try:
                self._wait_for_free_core()
                with self._lock:
                    copies = self._list_copies(spec, runner)
                    if copies and self._is_over_capacity([*self._entries, copies[0]]):
                        return
                sandbox = self._open_sandbox(spec, memory, self._shutdown_progress)
                cleanup.callback(sandbox.close)
                with self._core_allocator.lease_cores(runner.cpus, is_background=True) as lease:
                    sandbox.assign_cores(lease.assignment, self._shutdown_progress)
                    warmup = sandbox.start_warm_runner(runner, self._shutdown_progress, is_pooled=True)
                if warmup.runner_alive and warmup.peak_memory <= self._memory_budget:
                    cleanup.pop_all()
                    self._add_entry(_PoolEntry(sandbox, warmup.peak_memory, toolchain_pins))
            except CouldNotRunError as error:
                log.warning("Could not start a warm sandbox: %s", error)
            except RunCancelledError:
                pass
            finally:
                with self._lock:
                    self._pending.remove((spec, runner))

    def _wait_for_free_core(self) -> None:
        deadline = time.monotonic() + _MAX_START_DELAY_SECONDS
        while True:
            self._shutdown_progress.cancellation.wait(_START_DELAY_SECONDS)
            self._shutdown_progress.raise_if_cancelled()
            if self._core_allocator.count_free_slots(None) or time.monotonic() > deadline:
                return

    def _add_entry(self, entry: _PoolEntry) -> None:
        evicted_entries = []
        with self._lock:
            self._entries.append(entry)
            while self._is_over_capacity(self._entries):
                # The oldest entry of the runner that has the most copies.
                evicted_entry = max(
                    self._entries,
                    key=lambda other: len(self._list_copies(other.sandbox.spec, other.sandbox.warm_command)),
                )
                self._entries.remove(evicted_entry)
                evicted_entries.append(evicted_entry)
        for evicted_entry in evicted_entries:
            evicted_entry.close()
