"""Searches for the smallest memory limit and the largest batch size at which a case passes."""

import math
from collections.abc import Callable, Iterator
from typing import NamedTuple

from crashlab.primitives.units import MiB
from crashlab_worker.triage.variant_result import VariantResult

# Slightly below 1.05, so that rounding to whole MiB keeps the precision within 5%.
LIMIT_STEP_RATIO = 1.048
MAX_PASSING_TRIALS = 3
# A trial can exceed its memory limit by the unused part of the supervisor's allowance.
_LIMIT_SLACK_BYTES = 16 * MiB
_MAX_BATCH_ESTIMATES = 4


class InconclusiveTrialError(Exception):
    """A trial neither passed nor ran out of memory."""

    def __init__(self, size: int, result: VariantResult) -> None:
        self.size, self.result = size, result


class LimitBracket(NamedTuple):
    fails_at: int
    passes_at: int | None = None
    peak: int | None = None


def _run_size_trial(run_trial: Callable[[int], VariantResult], size: int) -> tuple[bool, VariantResult]:
    """Return (whether the trial at `size` passed, its result). Raises InconclusiveTrialError."""
    result = run_trial(size)
    if not (result.passed or result.is_out_of_memory):
        raise InconclusiveTrialError(size, result)
    return result.passed, result


def search_min_limit(
    run_trial: Callable[[int], VariantResult],
    fails_at: int,
    max_limit: int,
    requested_bytes: int,
    is_peak_comparable: bool,
) -> Iterator[LimitBracket]:
    """Search for the smallest passing limit above `fails_at`, yielding the bracket after every trial.

    A passing trial takes the case's full time and memory, so at most MAX_PASSING_TRIALS are run.
    `requested_bytes` is the size of the failed allocation. `is_peak_comparable` is true if `peak_memory`
    measures the limited resource.
    """
    has_passed = False
    while not has_passed:
        yield LimitBracket(fails_at)
        if fails_at >= max_limit or requested_bytes > max_limit:
            return
        limit = min(
            max_limit,
            max(
                fails_at * (4 if is_peak_comparable else 2), _floor_to_mib(fails_at + 1.25 * requested_bytes)
            ),
        )
        has_passed, result = _run_size_trial(run_trial, limit)
        if not has_passed:
            fails_at, requested_bytes = limit, (result.signature and result.signature.requested_bytes) or 0
    bracket = LimitBracket(fails_at, limit, result.peak_memory)
    yield bracket
    yield from _narrow_bracket(
        run_trial,
        bracket,
        _floor_to_mib(min(0.98 * result.peak_memory, result.peak_memory - _LIMIT_SLACK_BYTES))
        if is_peak_comparable
        else None,
    )


def _narrow_bracket(
    run_trial: Callable[[int], VariantResult], bracket: LimitBracket, below_peak: int | None
) -> Iterator[LimitBracket]:
    """Raise the failing bound in strides, then in single steps once only one passing trial is left."""
    low, high, peak = bracket
    assert high
    pass_count, stride_count = 1, 0
    while high > (next_step := max(low + MiB, _floor_to_mib(low * LIMIT_STEP_RATIO))):
        if below_peak and not stride_count and pass_count == 1 and next_step < below_peak < high:
            limit = below_peak
        elif pass_count == MAX_PASSING_TRIALS - 1:
            limit = next_step
        else:
            # The threshold is probably just above `below_peak`. Without a peak, all steps are equally likely.
            stride_count += 1
            stride = (
                stride_count if below_peak else math.isqrt(math.ceil(math.log(high / low, LIMIT_STEP_RATIO)))
            )
            limit = max(
                next_step, _floor_to_mib(min(low * LIMIT_STEP_RATIO**stride, high / LIMIT_STEP_RATIO + MiB))
            )
        if _run_size_trial(run_trial, limit)[0]:
            high, pass_count = limit, pass_count + 1
        else:
            low = limit
        yield LimitBracket(low, high, peak)


def _floor_to_mib(size: float) -> int:
    return int(size) // MiB * MiB


def search_max_batch(
    run_trial: Callable[[int], VariantResult], failing_batch: int, memory_limit: int, peak: int | None
) -> int:
    """Return the largest passing batch size below `failing_batch`: exact up to 100, and within 2% above.

    `peak` is the memory that `failing_batch` needs, if known.
    """
    low, high = 0, failing_batch
    peaks = {failing_batch: peak} if peak else {}
    remaining_estimates = _MAX_BATCH_ESTIMATES
    while high - low > (step := max(1, low // 50)):
        batch = (low + high) // 2 if low else 1
        if low and remaining_estimates and (estimate := _estimate_batch(peaks, memory_limit)) is not None:
            batch = max(low + step, min(estimate, high - max(1, high // 51)))
            remaining_estimates -= 1
        has_passed, result = _run_size_trial(run_trial, batch)
        if has_passed:
            low, peaks[batch] = batch, result.peak_memory
        else:
            high = batch
    return low


def _estimate_batch(peaks: dict[int, int], memory_limit: int) -> int | None:
    """Return the batch size at which the line through the two largest `peaks` reaches `memory_limit`."""
    if len(peaks) < 2:
        return None
    (small_batch, small_peak), (large_batch, large_peak) = sorted(peaks.items())[-2:]
    return (
        small_batch + (memory_limit - small_peak) * (large_batch - small_batch) // (large_peak - small_peak)
        if large_peak > small_peak
        else None
    )
