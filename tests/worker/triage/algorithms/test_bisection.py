import math

from hypothesis import given
from hypothesis import strategies as st

from crashlab_worker.triage.algorithms.bisection import (
    MAX_INCONCLUSIVE_RELEASES,
    ReleaseBoundary,
    choose_next_release,
    find_boundary,
    find_first_fix,
    list_untried_releases,
)


def bisect_releases(outcomes):
    known_outcomes = {0: "crashed"}
    while (index := choose_next_release(known_outcomes, len(outcomes) - 1)) is not None:
        assert index not in known_outcomes
        known_outcomes[index] = outcomes[index]
    return find_boundary(known_outcomes), list(known_outcomes)[1:]


@given(st.integers(1, 100), st.integers(1, 100), st.sampled_from(["passed", "rejected", "different_crash"]))
def test_boundary_is_found_in_logarithmic_trial_count(crash_count, other_count, outcome):
    boundary, tried_indexes = bisect_releases(["crashed"] * crash_count + [outcome] * other_count)
    assert boundary == ReleaseBoundary(crash_count - 1, crash_count, is_exact=True)
    assert len(tried_indexes) <= 2 + math.ceil(math.log2(crash_count + other_count))


@given(
    st.integers(1, 30),
    st.integers(1, 30),
    st.sets(st.integers(1, 58), max_size=MAX_INCONCLUSIVE_RELEASES - 1),
)
def test_release_that_cannot_run_counts_as_neither_fix_nor_crash(
    crash_count, pass_count, inconclusive_indexes
):
    outcomes = ["crashed"] * crash_count + ["passed"] * pass_count
    outcomes = [
        "could_not_run" if index in inconclusive_indexes else outcome
        for index, outcome in enumerate(outcomes)
    ]
    boundary, _ = bisect_releases(outcomes)
    assert boundary.last_crash == max(index for index, outcome in enumerate(outcomes) if outcome == "crashed")
    assert boundary.first_non_crash == (outcomes.index("passed") if "passed" in outcomes else None)


def test_crash_in_newest_release_takes_one_trial():
    assert bisect_releases(["crashed"] * 40) == (ReleaseBoundary(39, None, is_exact=False), [39])


def test_crash_in_single_release_takes_two_trials():
    assert bisect_releases(["crashed"] + ["passed"] * 39) == (ReleaseBoundary(0, 1, is_exact=True), [39, 1])


@given(st.integers(1, 30), st.integers(1, 30))
def test_last_crash_is_found_when_distant_releases_cannot_run(crash_count, inconclusive_count):
    boundary, _ = bisect_releases(["crashed"] * crash_count + ["could_not_run"] * inconclusive_count)
    assert boundary.last_crash == crash_count - 1


def test_search_stops_after_inconclusive_releases_and_lists_untried():
    boundary, tried_indexes = bisect_releases(["crashed"] + ["could_not_run"] * 50)
    assert (boundary.first_non_crash, tried_indexes) == (None, [50, 1, 2, 3, 4, 5])
    assert list_untried_releases({0: "crashed", **dict.fromkeys(tried_indexes, "could_not_run")}, 50) == list(
        range(6, 50)
    )


@given(st.lists(st.integers(1, 30), min_size=3, max_size=3), st.permutations(["passed", "rejected"]))
def test_first_passing_and_first_rejecting_release_are_both_found(counts, fix_outcomes):
    outcomes = [
        outcome
        for outcome, count in zip(["crashed", *fix_outcomes], counts, strict=True)
        for _ in range(count)
    ]
    _, tried_indexes = bisect_releases(outcomes)
    known_outcomes = {index: outcomes[index] for index in (0, *tried_indexes)}
    assert [find_first_fix(known_outcomes, outcome) for outcome in fix_outcomes] == [
        counts[0],
        counts[0] + counts[1],
    ]
    assert len(tried_indexes) <= 2 + 2 * math.ceil(math.log2(len(outcomes)))


def test_first_rejection_is_unknown_while_an_earlier_release_is_untried():
    assert find_first_fix({0: "crashed", 2: "rejected"}, "rejected") is None
    assert find_first_fix({0: "crashed", 1: "could_not_run", 2: "rejected"}, "rejected") == 2
    assert find_first_fix({0: "crashed", 1: "rejected", 2: "crashed"}, "rejected") is None
