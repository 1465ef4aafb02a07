"""Tracks which statements of a script ran, according to the runner's probes."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

from crashlab_worker.runtimes.outlines.outline import Outline, Statement, Work


@dataclass(frozen=True)
class Coverage:
    """The numbers of the statements of `outline` that were `reached` and `completed`."""

    outline: Outline
    reached: frozenset[int]
    completed: frozenset[int]

    @classmethod
    def from_flags(cls, outline: Outline, flags: Collection[int]) -> Self:
        """Decode `RunnerReport.coverage_flags`: flag `2n` marks statement `n` as reached, `2n + 1` as completed."""
        reached = frozenset(flag // 2 for flag in flags if flag % 2 == 0)
        completed = frozenset(flag // 2 for flag in flags if flag % 2 == 1)
        return cls(outline, reached, completed)

    def is_reached(self, statement: Statement) -> bool:
        return statement.number in self.reached

    def is_finished(self, statement: Statement) -> bool:
        """Return whether a simple statement completed, or another kind, which has no probe after it, was reached."""
        return statement.number in (self.completed if statement.kind == "simple" else self.reached)

    def is_skipped(self, statement: Statement) -> bool:
        return statement.has_probe and not self.is_reached(statement)

    def is_unevaluated(self, deferred_statement: Statement) -> bool:
        """Return whether a lambda or a comprehension was created and its body never started."""
        return self.is_reached(deferred_statement) and deferred_statement.number not in self.completed

    def has_unevaluated_computation(self, statement: Statement) -> bool:
        return any(map(self.is_unevaluated, self._get_deferred(statement)))

    def list_reached_exits(self) -> list[Statement]:
        exits = (statement for statement in self.outline.statements if statement.kind == "exit")
        return list(filter(self.is_reached, exits))

    def get_finished_work(self, statements: Sequence[Statement]) -> Work:
        """Return the highest level of work that the finished ones among `statements` executed."""
        finished_statements = filter(self.is_finished, statements)
        return max(map(self.get_executed_work, finished_statements), default=Work.NONE)

    def get_executed_work(self, statement: Statement) -> Work:
        """Return the `own_work` of a finished statement, without the functions in it that were never called."""
        if statement.is_unused_wrapper:
            return min(statement.own_work, Work.SETUP)
        evaluated_children = (
            child for child in self._get_deferred(statement) if not self.is_unevaluated(child)
        )
        return max([statement.immediate_work, *(child.own_work for child in evaluated_children)])

    def _get_deferred(self, statement: Statement) -> Sequence[Statement]:
        return self._deferred_by_parent.get(statement.number, ())

    @cached_property
    def _deferred_by_parent(self) -> dict[int | None, list[Statement]]:
        groups: defaultdict[int | None, list[Statement]] = defaultdict(list)
        for statement in self.outline.statements:
            if statement.kind == "deferred":
                groups[statement.parent].append(statement)
        return groups
