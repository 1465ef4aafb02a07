"""Composes one `Completer` from several, by interleaving their candidates or by chaining them as stages."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from difflib import SequenceMatcher
from functools import reduce
from itertools import islice
from typing import Any

from crashlab_worker.runtimes.completion import Candidate, Completer, CompletionStage, Failure, Stub


def combine_completers(*completers: Completer) -> Completer:
    """Return a completer that interleaves the candidates of `completers`. Each repairs only its own."""
    return _CombinedCompleter(completers)


def chain_stages(completer: Completer, *stages: CompletionStage[Any]) -> Completer:
    """Return a completer that passes each candidate of `completer` through `stages`, in order.

    Every member receives each failure, with its lines mapped to the script that the member generated.
    """
    return reduce(_ChainedCompleter, stages, completer)


def interleave_iterables[Item](*iterables: Iterable[Item]) -> Iterator[Item]:
    """Yield the first item of each of `iterables`, then the second of each, and so on, lazily."""
    iterators = [iter(iterable) for iterable in iterables]
    while iterators:
        iterator = iterators.pop(0)
        for item in islice(iterator, 1):
            iterators.append(iterator)
            yield item


def map_lines(source: str, target: str) -> dict[int, int]:
    """Return the 1-based line in `target` of each line of `source` that was kept, indented or edited in place."""
    source_lines, target_lines = ([line.strip() for line in text.split("\n")] for text in (source, target))
    matcher = SequenceMatcher(None, source_lines, target_lines, autojunk=False)
    line_map: dict[int, int] = {}
    for tag, source_start, source_end, target_start, target_end in matcher.get_opcodes():
        if tag in ("equal", "replace"):
            # Stubs precede the statement that uses them, so blocks of unequal length align at their ends.
            line_map.update(
                zip(range(source_end, source_start, -1), range(target_end, target_start, -1), strict=False)
            )
    return line_map


class _CombinedCompleter(Completer):
    """Interleaves completers. A candidate's state is the member that created it, and that member's own
    candidate.
    """

    def __init__(self, completers: Sequence[Completer]) -> None:
        self._completers = completers

    def list_candidates(self) -> Iterator[Candidate]:
        return interleave_iterables(
            *(_tag_candidates(member, member.list_candidates()) for member in self._completers)
        )

    def list_repairs(self, candidate: Candidate, failure: Failure) -> Iterator[Candidate]:
        member, original = candidate.state
        return _tag_candidates(member, member.list_repairs(original, failure))

    def list_alternatives(self, candidate: Candidate) -> Iterator[Candidate]:
        member, original = candidate.state
        return _tag_candidates(member, member.list_alternatives(original))

    def list_scaled(self, candidate: Candidate, failure: Failure) -> Iterator[Candidate]:
        member, original = candidate.state
        return _tag_candidates(member, member.list_scaled(original, failure))

    def find_faulty_stub(self, candidate: Candidate, failure: Failure) -> Stub | None:
        member, original = candidate.state
        stub: Stub | None = member.find_faulty_stub(original, failure)
        return stub


def _tag_candidates(member: Completer, candidates: Iterable[Candidate]) -> Iterator[Candidate]:
    return (replace(candidate, state=(member, candidate)) for candidate in candidates)


class _ChainedCompleter(Completer):
    """Applies `stage` to the candidates of `completer`. A candidate's state is the base candidate and the
    stage's state.
    """

    def __init__(self, completer: Completer, stage: CompletionStage[Any]) -> None:
        self._completer, self._stage = completer, stage

    def list_candidates(self) -> Iterator[Candidate]:
        for base in self._completer.list_candidates():
            yield from self._apply_states(base, self._stage.list_initial_states(base))

    def list_repairs(self, candidate: Candidate, failure: Failure) -> Iterator[Candidate]:
        base, state = candidate.state
        return interleave_iterables(
            self._apply_states(base, self._stage.list_repairs(base, state, failure)),
            self._apply_to_bases(self._completer.list_repairs(base, _map_failure(candidate, failure)), state),
        )

    def list_alternatives(self, candidate: Candidate) -> Iterator[Candidate]:
        """Yield first the variant that changes the values of both members, then the variants that change only
        one member.
        """
        base, state = candidate.state
        for other_state in islice(self._stage.list_alternatives(base, state), 1):
            yield from self._apply_to_bases(islice(self._completer.list_alternatives(base), 1), other_state)
        yield from interleave_iterables(
            self._apply_to_bases(self._completer.list_alternatives(base), state),
            self._apply_states(base, self._stage.list_alternatives(base, state)),
        )

    def list_scaled(self, candidate: Candidate, failure: Failure) -> Iterator[Candidate]:
        base, state = candidate.state
        return interleave_iterables(
            self._apply_to_bases(self._completer.list_scaled(base, _map_failure(candidate, failure)), state),
            self._apply_states(base, self._stage.list_scaled(base, state, failure)),
        )

    def find_faulty_stub(self, candidate: Candidate, failure: Failure) -> Stub | None:
        base, state = candidate.state
        return self._stage.find_faulty_stub(base, state, failure) or self._completer.find_faulty_stub(
            base, _map_failure(candidate, failure)
        )

    def _apply_states(self, base: Candidate, states: Iterable[Any]) -> Iterator[Candidate]:
        return (self._apply_state(base, state) for state in states)

    def _apply_to_bases(self, bases: Iterable[Candidate], state: Any) -> Iterator[Candidate]:
        return (self._apply_state(base, state) for base in bases)

    def _apply_state(self, base: Candidate, state: Any) -> Candidate:
        return replace(self._stage.apply_state(base, state), state=(base, state))


def _map_failure(candidate: Candidate, failure: Failure) -> Failure:
    """Return `failure` with the lines of the script that a chained `candidate` derives from."""
    base, _ = candidate.state
    script, base_script = candidate.submission.script_text or "", base.submission.script_text or ""
    if script == base_script:
        return failure
    line_map = map_lines(script, base_script)
    return replace(
        failure, script_lines=tuple(line_map[line] for line in failure.script_lines if line in line_map)
    )
