"""Ranks GPUs for a run. The queue evaluates the ranking in SQL, and a worker's GPU pool in Python."""

from collections.abc import Callable
from typing import Any

from crashlab.domain.gpus import MIN_USABLE_FRACTION, GpuRequirement, GpuSpec
from crashlab.primitives.units import GiB


def encode_architecture(compute_capability: tuple[int, int] | None) -> int:
    """Return 86 for compute capability 8.6, and 0 for None."""
    major, minor = compute_capability or (0, 0)
    return major * 10 + minor


def build_gpu_rank[Value](
    gpu: GpuSpec,
    memory: Any,
    is_memory_required: Any,
    architecture: Any,
    choose_or_zero: Callable[[Any, int], Value],
) -> tuple[Value, ...]:
    """Return the sort key of `gpu`; lower is better.

    The key compares the case's own memory limit first, then the architecture, then the reported capacity.
    `memory`, `is_memory_required` and `architecture` are the run's requirement, as Python values or as SQL
    expressions. `choose_or_zero(condition, value)` must evaluate to `value` if `condition` holds, else to 0.
    """
    is_too_small = memory > int(gpu.memory / MIN_USABLE_FRACTION)
    return (
        # A required `memory` is compared without tolerance, because a worker rejects a case whose limit exceeds
        # `gpu.memory`.
        choose_or_zero((memory > gpu.memory) & is_memory_required, 1),
        choose_or_zero(architecture != encode_architecture(gpu.compute_capability), 1),
        choose_or_zero(is_too_small, 1),
        # Round to whole GiB, because the usable memory of one GPU model differs slightly between drivers.
        choose_or_zero(is_too_small, -round(gpu.memory / GiB)),
    )


def rank_gpu(gpu: GpuSpec, requirement: GpuRequirement) -> tuple[int, ...]:
    """Return `build_gpu_rank` evaluated in Python."""
    return build_gpu_rank(
        gpu,
        requirement.memory,
        requirement.is_memory_required,
        encode_architecture(requirement.compute_capability),
        lambda condition, value: value if condition else 0,
    )
