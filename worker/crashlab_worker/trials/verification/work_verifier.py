"""Verifies that a script executed its framework computation (rule 1 of docs/verdicts.md)."""

from collections.abc import Iterator
from itertools import chain, islice

from crashlab_worker.runtimes.outlines.outline import Statement, Work
from crashlab_worker.trials.verification.error_impact import ErrorImpact
from crashlab_worker.trials.verification.script_errors import ScriptError

# Bounds the early exits and the unmet preconditions examined, as each takes a scan of the script.
_MAX_CANDIDATE_COUNT = 200
_UNMET_PRECONDITIONS = {
    "input": "received no input",
    "capability": "needs a capability that this machine lacks",
}


class WorkVerifier:
    """Explains why a script that exited normally did not execute its computation.

    `has_exit_event` is whether the runner recorded a SystemExit, which a library may have raised.
    """

    def __init__(self, impact: ErrorImpact, has_exit_event: bool = False) -> None:
        self._impact, self._has_exit_event = impact, has_exit_event
        self._flow, self._coverage, self._outline = impact.flow, impact.flow.coverage, impact.flow.outline

    def find_prevented_work(self) -> str | None:
        """Return a clause if an error, an early exit or a skipped test prevented the computation."""
        explanations = chain(
            self._explain_errors(), self._explain_early_exits(), self._explain_skipped_tests()
        )
        return next(explanations, None)

    def find_missing_work(self) -> str | None:
        """Return a clause if the script ran to its end without the computation."""
        impact, coverage, statements = self._impact, self._coverage, self._flow.statements
        work = impact.executed_work
        if work == Work.COMPUTATION:
            return next(self._explain_unmet_preconditions(), None)
        skipped_statements = [
            statement
            for statement in statements
            if statement.has_probe and not coverage.is_finished(statement) and statement.own_work > work
        ]
        skipped_statements += [
            statement
            for statement in statements
            if statement.is_unused_wrapper
            or (statement.own_work > work and coverage.has_unevaluated_computation(statement))
        ]
        if work and not skipped_statements:
            return None
        cause = impact.format_cause(
            [
                error
                for error in impact.errors
                if error.context != "output" and not impact.is_anticipated(error)
            ]
        )
        if not skipped_statements:
            return f"the script executed no framework computation{cause}"
        line = max(skipped_statements, key=lambda statement: statement.own_work).line
        return f"the script never reached its framework call at line {line}{cause}"

    def _explain_errors(self) -> Iterator[str]:
        impact = self._impact
        for error in impact.errors:
            if not impact.is_anticipated(error) and (
                prevented_statements := impact.find_prevented_statements(error)
            ):
                cause = impact.describe_error(error)
                yield f"the framework call at line {prevented_statements[0].line} did not complete, as {cause}"

    def _explain_early_exits(self) -> Iterator[str]:
        impact = self._impact
        for statement in islice(self._find_early_exits(), _MAX_CANDIDATE_COUNT):
            skipped_statements = impact.select_significant(self._flow.find_skipped_after(statement))
            # A guard in a helper function is an ordinary branch if the script computes afterwards.
            if skipped_statements and not (
                statement.kind == "guard" and self._flow.find_computation_after(statement)
            ):
                cause = impact.format_cause(
                    [error for error in impact.errors if _is_in_handler(statement, error)]
                )
                line = self._find_exit_line(statement)
                call_line = skipped_statements[0].line
                yield f"the script exited early at line {line}, before its framework call at line {call_line}{cause}"

    def _explain_skipped_tests(self) -> Iterator[str]:
        impact = self._impact
        tests = [statement for statement in self._flow.statements if statement.is_test]
        for test in impact.select_significant(tests):
            probed_statements = [
                statement for statement in self._outline.get_descendants(test) if statement.has_probe
            ]
            if probed_statements and all(map(self._coverage.is_skipped, probed_statements)):
                skips = (
                    error for error in impact.errors if error.context == "skip" and test.name in error.text
                )
                yield next(
                    map(impact.describe_error, skips), f"the test {test.name} at line {test.line} did not run"
                )

    def _explain_unmet_preconditions(self) -> Iterator[str]:
        """Yield a clause for each computation that an empty loop or a capability check skipped with no fallback."""
        for skipped_statement, parent in islice(self._find_unmet_preconditions(), _MAX_CANDIDATE_COUNT):
            alternatives = list(self._outline.get_descendants(parent))
            # The header of a loop or a branch is no alternative to its body.
            if parent.kind != "compound":
                alternatives.append(parent)
            has_fallback = any(map(self._flow.has_computed, alternatives))
            if (
                skipped_statement.precondition
                and not has_fallback
                and not self._flow.find_computation_after(parent)
            ):
                cause = (
                    f"the code at line {parent.line} {_UNMET_PRECONDITIONS[skipped_statement.precondition]}"
                )
                yield f"the script never reached its framework call at line {skipped_statement.line}, as {cause}"

    def _find_unmet_preconditions(self) -> Iterator[tuple[Statement, Statement]]:
        """Yield each computation in a block that never ran, with the executed statement that contains the block."""
        coverage = self._coverage
        entered_blocks = {statement.block for statement in filter(coverage.is_reached, self._flow.statements)}
        for statement in self._outline.statements:
            if (
                not statement.precondition
                or statement.possible_work < Work.COMPUTATION
                or statement.is_definition
            ):
                continue
            if statement.kind == "deferred":
                is_skipped = coverage.is_unevaluated(statement)
            else:
                is_skipped = statement.has_probe and statement.block not in entered_blocks
            ancestors = self._outline.get_ancestors(statement) if is_skipped else []
            parent = next((ancestor for ancestor in ancestors if not ancestor.is_definition), None)
            if parent and coverage.is_finished(parent):
                yield statement, parent

    def _find_early_exits(self) -> Iterator[Statement]:
        """Yield the exits and guards that were reached, and the calls that were in progress at an exit."""
        impact, coverage = self._impact, self._coverage
        failing_numbers = {
            statement.number
            for error in impact.errors
            if error.context != "skip"
            for statement in impact.failing_statements[error]
        }
        # Without an exit, a call that never returned was in a daemon thread or in a child that the script killed.
        has_exit = (
            self._has_exit_event
            or any(error.context == "skip" for error in impact.errors)
            or bool(coverage.list_reached_exits())
        )
        for statement in filter(coverage.is_reached, self._flow.statements):
            is_interrupted = has_exit and not coverage.is_finished(statement)
            if statement.number not in failing_numbers and (
                is_interrupted or statement.kind in ("exit", "guard")
            ):
                yield statement

    def _find_exit_line(self, statement: Statement) -> int:
        """Return the line of the exit that interrupted a simple `statement`, or else its own line."""
        exits = self._coverage.list_reached_exits() if statement.kind == "simple" else []
        return exits[0].line if exits else statement.line


def _is_in_handler(statement: Statement, error: ScriptError) -> bool:
    return error.handler is not None and error.handler.number < statement.number < error.handler.end_number
