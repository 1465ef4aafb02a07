"""Searches for a smaller crashing case. The caller supplies the predicate, so this module executes nothing."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from contextlib import suppress
from copy import copy

from crashlab.domain.submission import Submission
from crashlab_worker.reduction.reducible_case import FieldPath, ReducibleCase

_MAX_SMALL_SIZE = 8


def compute_sort_key(reducible: ReducibleCase) -> tuple[int, ...]:
    """Return the key that defines "smaller": reading complexity first, then computation size.

    A config sorts before any script or binary file. Every accepted candidate lowers the key, so the search
    terminates.
    """
    submission, case = reducible.submission, reducible.submission.case
    return (
        case.script is not None,
        (case.model is not None and submission.config is None)
        + sum(bool(tensor.file) for tensor in case.inputs),
        reducible.part_count,
        case.action == "train",
        sum(bool(tensor.permute) for tensor in case.inputs) + len(case.op.outputs if case.op else ()),
        sum(size.value - size.minimum for size in reducible.sizes.values()),
        len(submission.script_text or ""),
    )


class _PredictionCompleteError(Exception):
    """Ends the replay of a search."""


class ReductionSearch:
    """Applies reduction passes to a crashing case until none of them yields a smaller one that crashes."""

    def __init__(
        self,
        start: Submission,
        create_reducible: Callable[[Submission, bool], ReducibleCase],
        is_crashing: Callable[[Submission], bool],
        out_of_memory: bool = False,
        has_message: bool = True,
        check_deadline: Callable[[], None] = lambda: None,
    ) -> None:
        """Prepare a search from `start`. `create_reducible` is the framework adapter's method of that name.

        An `out_of_memory` crash depends on its sizes, so only parts are removed. Without `has_message`,
        mismatched sizes could give the same signature for another cause, so equal sizes are reduced together.
        """
        self._is_crashing, self._preserves_memory, self._has_message = is_crashing, out_of_memory, has_message
        self._create_reducible, self._check_deadline = create_reducible, check_deadline
        # Every accepted candidate, in decreasing order of `compute_sort_key`.
        self.history = [create_reducible(start, out_of_memory)]
        self._pass_number = self._idle_pass_count = 0
        # The state from which the current pass can be replayed: its first best case, and each answer since.
        self._pass_start, self._pass_answers = self.best, list[bool]()

    @property
    def best(self) -> ReducibleCase:
        return self.history[-1]

    def run(self) -> None:
        """Run the passes in rotation until none of them finds a smaller case."""
        passes = [self._apply_simplifications, self._remove_suffix, self._remove_prefix, self._remove_chunks]
        if not self._preserves_memory:
            passes += [self._minimize_size_groups, self._lower_equal_sizes, self._lower_each_size]
        while self._idle_pass_count < len(passes):
            self._pass_start, self._pass_answers = self.best, []
            passes[self._pass_number % len(passes)]()
            self._pass_number += 1
            self._idle_pass_count = self._idle_pass_count + 1 if self.best is self._pass_start else 0

    def predict_candidates(self, max_count: int) -> list[Submission]:
        """Return the candidates that follow the one being tested, assuming that none of them crashes.

        Call it from `is_crashing`. It replays the current pass on a copy, and does not change this search.
        """
        answers, candidates = iter([*self._pass_answers, False]), list[Submission]()

        def replay_answer(candidate: Submission) -> bool:
            if (answer := next(answers, None)) is None:
                candidates.append(candidate)
                if len(candidates) == max_count:
                    raise _PredictionCompleteError
            return bool(answer)

        replica = copy(self)
        replica.history, replica._is_crashing = [self._pass_start], replay_answer
        with suppress(_PredictionCompleteError):
            replica.run()
        return candidates

    def try_candidate(self, candidate: Submission | None) -> bool:
        """Accept `candidate` and return True if it is smaller than `best` and still crashes."""
        # Checked for invalid candidates too, since a large case may produce thousands in a row.
        self._check_deadline()
        if candidate is None:
            return False
        reducible = self._create_reducible(candidate, self._preserves_memory)
        if compute_sort_key(reducible) >= compute_sort_key(self.best):
            return False
        is_crashing = self._is_crashing(candidate)
        self._pass_answers.append(is_crashing)
        if is_crashing:
            self.history.append(reducible)
        return is_crashing

    def _apply_simplifications(self) -> None:
        while any(map(self.try_candidate, self.best.iter_simplifications())):
            pass

    def _remove_suffix(self) -> None:
        original_case = self.best
        _bisect_minimum(
            0,
            original_case.part_count,
            lambda kept_count: self.try_candidate(
                original_case.remove_parts(range(kept_count, original_case.part_count))
            ),
        )

    def _remove_prefix(self) -> None:
        original_case = self.best
        _bisect_minimum(
            0,
            original_case.part_count,
            lambda kept_count: self.try_candidate(
                original_case.remove_parts(range(original_case.part_count - kept_count))
            ),
        )

    def _remove_chunks(self) -> None:
        """Remove chunks of halving length, last first, so that a use is removed before its definition."""
        length = self.best.part_count // 2
        while length:
            end = self.best.part_count
            while end > 0:
                self.try_candidate(self.best.remove_parts(range(max(0, end - length), end)))
                end = min(end - length, self.best.part_count)
            length //= 2

    def _minimize_size_groups(self) -> None:
        """Minimize many sizes at once, since most do not affect a crash. Split the group on failure."""
        stack = [self._group_sizes(is_independent=self._can_vary_independently)]
        while stack:
            groups, sizes = stack.pop(), self.best.sizes
            minimums = {path: sizes[path].minimum for group in groups for path in group if path in sizes}
            if minimums and not self.try_candidate(self.best.with_sizes(minimums)) and len(groups) > 1:
                stack += [groups[len(groups) // 2 :], groups[: len(groups) // 2]]

    def _lower_equal_sizes(self) -> None:
        for group in self._group_sizes(is_independent=False):
            self._lower_sizes(group)

    def _lower_each_size(self) -> None:
        for group in self._group_sizes(is_independent=self._can_vary_independently):
            self._lower_sizes(group)

    @property
    def _can_vary_independently(self) -> bool:
        return self._has_message or self.best.infers_shapes

    def _group_sizes(self, is_independent: bool) -> list[list[FieldPath]]:
        groups: defaultdict[object, list[FieldPath]] = defaultdict(list)
        for path, size in self.best.sizes.items():
            groups[path if is_independent else size].append(path)
        return list(groups.values())

    def _lower_sizes(self, paths: Sequence[FieldPath]) -> None:
        """Reduce the sizes at `paths` together. Small values come first, as they usually crash and run fastest."""
        start = self.best
        if not all(path in start.sizes for path in paths):
            return
        high, minimum = start.sizes[paths[0]]

        def test_size(value: int) -> bool:
            return self.try_candidate(start.with_sizes(dict.fromkeys(paths, value)))

        low, value = minimum - 1, minimum
        while value < high and not test_size(value):
            low, value = value, max(1, value * 2)
            if low == _MAX_SMALL_SIZE and high > 4 * _MAX_SMALL_SIZE:
                # If neither `high // 2` nor `high - 1` crashes, the size is treated as exact.
                lower_size = next(filter(test_size, (high // 2, high - 1)), None)
                if lower_size is None:
                    return
                high = lower_size
        _bisect_minimum(low, min(value, high), test_size)


def backtrack_exponentially[Item](items: Sequence[Item]) -> list[Item]:
    """Return the last of `items`, then earlier ones at doubling distances, ending with the first."""
    indexes = (max(0, len(items) - 2**power) for power in range(len(items).bit_length() + 1))
    return [items[index] for index in dict.fromkeys(indexes) if items]


def _bisect_minimum(low: int, high: int, predicate: Callable[[int], bool]) -> None:
    """Bisect for the smallest value in (`low`, `high`] for which `predicate` is true."""
    while high - low > 1:
        middle = (low + high) // 2
        low, high = (low, middle) if predicate(middle) else (middle, high)
