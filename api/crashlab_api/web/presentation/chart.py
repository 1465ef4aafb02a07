"""Lays out the memory-over-time chart for an SVG whose axes both run from 0 to 100."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from crashlab.domain.result import TrialSummary

_MAX_POINT_COUNT = 300
_MAX_SERIES_COUNT = 8
_Y_AXIS_HEADROOM = 1.15

Point = tuple[float, float]


@dataclass(frozen=True)
class TrialSeries:
    trial_number: int
    trial: TrialSummary
    points: list[Point]


@dataclass(frozen=True)
class MemoryChart:
    series: list[TrialSeries]
    # Each entry is a value and its position on the axis.
    memory_limits: list[tuple[int, float]]
    size_ticks: list[tuple[int, float]]
    time_ticks: list[tuple[float, float]]
    peak: int


def build_memory_chart(trials: Sequence[TrialSummary]) -> MemoryChart | None:
    """Plot the last `_MAX_SERIES_COUNT` trials that have memory samples, or return None.

    The last trial decides the verdict.
    """
    plotted_trials = [(trial_number, trial) for trial_number, trial in enumerate(trials, 1) if trial.memory][
        -_MAX_SERIES_COUNT:
    ]
    if not plotted_trials:
        return None
    memory_limits = sorted({trial.memory_limit for _, trial in plotted_trials if trial.memory_limit})
    peak = max(trial.peak_memory for _, trial in plotted_trials)
    max_bytes = max(
        1, peak, *memory_limits, *(size for _, trial in plotted_trials for _, size in trial.memory)
    )
    max_seconds = max(0.001, *(seconds for _, trial in plotted_trials for seconds, _ in trial.memory))

    def scale_x(seconds: float) -> float:
        return round(100 * seconds / max_seconds, 2)

    def scale_y(size: float) -> float:
        return round(100 - 100 * size / (max_bytes * _Y_AXIS_HEADROOM), 2)

    size_step, time_step = 2 ** max(0, math.ceil(math.log2(max_bytes / 4))), _round_step(max_seconds / 5)
    return MemoryChart(
        series=[
            TrialSeries(
                trial_number,
                trial,
                [(scale_x(seconds), scale_y(size)) for seconds, size in _downsample_peaks(trial.memory)],
            )
            for trial_number, trial in plotted_trials
        ],
        memory_limits=[(memory_limit, scale_y(memory_limit)) for memory_limit in memory_limits],
        size_ticks=[(size, scale_y(size)) for size in range(0, max_bytes + 1, size_step)],
        time_ticks=[
            (step * time_step, scale_x(step * time_step)) for step in range(int(max_seconds / time_step) + 1)
        ],
        peak=peak,
    )


def _round_step(min_step: float) -> float:
    """Return the smallest number of the form {1, 2, 5} * 10^n that is at least `min_step`."""
    power = 10.0 ** math.floor(math.log10(min_step))
    return next(factor * power for factor in (1, 2, 5, 10) if factor * power >= min_step)


def _downsample_peaks(samples: Sequence[tuple[float, int]]) -> list[tuple[float, int]]:
    """Reduce `samples` to at most `_MAX_POINT_COUNT`, keeping each bucket's maximum so that spikes are preserved."""
    stride = math.ceil(len(samples) / _MAX_POINT_COUNT)
    buckets = (samples[start : start + stride] for start in range(0, len(samples), stride))
    return [max(bucket, key=lambda sample: sample[1]) for bucket in buckets]
