import pytest
from hypothesis import given
from hypothesis import strategies as st

from crashlab.domain.signature import Signature
from crashlab.primitives.units import GiB, MiB
from crashlab_worker.triage.algorithms.thresholds import (
    InconclusiveTrialError,
    search_max_batch,
    search_min_limit,
)
from crashlab_worker.triage.variant_result import VariantResult

OOM_KILLED = VariantResult("crashed", Signature(kind="oom_killed", title="killed", fingerprint="killed"))


def search_limit(
    required_bytes, failing_limit, peak, is_peak_comparable=True, requested_bytes=0, max_limit=64 * GiB
):
    tried_sizes = []

    def run_trial(limit):
        tried_sizes.append(limit)
        return (
            VariantResult("passed", peak_memory=min(peak, limit)) if limit >= required_bytes else OOM_KILLED
        )

    *_, bracket = search_min_limit(run_trial, failing_limit, max_limit, requested_bytes, is_peak_comparable)
    return bracket, tried_sizes


@given(st.integers(64, 8000), st.floats(1.001, 8), st.floats(0.1, 4), st.booleans())
def test_limit_is_within_five_percent_after_three_passes_for_any_peak(
    limit_mib, factor, error, is_peak_comparable
):
    required_bytes = int(limit_mib * MiB * factor)
    bracket, tried_sizes = search_limit(
        required_bytes, limit_mib * MiB, int(required_bytes * error), is_peak_comparable
    )
    assert bracket.fails_at < required_bytes <= bracket.passes_at <= 1.05 * bracket.fails_at
    assert sum(limit >= required_bytes for limit in tried_sizes) <= 3
    assert len(set(tried_sizes)) == len(tried_sizes)


@given(st.integers(1000, 8000), st.floats(1.1, 3.9))
def test_accurate_peak_takes_three_trials(limit_mib, factor):
    required_bytes = int(limit_mib * MiB * factor)
    assert len(search_limit(required_bytes, limit_mib * MiB, required_bytes)[1]) <= 3


def test_failed_allocation_size_sets_first_limit():
    bracket, tried_sizes = search_limit(20 * GiB, 256 * MiB, 20 * GiB, requested_bytes=19 * GiB)
    assert tried_sizes[0] == 24 * GiB
    assert len(tried_sizes) == 3
    assert bracket.passes_at > 20 * GiB


def test_allocation_above_max_limit_takes_no_trial():
    bracket, tried_sizes = search_limit(100 * GiB, GiB, 0, requested_bytes=99 * GiB)
    assert (bracket.passes_at, tried_sizes) == (None, [])


def test_search_stops_at_max_limit():
    bracket, tried_sizes = search_limit(100 * GiB, GiB, 0, max_limit=10 * GiB)
    assert (bracket.fails_at, bracket.passes_at, tried_sizes) == (10 * GiB, None, [4 * GiB, 10 * GiB])


@pytest.mark.parametrize("outcome", ["could_not_run", "timed_out"])
def test_inconclusive_trial_raises(outcome):
    with pytest.raises(InconclusiveTrialError):
        list(search_min_limit(lambda _: VariantResult(outcome), GiB, 8 * GiB, 0, True))


def search_batch(original_batch, expected_batch, get_peak, is_peak_known=True):
    tried_sizes = []

    def run_trial(batch):
        tried_sizes.append(batch)
        return VariantResult("passed", peak_memory=get_peak(batch)) if batch <= expected_batch else OOM_KILLED

    largest_batch = search_max_batch(
        run_trial,
        original_batch,
        get_peak(expected_batch),
        get_peak(original_batch) if is_peak_known else None,
    )
    return largest_batch, tried_sizes


@given(st.integers(1, 100), st.data(), st.booleans(), st.sampled_from([0, 0.5, 1, 2]))
def test_batch_up_to_100_is_exact(original_batch, data, is_peak_known, power):
    expected_batch = data.draw(st.integers(0, original_batch - 1))
    largest_batch, tried_sizes = search_batch(
        original_batch, expected_batch, lambda batch: GiB + int(batch**power * MiB), is_peak_known
    )
    assert largest_batch == expected_batch
    assert len(tried_sizes) <= 12


@given(st.integers(101, 100_000), st.data())
def test_batch_with_linear_memory_takes_three_trials(original_batch, data):
    expected_batch = data.draw(st.integers(1, original_batch - 1))
    largest_batch, tried_sizes = search_batch(original_batch, expected_batch, lambda batch: GiB + batch * MiB)
    assert 0.98 * expected_batch <= largest_batch <= expected_batch
    assert len(tried_sizes) <= 3
