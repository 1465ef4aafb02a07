import pytest

from crashlab_worker.reproduction.crash_rates import calculate_excluded_rate, count_trials_for_rate


@pytest.mark.parametrize(("rate", "expected_count"), [(0.5, 7), (0.2, 21), (0.1, 44), (0.0001, 500)])
def test_trial_count_bounds_miss_probability_at_one_percent(rate, expected_count):
    assert count_trials_for_rate(rate) == expected_count


def test_trial_count_follows_miss_probability_and_max_count():
    assert count_trials_for_rate(0.5, miss_probability=0.1) == 4
    assert count_trials_for_rate(0.01, max_count=40) == 40


@pytest.mark.parametrize("rate", [0.5, 0.2, 0.1])
def test_passes_for_a_rate_exclude_that_rate(rate):
    assert calculate_excluded_rate(count_trials_for_rate(rate)) <= rate
