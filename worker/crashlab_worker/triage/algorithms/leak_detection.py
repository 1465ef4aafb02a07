"""Distinguishes a memory leak from a large allocation or a warm-up phase."""

from collections.abc import Sequence
from itertools import pairwise
from statistics import linear_regression
from typing import NamedTuple

from crashlab.primitives.units import MiB

MIN_SAMPLE_COUNT = 6
# Allocators, caches and JIT compilers add up to this much to any process.
MIN_GROWTH_BYTES = 8 * MiB
_WINDOW_COUNT = 3
_MIN_FINAL_SLOPE_RATIO = 0.4


class MemorySample(NamedTuple):
    step: float
    memory: int


class LinearGrowth(NamedTuple):
    bytes_per_step: float
    # The fitted memory use at step 0.
    initial_bytes: float


def detect_linear_growth(samples: Sequence[MemorySample]) -> LinearGrowth | None:
    """Return a linear fit of `samples`, or None unless memory grows at a steady rate after the first quarter."""
    if len(samples) < MIN_SAMPLE_COUNT:
        return None
    end = samples[-1].step
    start = samples[0].step + (end - samples[0].step) / 4
    steady_samples = [sample for sample in samples if sample.step >= start]
    window_size = len(steady_samples) // _WINDOW_COUNT
    if not window_size:
        return None
    # A window's minimum is the retained memory, without temporary allocations.
    windows = [
        steady_samples[len(steady_samples) - (index + 1) * window_size :][:window_size]
        for index in reversed(range(_WINDOW_COUNT))
    ]
    minima = [min(window, key=lambda sample: (sample.memory, -sample.step)) for window in windows]
    if (
        minima[-1].memory - minima[0].memory < MIN_GROWTH_BYTES
        or len({minimum.step for minimum in minima}) < _WINDOW_COUNT
    ):
        return None
    earlier_slope, later_slope = (
        (right.memory - left.memory) / (right.step - left.step) for left, right in pairwise(minima)
    )
    if not earlier_slope * 0.6 <= later_slope <= earlier_slope * 4:
        return None
    if _has_leveled_off(steady_samples[-max(2, window_size) :], later_slope):
        return None
    slope, initial_bytes = linear_regression(*zip(*steady_samples, strict=True))
    return LinearGrowth(slope, initial_bytes) if slope > 0 else None


def _has_leveled_off(samples: Sequence[MemorySample], slope: float) -> bool:
    """Return whether the peak of `samples` rises much more slowly than `slope`, as for a cache that filled late."""
    first_half, second_half = samples[: len(samples) // 2], samples[len(samples) // 2 :]
    peak_increase = max(sample.memory for sample in second_half) - max(sample.memory for sample in first_half)
    return peak_increase <= _MIN_FINAL_SLOPE_RATIO * slope * (second_half[-1].step - first_half[-1].step)
