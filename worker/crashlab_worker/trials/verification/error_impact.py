"""Determines which of a script's work each of its errors prevented, and which errors it recovered from."""

import re
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property

from crashlab_worker.runtimes.outlines.outline import Statement, Work
from crashlab_worker.trials.verification.control_flow import JUMP_KINDS, ControlFlow
from crashlab_worker.trials.verification.coverage import Coverage
from crashlab_worker.trials.verification.error_attribution import ErrorAttribution
from crashlab_worker.trials.verification.script_errors import ScriptError

_CATCH_ALL = re.compile(r"^$|\b(?:BaseException|Exception|Throwable|RuntimeException)\b")
# The call failed before it reached the framework's computation.
_INVALID_CALL = re.compile(
    r"^(?:Type|Attribute|Import|ModuleNotFound)Error|(?i:no.?such|not.?found|(?:not|n't) exist|not compiled with)"
)
# The input does not match the model's declared signature, so no op received it.
_INVALID_FEED = re.compile(
    r"Unexpected input data type|Invalid (?:rank for input|(?:Feed )?[Ii]nput [Nn]ame)|invalid dimensions for input"
)
_MAX_SUMMARY_CHARACTERS = 300


class ErrorImpact:
    """Relates the `errors` of one execution to the statements that they interrupted."""

    def __init__(
        self, coverage: Coverage, errors: Sequence[ScriptError], attribution: ErrorAttribution
    ) -> None:
        self.errors, self._attribution = errors, attribution
        # A statement completes even if a lambda that it defines fails later, so its completion is discounted.
        lambda_lines = {line for error in errors for line in attribution.get_lambda_lines(error)}
        failed_lambda_numbers = {
            statement.number
            for line in lambda_lines
            for statement in attribution.find_statements(line)
            if statement.own_work and statement.has_lambda
        }
        self._coverage = replace(coverage, completed=coverage.completed - failed_lambda_numbers)
        self.flow = ControlFlow(self._coverage)
        # For each error, the interrupted statement of each of the script's frames, innermost first.
        self.failing_statements = {error: self._find_failing_statements(error) for error in errors}

    @cached_property
    def executed_work(self) -> Work:
        """The highest level of work executed, counting the calls that the framework received and rejected."""
        rejected_work = (call.own_work for error in self.errors for call in self._find_rejected_calls(error))
        return max([self.flow.finished_work, *rejected_work])

    def is_anticipated(self, error: ScriptError) -> bool:
        """Return whether the script required `error`, or recovered from it."""
        return error.summary in self._anticipated_summaries

    def describe_error(self, error: ScriptError) -> str:
        """Return a clause such as `line 3 raised KeyError: 'x'`."""
        summary = error.summary
        if len(summary) > _MAX_SUMMARY_CHARACTERS:
            summary = f"{summary[: _MAX_SUMMARY_CHARACTERS - 3]}..."
        if error.context == "skip":
            return f"a test was skipped ({summary})"
        lines = self._attribution.get_script_lines(error)
        return f"line {lines[0]} raised {summary}" if lines else f"it raised {summary}"

    def format_cause(self, errors: Sequence[ScriptError]) -> str:
        """Return a suffix that names the last of `errors`, or an empty string if there is none."""
        return f", after {self.describe_error(errors[-1])}" if errors else ""

    def select_significant(self, statements: Sequence[Statement]) -> list[Statement]:
        """Return the `statements` whose work affects the verdict. Setup statements are excluded once a
        computation has run.
        """
        min_work = Work.COMPUTATION if self.executed_work == Work.COMPUTATION else Work.SETUP
        return [statement for statement in statements if statement.possible_work >= min_work]

    def find_prevented_statements(self, error: ScriptError) -> list[Statement]:
        """Return the significant statements that `error` interrupted or caused to be skipped."""
        guarded_statement, failed_statements = (
            self._get_guarded_statement(error),
            self.failing_statements[error],
        )
        if self._is_input_dropped(error):
            return self.select_significant(failed_statements)
        skipped_statements = [
            later_statement
            for statement in failed_statements
            for later_statement in self.flow.find_skipped_after(statement, guarded_statement)
        ]
        if self._is_retried(error):
            return self.select_significant(
                [statement for statement in skipped_statements if statement.has_probe]
            )
        rejected_calls = self._find_rejected_calls(error)
        interrupted_statements = [
            statement._replace(possible_work=statement.own_work)
            for statement in failed_statements
            if statement not in rejected_calls and statement.number not in self._coverage.completed
        ]
        return self.select_significant([*interrupted_statements, *skipped_statements])

    @cached_property
    def _anticipated_summaries(self) -> set[str]:
        """The summaries of the anticipated errors. One error is recorded by each handler and future that it
        passes through.
        """
        return {error.summary for error in self.errors if error.is_expected or self._has_fallback(error)}

    def _get_guarded_statement(self, error: ScriptError) -> Statement | None:
        """Return the `try` or `with` statement that caught `error`."""
        handler = error.handler
        if handler and handler.kind in ("handler", "finally") and handler.parent is not None:
            return self.flow.statements[handler.parent]
        return handler

    def _find_failing_statements(self, error: ScriptError) -> list[Statement]:
        """Return one statement for each of the script's frames, up to the statement that caught `error`."""
        guarded_statement, coverage = self._get_guarded_statement(error), self._coverage
        failed_statements: list[Statement] = []
        for line in self._attribution.get_script_lines(error):
            candidates = self._attribution.find_statements(line)
            guarded_candidates = [
                statement
                for statement in candidates
                if guarded_statement
                and guarded_statement.number < statement.number < guarded_statement.end_number
            ]
            candidates = guarded_candidates or candidates
            unfinished_statements = [
                statement for statement in candidates if not coverage.is_finished(statement)
            ]
            started_statements = list(filter(coverage.is_reached, unfinished_statements))
            failed_statements += (started_statements or unfinished_statements or candidates)[:1]
            if guarded_candidates:
                break
        return failed_statements

    def _is_retried(self, error: ScriptError) -> bool:
        """Return whether the statements that failed with `error` completed on another attempt."""
        failed_statements = self.failing_statements[error]
        probed_statements = [
            statement for statement in failed_statements if statement.kind == "simple" and statement.has_probe
        ]
        return bool(probed_statements) and all(map(self._coverage.is_finished, probed_statements))

    def _is_input_dropped(self, error: ScriptError) -> bool:
        """Return whether a catch-all handler discarded an invalid feed in a loop over inputs, not a retry loop."""
        guarded_statement = self._get_guarded_statement(error)
        if not (guarded_statement and error.handler and _INVALID_FEED.search(error.summary)):
            return False
        if (
            guarded_statement.precondition != "input"
            or guarded_statement.parent is None
            or not _CATCH_ALL.search(error.handler.name)
        ):
            return False
        loop_body = self.flow.outline.get_descendants(self.flow.statements[guarded_statement.parent])
        return not any(statement.kind in JUMP_KINDS for statement in loop_body)

    def _find_rejected_calls(self, error: ScriptError) -> list[Statement]:
        """Return the statements that count as executed because the framework received their call and rejected it."""
        if not self._attribution.is_framework_error(error):
            return []
        failed_statements = self.failing_statements[error]
        if error.is_expected:
            return failed_statements
        has_specific_handler = error.handler and not _CATCH_ALL.search(error.handler.name)
        if _INVALID_CALL.search(error.summary) or not (
            has_specific_handler or self._has_other_computation(failed_statements)
        ):
            return []
        # In `create_session().run()`, a failure of the first call skips the second.
        if any(frame.function.endswith(("__init__", "<init>")) for frame in error.sections[0].frames):
            max_work = Work.SETUP
        else:
            max_work = failed_statements[0].own_work if failed_statements else Work.NONE
        return [statement for statement in failed_statements if statement.own_work <= max_work]

    def _has_other_computation(self, failed_statements: Sequence[Statement]) -> bool:
        other_statements = [
            statement for statement in self.flow.statements if statement not in failed_statements
        ]
        return self._coverage.get_finished_work(other_statements) == Work.COMPUTATION

    def _has_fallback(self, error: ScriptError) -> bool:
        """Return whether the script caught `error` and executed its work in another way."""
        handler, guarded_statement, flow = error.handler, self._get_guarded_statement(error), self.flow
        if handler is None or guarded_statement is None:
            return False
        handler_body = () if handler is guarded_statement else flow.outline.get_descendants(handler)
        if any(map(flow.has_computed, handler_body)):
            return True
        later_computations = flow.find_computation_after(guarded_statement)
        if later_computations and not _CATCH_ALL.search(handler.name):
            return True
        if self._is_retried(error) and not self.find_prevented_statements(error):
            return flow.finished_work == Work.COMPUTATION
        assigned_names = {
            name
            for statement in flow.outline.get_descendants(guarded_statement)
            if not self._coverage.is_finished(statement) or statement in handler_body
            for name in statement.assigned_names
        }
        return any(assigned_names.intersection(statement.used_names) for statement in later_computations)
