"""A trial's resource limits, with defaults applied."""

from dataclasses import dataclass
from typing import Self

from crashlab.domain.case import Limits
from crashlab.primitives.units import GiB, MiB

DEFAULT_MEMORY_BYTES = 4 * GiB
DEFAULT_TIMEOUT_SECONDS = 120.0
DEFAULT_SHM_BYTES = 256 * MiB


@dataclass(frozen=True)
class TrialLimits:
    memory: int = DEFAULT_MEMORY_BYTES
    timeout: float = DEFAULT_TIMEOUT_SECONDS
    # Set only if the case or its report gives them, because JavaCPP derives its limits from an explicit heap.
    heap: int | None = None
    off_heap: int | None = None
    gpu_memory: int | None = None
    shm: int = DEFAULT_SHM_BYTES
    cpus: int | None = None
    default_heap: int | None = None

    @classmethod
    def from_case_limits(cls, case_limits: Limits) -> Self:
        """Return `case_limits` with a default for each limit that is unset."""
        return cls(**case_limits.model_dump(exclude_none=True))

    @property
    def java_heap(self) -> int:
        return self.heap or self.default_heap or self.memory // 4
