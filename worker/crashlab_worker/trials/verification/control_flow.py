"""Queries on the path that a script's execution took through its outline."""

from functools import cached_property

from crashlab_worker.runtimes.outlines.outline import Statement, Work
from crashlab_worker.trials.verification.coverage import Coverage

# The kinds of statement after which control does not continue in the same block.
JUMP_KINDS = ("exit", "guard", "jump")
_MAX_CALL_SITE_COUNT = 20


class ControlFlow:
    """Finds the statements that ran, or were skipped, relative to a given one."""

    def __init__(self, coverage: Coverage) -> None:
        self.coverage, self.outline = coverage, coverage.outline
        # Indexed by statement number, since the deferred statements are numbered last.
        self.statements = [statement for statement in self.outline.statements if statement.kind != "deferred"]
        self.finished_work = coverage.get_finished_work(self.statements)

    def has_computed(self, statement: Statement) -> bool:
        """Return whether `statement` ran a computation: itself, in its body, or in a function that it calls."""
        return statement.number in self._computing_numbers

    def find_skipped_after(self, statement: Statement, boundary: Statement | None = None) -> list[Statement]:
        """Return the unreached statements that follow `statement`, up to the end of `boundary` or its function."""
        skipped_statements = []
        # The rest of a jump's own block is dead code.
        is_reachable = statement.kind not in JUMP_KINDS
        for parent in (*self.outline.get_ancestors(statement), None):
            end_number = parent.end_number if parent else len(self.statements)
            number = statement.end_number
            while is_reachable and number < end_number:
                sibling = self.statements[number]
                is_unreached = not sibling.is_definition and not self.coverage.is_reached(sibling)
                if is_unreached and sibling.block == statement.block:
                    skipped_statements.append(sibling)
                number = sibling.end_number
            if parent is None or parent.kind == "function" or parent == boundary:
                break
            statement, is_reachable = parent, True
        return skipped_statements

    def find_computation_after(self, statement: Statement) -> list[Statement]:
        """Return the statements that ran a computation after `statement` or after a call of its function."""
        function = self.outline.get_function(statement)
        starts = [(statement, function)]
        if function:
            call_names = {function.name, f".{function.name}"}
            callers = (caller for caller in self.statements if call_names.intersection(caller.used_names))
            starts += [(caller, self.outline.get_function(caller)) for caller in callers]
        numbers = {
            number
            for start, scope in starts[:_MAX_CALL_SITE_COUNT]
            for number in range(start.end_number, scope.end_number if scope else len(self.statements))
        }
        return [self.statements[number] for number in sorted(numbers & self._computing_numbers)]

    @cached_property
    def _computing_numbers(self) -> set[int]:
        coverage = self.coverage
        numbers: set[int] = set()
        if self.finished_work < Work.COMPUTATION:
            return numbers
        # In reverse, so that each statement is visited after its descendants.
        for statement in reversed(self.statements):
            is_leaf = statement.end_number == statement.number + 1
            is_evaluated = not (
                statement.is_unused_wrapper or coverage.has_unevaluated_computation(statement)
            )
            work = (
                statement.possible_work if is_leaf and is_evaluated else coverage.get_executed_work(statement)
            )
            if statement.number in numbers or (work == Work.COMPUTATION and coverage.is_finished(statement)):
                numbers.add(statement.number)
                if statement.parent is not None and not self.statements[statement.parent].is_definition:
                    numbers.add(statement.parent)
        return numbers
