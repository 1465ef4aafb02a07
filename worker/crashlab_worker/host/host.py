"""The machine resources that one worker process manages: sandbox backend, memory, cores, GPUs and warm sandboxes."""

import logging
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, ExitStack, closing
from typing import Self

from crashlab.domain.case import Device
from crashlab.domain.gpus import GpuRequirement, GpuSpec
from crashlab.primitives.progress import Progress
from crashlab.primitives.units import GiB
from crashlab.settings.schema import Settings
from crashlab_worker.host.bootstrap import install_supervisor, select_backend
from crashlab_worker.host.core_allocator import CoreAllocator, CoreLease
from crashlab_worker.host.gpus.devices import find_gpus
from crashlab_worker.host.gpus.pool import GpuPool
from crashlab_worker.host.gpus.reservation import MemoryReservation, open_reservation
from crashlab_worker.host.machine import get_usable_memory
from crashlab_worker.host.memory_allocator import IdleMemory, MemoryAllocator
from crashlab_worker.host.warm_pool import WarmSandboxPool
from crashlab_worker.sandbox.backends.cgroup import get_inherited_cpu_quota
from crashlab_worker.sandbox.backends.interface import SandboxBackend, SandboxLostError
from crashlab_worker.sandbox.protocol import Command, Execution, GpuDevice, SandboxSpec
from crashlab_worker.sandbox.sandbox import Sandbox, SupervisorProgram
from crashlab_worker.sandbox.topology import list_cores
from crashlab_worker.toolchains.eviction import pin_toolchains
from crashlab_worker.toolchains.installer import Installer
lazy from crashlab_worker.sandbox.isolation_check import verify_cuda_access, verify_isolation

INSTALL_MEMORY_BYTES = 3 * GiB

log = logging.getLogger(__name__)


class Host:
    """Provides sandboxes, toolchains, memory, cores and GPUs to concurrent runs. It is thread-safe."""

    def __init__(self, settings: Settings, use_warm_pool: bool = False) -> None:
        settings.validate_groups("host")
        self._settings = settings
        total_memory = settings.memory or get_usable_memory()
        warm_pool_memory = min(settings.spare_memory, total_memory // 8) if use_warm_pool else 0
        # The bytes that all runs may reserve together.
        self.memory_capacity = total_memory - warm_pool_memory
        self._memory_allocator = MemoryAllocator(self.memory_capacity)
        self._core_allocator = CoreAllocator(
            list_cores(), settings.cache / "cores", get_inherited_cpu_quota()
        )
        # The number of trials that can each have the time of one core.
        self.core_count = self._core_allocator.slot_count
        self._warm_pool = WarmSandboxPool(warm_pool_memory, self.open_sandbox, self._core_allocator)
        # Public for the worker service and `crashlab doctor`, which check and retire GPUs. Runs use `lease_gpu`.
        self.gpus = GpuPool(find_gpus(), settings.cache / "gpus")
        self.lost_sandbox_count = 0
        self._loss_lock = threading.Lock()
        self._lock = threading.Lock()
        self._bootstrap_result: tuple[SandboxBackend, SupervisorProgram] | None = None
        self._toolchain_pins = ExitStack()
        self._cleanup_executor = ThreadPoolExecutor(2, "sandbox-cleanup")

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._warm_pool.close()
        self._cleanup_executor.shutdown()
        self._toolchain_pins.close()

    @property
    def devices(self) -> frozenset[Device]:
        return frozenset({"cpu", "cuda"} if self.gpus.in_service else {"cpu"})

    @property
    def gpu_specs(self) -> tuple[GpuSpec, ...]:
        """The GPUs that are in service."""
        return self.gpus.specs

    @property
    def max_trial_timeout(self) -> float:
        """The longest timeout, in seconds, that a trial may be extended to."""
        return self._settings.longest_trial

    @property
    def is_debugger_enabled(self) -> bool:
        return self._settings.debugger

    def open_installer(self, progress: Progress) -> AbstractContextManager[Installer]:
        """Return an installer whose toolchains stay pinned in the cache until the context exits."""
        return closing(Installer(self._settings, progress, self.run_in_new_sandbox, self.gpu_specs))

    def reserve_memory(
        self, size: int, progress: Progress, is_preemptible: bool = False, replaces: IdleMemory | None = None
    ) -> AbstractContextManager[threading.Event]:
        """Reserve `size` bytes for the duration of the context. See `MemoryAllocator.reserve_memory`."""
        return self._memory_allocator.reserve_memory(size, progress, is_preemptible, replaces)

    def register_idle_memory(self, idle_memory: IdleMemory) -> None:
        """Make `idle_memory` evictable by other runs. Call this before the reservation that covers it ends."""
        self._memory_allocator.register_idle(idle_memory)

    def unregister_idle_memory(self, idle_memory: IdleMemory | None) -> None:
        """Stop tracking `idle_memory`. On return, its `evict` has finished or will never be called."""
        self._memory_allocator.unregister_idle(idle_memory)

    def lease_cores(self, fixed_count: int | None, min_share: int = 0) -> AbstractContextManager[CoreLease]:
        """Lease `fixed_count` cores, or an equal share of at least `min_share`, for the duration of the context."""
        return self._core_allocator.lease_cores(fixed_count, min_share)

    def count_free_slots(self, memory: int, fixed_core_count: int | None) -> int:
        """Return how many more trials with these limits can start now on free cores and memory."""
        return min(
            self._memory_allocator.count_free_slots(memory),
            self._core_allocator.count_free_slots(fixed_core_count),
        )

    def lease_gpu(
        self, requirement: GpuRequirement, progress: Progress
    ) -> AbstractContextManager[MemoryReservation]:
        """Lease the GPU that best satisfies `requirement`, exclusively, for the duration of the context."""
        return self.gpus.lease_gpu(requirement, progress)

    def require_healthy_gpu(self, gpu: GpuDevice) -> None:
        """Retire `gpu` and raise `CouldNotRunError` if it is faulty."""
        self.gpus.require_healthy(gpu)

    def take_warm_sandbox(self, spec: SandboxSpec, runner: Command, core_count: int) -> Sandbox | None:
        """Return a pooled sandbox in which `runner` is already warm, or None. The caller must close it."""
        return self._warm_pool.take_sandbox(spec, runner, core_count)

    def schedule_warm_sandbox(self, spec: SandboxSpec, runner: Command, memory: int) -> None:
        """Start a pooled sandbox in the background, for a later run that needs `spec` and `runner`."""
        self._warm_pool.schedule_start(spec, runner, memory)

    def get_backend(self, progress: Progress) -> SandboxBackend:
        """Return the sandbox backend. Raises `BackendUnavailableError` if none works on this machine."""
        return self._ensure_bootstrapped(progress)[0]

    def open_sandbox(self, spec: SandboxSpec, memory: int, progress: Progress) -> Sandbox:
        """Start a sandbox limited to `memory` bytes. The caller must reserve the memory, and close it."""
        return Sandbox(*self._ensure_bootstrapped(progress), spec, memory, progress, self._record_loss)

    def discard_sandbox(self, sandbox: Sandbox) -> None:
        """Close `sandbox` in the background, so that the verdict is not delayed."""
        self._cleanup_executor.submit(sandbox.close)

    def run_in_new_sandbox(
        self, spec: SandboxSpec, command: Command, timeout: float, progress: Progress
    ) -> Execution:
        """Run one `command` in a sandbox that is closed afterwards."""
        memory = min(INSTALL_MEMORY_BYTES, self.memory_capacity)
        with (
            self.reserve_memory(memory, progress),
            closing(self.open_sandbox(spec, memory, progress)) as sandbox,
        ):
            return sandbox.run_job(command, {}, timeout, progress)

    def verify_sandbox(self, gpu: GpuDevice | None = None) -> str:
        """Verify from inside a sandbox that the memory limit and isolation work, and that CUDA starts on `gpu`.

        Returns the mechanism that enforces the limit. Raises `CouldNotRunError` if a check fails.
        """
        bootstrap_result = self._ensure_bootstrapped(Progress())
        if gpu is None:
            return verify_isolation(*bootstrap_result, None)
        with self.gpus.lock_gpu(Progress(), lambda candidate: candidate == gpu):
            # The driver creates some device nodes on the first use of CUDA, and a sandbox cannot.
            with open_reservation(gpu):
                pass
            verify_cuda_access(*bootstrap_result, gpu)
            return verify_isolation(*bootstrap_result, gpu)

    def remove_orphans(self) -> None:
        """Remove the sandboxes of workers that were killed."""
        self.get_backend(Progress()).remove_orphans()

    def _record_loss(self, error: SandboxLostError) -> None:
        log.warning("A sandbox was lost. %s", error)
        with self._loss_lock:
            self.lost_sandbox_count += 1

    def _ensure_bootstrapped(self, progress: Progress) -> tuple[SandboxBackend, SupervisorProgram]:
        with self._lock:
            if self._bootstrap_result is None:
                with self.open_installer(progress) as installer:
                    self._bootstrap_result = (select_backend(installer), install_supervisor(installer))
                    self._toolchain_pins = pin_toolchains(installer.pinned_toolchains)
            return self._bootstrap_result
