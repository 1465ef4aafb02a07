"""Leases each GPU to one run at a time."""

import fcntl
import logging
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

from crashlab.domain.gpu_ranking import rank_gpu
from crashlab.domain.gpus import GpuRequirement, GpuSpec
from crashlab.primitives.errors import CouldNotRunError
from crashlab.primitives.progress import Progress
from crashlab_worker.host.gpus.devices import GpuFaultError, check_health
from crashlab_worker.host.gpus.reservation import MemoryReservation, open_reservation
from crashlab_worker.sandbox.protocol import GpuDevice

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class GpuAllocation:
    """The GPU of one trial."""

    spec: GpuSpec
    free_memory: int


class GpuPool:
    def __init__(self, gpus: Sequence[GpuDevice], lock_directory: Path) -> None:
        self._gpus, self._lock_directory = gpus, lock_directory
        # A faulty GPU stays out of service until the worker restarts. Only the operator may reset it.
        self.out_of_service: dict[GpuDevice, str] = {}

    @property
    def in_service(self) -> list[GpuDevice]:
        return [gpu for gpu in self._gpus if gpu not in self.out_of_service]

    @property
    def specs(self) -> tuple[GpuSpec, ...]:
        """One entry for each GPU in service."""
        return tuple(gpu.spec for gpu in self.in_service)

    @contextmanager
    def lease_gpu(self, requirement: GpuRequirement, progress: Progress) -> Iterator[MemoryReservation]:
        """Wait for the GPU that best satisfies `requirement`, check its health, and yield its reservation."""

        def is_best(gpu: GpuDevice) -> bool:
            return all(
                rank_gpu(gpu.spec, requirement) <= rank_gpu(other, requirement) for other in self.specs
            )

        while True:
            with self.lock_gpu(progress, is_best) as gpu, ExitStack() as stack:
                try:
                    check_health(gpu)
                    reservation = stack.enter_context(open_reservation(gpu))
                except GpuFaultError as error:
                    self.retire_gpu(gpu, str(error))
                    continue
                yield reservation
                return

    def require_healthy(self, gpu: GpuDevice) -> None:
        """Retire `gpu` and raise `CouldNotRunError` if it is faulty.

        Call this after a failed trial, so that a hardware fault is not reported as the case's crash.
        """
        try:
            check_health(gpu)
        except GpuFaultError as error:
            self.retire_gpu(gpu, str(error))
            raise CouldNotRunError(
                f"The {gpu.name} failed during the trial: {error}. Run the case again."
            ) from error

    def retire_gpu(self, gpu: GpuDevice, fault: str) -> None:
        log.error("%s (%s) is out of service: %s", gpu.name, gpu.uuid, fault)
        self.out_of_service[gpu] = fault

    @contextmanager
    def lock_gpu(
        self, progress: Progress, is_eligible: Callable[[GpuDevice], bool] = lambda _: True
    ) -> Iterator[GpuDevice]:
        """Wait for an eligible GPU and yield it.

        The file lock also excludes other processes that share the cache.
        """
        self._lock_directory.mkdir(parents=True, exist_ok=True)
        is_announced = False
        while eligible_gpus := list(filter(is_eligible, self.in_service)):
            for gpu in eligible_gpus:
                with (self._lock_directory / (gpu.memory_partition or gpu.uuid)).open("a") as lock:
                    try:
                        fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
                    except BlockingIOError:
                        continue
                    yield gpu
                    return
            if not is_announced:
                progress.report("Waiting for a GPU")
                is_announced = True
            progress.cancellation.wait(0.1)
            progress.raise_if_cancelled()
        faults = "; ".join(
            f"the {gpu.name} is out of service, as {fault}" for gpu, fault in self.out_of_service.items()
        )
        raise CouldNotRunError(f"No GPU can be used: {faults or 'this worker has none'}.")
