"""The result of one trial under a memory checker."""

from dataclasses import dataclass

from crashlab.domain.findings import MemoryAccessError
from crashlab_worker.diagnostics.memory_checkers.guard_configurations import GuardConfiguration
from crashlab_worker.runtimes.limits import TrialLimits
from crashlab_worker.trials.trial import Trial


@dataclass(frozen=True)
class CheckedTrial:
    """A trial under a memory checker, and the memory error that it found.

    If `error` is set, `trial` crashed and its signature names the faulting function. `error=None` shows that the
    case has no memory error only if `trial` passed.
    """

    trial: Trial
    error: MemoryAccessError | None
    # The limits of `trial` without the checker's overhead.
    base_limits: TrialLimits
    # The allocator configuration that found `error`. None on CUDA.
    configuration: GuardConfiguration | None = None
