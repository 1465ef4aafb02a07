"""The priority queue that orders the candidates of one release."""

import heapq
import itertools
from collections.abc import Hashable, Iterator
from dataclasses import dataclass, field, replace
from functools import partial

from crashlab.patterns.normalization import normalize_message
from crashlab_worker.completion.attempts import Attempt, TrialProgress
from crashlab_worker.completion.sources import CandidateSource, iterate_guarded
from crashlab_worker.runtimes.completion import Candidate

# A candidate's cost estimates how unlikely it is: the sum of these constants along its derivation. A repair that
# makes progress costs 0, so the search follows such repairs to the end before it runs any second choice.
_NEXT_CHOICE_COST = 1.0
_NEW_ERROR_COST = 0.25
_REPEATED_ERROR_COST = 1.0
_REGRESSION_COST = 2.0
_SCALING_COST = 0.25
_ALTERNATIVE_AFTER_PASS_COST = 0.5
_ALTERNATIVE_AFTER_ERROR_COST = 1.5


@dataclass(frozen=True)
class Branch:
    """The remaining choices of one derivation step."""

    source: CandidateSource
    candidates: Iterator[Candidate]
    cost: float
    # The attempt that `candidates` derive from.
    parent: Attempt | None = None
    is_scaling: bool = False


def _fork_branch(branch: Branch) -> Branch:
    """Return a copy with a `tee` iterator. A copy of that copy advances independently of it."""
    return replace(branch, candidates=itertools.tee(branch.candidates, 1)[0])


@dataclass
class Frontier:
    """A priority queue of branches: by lowest cost, then by furthest parent, then by latest insertion."""

    _heap: list[tuple[float, TrialProgress, int, Branch]] = field(default_factory=list)
    _insertion_count: int = 0
    _seen_errors: set[Hashable] = field(default_factory=set)

    def add_branch(self, branch: Branch) -> None:
        stage, statement_count = branch.parent.trial_progress if branch.parent else TrialProgress(0, 0)
        negated_progress = TrialProgress(-stage, -statement_count)
        self._insertion_count += 1
        heapq.heappush(
            self._heap, (branch.cost, negated_progress, -self._insertion_count, _fork_branch(branch))
        )

    def pop_candidate(self) -> tuple[Branch, Candidate] | None:
        """Return the best untried candidate and its branch, or None if there is none."""
        while self._heap:
            branch = heapq.heappop(self._heap)[-1]
            if candidate := next(branch.candidates, None):
                self.add_branch(replace(branch, cost=branch.cost + _NEXT_CHOICE_COST))
                return branch, candidate
        return None

    def peek_candidates(self) -> Iterator[tuple[Branch, Candidate]]:
        """Return the entries that `pop_candidate` will return if no branch is added, without removing them."""
        heap = [
            (cost, progress, number, _fork_branch(branch)) for cost, progress, number, branch in self._heap
        ]
        return iter(replace(self, _heap=heap).pop_candidate, None)

    def expand_attempt(self, branch: Branch, attempt: Attempt) -> None:
        """Add the repairs, scaled variants and alternatives of `attempt`, whose candidate came from `branch`."""
        source, candidate, failure = branch.source, attempt.case.candidate, attempt.failure
        completer, cost = source.completer, branch.cost + self._compute_step_cost(branch, attempt)
        repairs = iterate_guarded(partial(completer.list_repairs, candidate, failure))
        self.add_branch(Branch(source, repairs, cost, attempt))
        if failure.outcome == "passed":
            scaled_candidates = iterate_guarded(partial(completer.list_scaled, candidate, failure))
            self.add_branch(Branch(source, scaled_candidates, cost + _SCALING_COST, attempt, is_scaling=True))
        if failure.phase == "run" or failure.error_type:
            extra_cost = (
                _ALTERNATIVE_AFTER_PASS_COST if failure.outcome == "passed" else _ALTERNATIVE_AFTER_ERROR_COST
            )
            alternatives = iterate_guarded(partial(completer.list_alternatives, candidate))
            self.add_branch(Branch(source, alternatives, cost + extra_cost, attempt))

    def _compute_step_cost(self, branch: Branch, attempt: Attempt) -> float:
        failure, parent = attempt.failure, branch.parent
        error = (
            branch.source,
            attempt.trial_progress,
            failure.error_type,
            normalize_message(failure.message),
        )
        is_repeated = error in self._seen_errors
        self._seen_errors.add(error)
        if parent is None or attempt.trial_progress > parent.trial_progress:
            return _NEW_ERROR_COST if is_repeated else 0.0
        if parent.failure.outcome == "passed":
            # A call that was added to code that passed is expected to need repairs of its own.
            is_expected = not is_repeated or (branch.is_scaling and failure.outcome == "passed")
            return _NEW_ERROR_COST if is_expected else _REPEATED_ERROR_COST
        if attempt.trial_progress < parent.trial_progress:
            return _REGRESSION_COST
        return _REPEATED_ERROR_COST if is_repeated else _NEW_ERROR_COST
