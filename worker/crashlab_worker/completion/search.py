"""The best-first search over a report's candidates and releases."""

import logging
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import islice, tee

from crashlab.primitives.errors import CouldNotRunError, InvalidInputError
from crashlab_worker.completion.attempts import Attempt, AttemptRunner, BudgetExhaustedError
from crashlab_worker.completion.budget import CompletionBudget
from crashlab_worker.completion.candidate_cases import CandidateCase, CandidateCaseBuilder, compute_case_key
from crashlab_worker.completion.failures import is_missing_api
from crashlab_worker.completion.frontier import Branch, Frontier
from crashlab_worker.completion.releases.ranking import RankedRelease
from crashlab_worker.completion.sources import CandidateSource, iterate_guarded
from crashlab_worker.completion.verification import CandidateVerifier, CompletedCase
from crashlab_worker.reproduction.matching import is_matchable
from crashlab_worker.runtimes.completion import Candidate
from crashlab_worker.trials.executor import TrialExecutor
from crashlab_worker.trials.speculation.scope import Lookahead, SpeculationScope

MAX_TRIAL_COUNT = 80
# The most distinct sets of packages on one release, each of which may be an install.
MAX_PACKAGE_SET_COUNT = 6
# The maximum consecutive trials without progress on one release: in the first round, in the first round if its
# furthest failure is a missing API, and in the second round.
_FIRST_ROUND_STALL_LIMIT = 6
_MISSING_API_STALL_LIMIT = 2
_SECOND_ROUND_STALL_LIMIT = 20
# Bounds the candidates that are skipped as duplicates or as invalid, since a completer's iterables may be endless.
_MAX_SKIPPED_CANDIDATE_COUNT = 500
_NEXT_SOURCE_COST = 0.75
# After this many trials without progress, the next release is probably needed, so its install starts.
_NEXT_RELEASE_STALL_COUNT = _FIRST_ROUND_STALL_LIMIT // 2
_MAX_PEEKED_CANDIDATE_COUNT = 20

logger = logging.getLogger(__name__)


@dataclass
class _ReleaseState:
    release: RankedRelease
    frontier: Frontier = field(default_factory=Frontier)
    visited: set[tuple[CandidateSource, Hashable]] = field(default_factory=set)
    package_sets: set[frozenset[str]] = field(default_factory=set)
    # The members of `package_sets` that could not be installed.
    failed_package_sets: set[frozenset[str]] = field(default_factory=set)
    furthest: Attempt | None = None
    # The number of trials since `furthest` last made progress.
    stall_count: int = 0
    skipped_count: int = 0
    has_started_next_release: bool = False


class CandidateSearch:
    """Runs a candidate, expands it by its failure, and continues with the best untried one until one matches."""

    def __init__(
        self,
        sources: Sequence[CandidateSource],
        builder: CandidateCaseBuilder,
        runner: AttemptRunner,
        verifier: CandidateVerifier,
        budget: CompletionBudget,
        scope: SpeculationScope[TrialExecutor],
    ) -> None:
        self._sources, self._builder, self._runner = sources, builder, runner
        self._verifier, self._budget = verifier, budget
        self._scope = scope
        self._lookahead = Lookahead(scope, self._create_task)
        self._untried_releases: Iterator[RankedRelease] = iter(())
        # Every attempt so far, in order.
        self.attempts: list[Attempt] = []

    def find_match(self, releases: Iterable[RankedRelease]) -> CompletedCase | None:
        """Return the first candidate that reproduces the report. Raises `RunCancelledError`."""
        with suppress(BudgetExhaustedError):
            return next(filter(None, self._run_rounds(releases)), None)
        return None

    def _run_rounds(self, releases: Iterable[RankedRelease]) -> Iterator[CompletedCase | None]:
        """Search each release with a low stall limit, and then each with a higher one."""
        states = []
        (self._untried_releases,) = tee(releases, 1)
        for release in self._untried_releases:
            states.append(self._create_state(release))
            yield self._explore_release(states[-1], is_first_round=True)
            if self._is_release_search_over():
                return
        yield self._verifier.verify_furthest_error(self.attempts)
        yield self._verifier.verify_first_pass(self.attempts)
        for state in sorted(
            states, key=lambda state: state.furthest.trial_progress if state.furthest else (), reverse=True
        ):
            yield self._explore_release(state, is_first_round=False)

    def _create_state(self, release: RankedRelease) -> _ReleaseState:
        """Return a search state with each source's initial candidates, preceded by the furthest one of earlier
        releases.
        """
        state = _ReleaseState(release)
        for index, source in enumerate(self._sources):
            candidates = iterate_guarded(source.completer.list_candidates)
            state.frontier.add_branch(Branch(source, candidates, index * _NEXT_SOURCE_COST))
        furthest = max(self.attempts, key=lambda attempt: attempt.trial_progress, default=None)
        if furthest and not is_missing_api(furthest.failure):
            case = furthest.case
            state.frontier.add_branch(Branch(case.source, iter([case.candidate]), -_NEXT_SOURCE_COST))
        return state

    def _explore_release(self, state: _ReleaseState, is_first_round: bool) -> CompletedCase | None:
        while state.stall_count < _get_stall_limit(state, is_first_round):
            if self._budget.is_exhausted or self._runner.trial_count >= MAX_TRIAL_COUNT:
                raise BudgetExhaustedError
            if state.skipped_count >= _MAX_SKIPPED_CANDIDATE_COUNT or not (
                entry := state.frontier.pop_candidate()
            ):
                break
            branch, candidate = entry
            if (case := self._build_untried_case(state, branch.source, candidate)) is None:
                state.skipped_count += 1
                continue
            trial_count = self._runner.trial_count
            attempt = self._lookahead.run_step(
                partial(self._runner.run_attempt, case), partial(self._predict_cases, state)
            )
            self.attempts.append(attempt)
            if completed := self._verifier.verify_crash(attempt):
                return completed
            if attempt.is_host_failure:
                state.failed_package_sets.add(frozenset(case.executed.case.packages))
            if state.furthest is None or attempt.trial_progress > state.furthest.trial_progress:
                state.furthest, state.stall_count = attempt, 0
            else:
                state.stall_count += self._runner.trial_count > trial_count
            state.frontier.expand_attempt(branch, attempt)
            if is_first_round and state.stall_count == _NEXT_RELEASE_STALL_COUNT:
                self._start_next_release(state)
        return None

    def _create_task(self, case: CandidateCase) -> Callable[[TrialExecutor], object]:
        return self._runner.create_task(case, case.release)

    def _predict_cases(self, state: _ReleaseState, max_count: int) -> list[CandidateCase]:
        """Return the next cases of `state`, assuming that no attempt adds a better one. None needs an install."""
        replica = replace(state, visited=state.visited.copy(), package_sets=state.package_sets.copy())
        entries = islice(state.frontier.peek_candidates(), _MAX_PEEKED_CANDIDATE_COUNT)
        cases = (self._build_untried_case(replica, branch.source, candidate) for branch, candidate in entries)
        installed_cases = (
            case
            for case in cases
            if case
            and frozenset(case.executed.case.packages) in state.package_sets
            and not self._runner.has_outcome(case)
        )
        return list(islice(installed_cases, max_count))

    def _start_next_release(self, state: _ReleaseState) -> None:
        """Install the next release and run its first candidate, once for each `state`, if the search may reach it."""
        if (
            state.has_started_next_release
            or not self._scope.spare_core_count
            or self._is_release_search_over()
        ):
            return
        state.has_started_next_release = True
        if (release := next(tee(self._untried_releases, 1)[0], None)) is None:
            return
        next_state = self._create_state(release)
        entry = next_state.frontier.pop_candidate()
        if case := entry and self._build_untried_case(next_state, entry[0].source, entry[1]):
            self._scope.start_task(self._runner.create_task(case, state.release))

    def _is_release_search_over(self) -> bool:
        return any(map(_ends_release_search, self.attempts)) or _needs_memory_evidence(self.attempts)

    def _build_untried_case(
        self, state: _ReleaseState, source: CandidateSource, candidate: Candidate
    ) -> CandidateCase | None:
        """Return the case for `candidate`, or None if it is invalid, a duplicate or cannot match the report."""
        try:
            case = self._builder.build_case(source, candidate, state.release)
        except (InvalidInputError, CouldNotRunError) as error:
            logger.info("A candidate is invalid: %s", error)
            return None
        key, packages = (source, compute_case_key(case.executed)), frozenset(case.executed.case.packages)
        resolved_case = case.resolved_case
        if key in state.visited or len(state.package_sets | {packages}) > MAX_PACKAGE_SET_COUNT:
            return None
        # A case that has already run is still expanded, since its completer may remove a package.
        if packages in state.failed_package_sets and not self._runner.has_outcome(case):
            return None
        # A crash with generated values is evidence only if there is a reported crash to match.
        if (
            resolved_case.reported is None
            and resolved_case.provenance == "invented"
            and not source.is_original
        ):
            return None
        # One such trial is enough to name the stubs that the result asks for.
        if case.lacks_memory_evidence and any(
            attempt.case.lacks_memory_evidence for attempt in self.attempts
        ):
            return None
        state.visited.add(key)
        state.package_sets.add(packages)
        return case


def _get_stall_limit(state: _ReleaseState, is_first_round: bool) -> int:
    if not is_first_round:
        return _SECOND_ROUND_STALL_LIMIT
    has_missing_api = state.furthest is not None and is_missing_api(state.furthest.failure)
    return _MISSING_API_STALL_LIMIT if has_missing_api else _FIRST_ROUND_STALL_LIMIT


def _ends_release_search(attempt: Attempt) -> bool:
    """Return whether `attempt` ran, and the report shows no crash that could identify another release."""
    has_run = not (attempt.is_host_failure or is_missing_api(attempt.failure))
    return has_run and not is_matchable(attempt.case.resolved_case.reported)


def _needs_memory_evidence(attempts: Sequence[Attempt]) -> bool:
    """Return whether the code runs only with invented values, for which the report has too little evidence."""
    return any(attempt.case.lacks_memory_evidence for attempt in attempts) and not any(
        attempt.failure.outcome == "passed" and not attempt.case.lacks_memory_evidence for attempt in attempts
    )
