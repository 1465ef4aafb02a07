"""Converts between a crash rate and the number of trials that it takes to observe the crash."""

import math

# The accepted probability that every trial misses a crash.
MISS_PROBABILITY = 0.01
_MAX_TRIAL_COUNT = 500


def count_trials_for_rate(
    crash_rate: float, miss_probability: float = MISS_PROBABILITY, max_count: int = _MAX_TRIAL_COUNT
) -> int:
    """Return how many trials miss a crash with at most `miss_probability`, for 0 < `crash_rate` < 1."""
    return min(max_count, math.ceil(math.log(miss_probability) / math.log(1 - crash_rate)))


def calculate_excluded_rate(pass_count: int) -> float:
    """Return the lowest crash rate that `pass_count` passes rule out."""
    return float(1 - MISS_PROBABILITY ** (1 / pass_count))
