"""Bisects a sequence of releases for the last one that crashes. Index 0 is a release known to crash."""

from collections.abc import Mapping
from dataclasses import dataclass
from itertools import pairwise
from typing import Literal

from crashlab.domain.findings import ReleaseOutcome

type FixOutcome = Literal["passed", "rejected"]

# The search ends after this many consecutive inconclusive releases next to the last one that crashes.
MAX_INCONCLUSIVE_RELEASES = 5
_INCONCLUSIVE = ("could_not_run", "timed_out")
_FIX_OUTCOMES: tuple[FixOutcome, ...] = ("passed", "rejected")


@dataclass(frozen=True)
class ReleaseBoundary:
    last_crash: int
    # The nearest release after `last_crash` that passes or rejects the input or, if none does, that fails
    # differently.
    first_non_crash: int | None
    # Whether every release between `last_crash` and `first_non_crash` was tried.
    is_exact: bool


def find_boundary(outcomes: Mapping[int, ReleaseOutcome]) -> ReleaseBoundary:
    last_crash = max((index for index, outcome in outcomes.items() if outcome == "crashed"), default=0)
    for expected in (_FIX_OUTCOMES, ("different_crash",)):
        if later_indexes := [
            index for index, outcome in outcomes.items() if index > last_crash and outcome in expected
        ]:
            return ReleaseBoundary(
                last_crash,
                min(later_indexes),
                all(index in outcomes for index in range(last_crash + 1, min(later_indexes))),
            )
    return ReleaseBoundary(last_crash, None, False)


def find_first_fix(outcomes: Mapping[int, ReleaseOutcome], expected: FixOutcome) -> int | None:
    """Return the first index after the last crash with the outcome `expected`, unless an untried one may be."""
    first_index, untried_indexes = _find_transition(outcomes, expected)
    return None if untried_indexes else first_index


def _find_transition(
    outcomes: Mapping[int, ReleaseOutcome], expected: FixOutcome
) -> tuple[int | None, list[int]]:
    """Return the first index after the last crash with the outcome `expected`, and the untried indexes between it
    and the previous release that crashes, passes or rejects the input.
    """
    last_crash = find_boundary(outcomes).last_crash
    fix_indexes = sorted(
        index for index, outcome in outcomes.items() if index > last_crash and outcome in _FIX_OUTCOMES
    )
    for previous_index, index in pairwise([last_crash, *fix_indexes]):
        if outcomes[index] == expected:
            return index, [other for other in range(previous_index + 1, index) if other not in outcomes]
    return None, []


def list_untried_releases(outcomes: Mapping[int, ReleaseOutcome], max_index: int) -> list[int]:
    """Return the untried indexes that could still move the boundary, nearest first."""
    boundary = find_boundary(outcomes)
    return [
        index
        for index in range(boundary.last_crash + 1, boundary.first_non_crash or max_index + 1)
        if index not in outcomes
    ]


def choose_next_release(outcomes: Mapping[int, ReleaseOutcome], max_index: int) -> int | None:
    """Return the next index to try: `max_index`, then 1, then by bisection. None ends the search."""
    untried_indexes = list_untried_releases(outcomes, max_index)
    if not untried_indexes:
        # If some later releases pass and others reject the input, the first of each kind is needed.
        indexes = [index for expected in _FIX_OUTCOMES for index in _find_transition(outcomes, expected)[1]]
        return indexes[(len(indexes) - 1) // 2] if indexes else None
    if untried_indexes[-1] == max_index:
        return max_index
    # A crash is often reported on the only release that has it.
    if untried_indexes[0] == 1:
        return 1
    # Releases beyond one that cannot run the case usually cannot either, so nearer ones are bisected first.
    last_crash = find_boundary(outcomes).last_crash
    inconclusive_indexes = (index for index, outcome in outcomes.items() if outcome in _INCONCLUSIVE)
    bound = min((index for index in inconclusive_indexes if index > last_crash), default=max_index)
    if nearer_indexes := [index for index in untried_indexes if index < bound]:
        return nearer_indexes[(len(nearer_indexes) - 1) // 2]
    inconclusive_count = sum(
        outcomes[index] in _INCONCLUSIVE for index in range(last_crash + 1, untried_indexes[0])
    )
    return untried_indexes[0] if inconclusive_count < MAX_INCONCLUSIVE_RELEASES else None
