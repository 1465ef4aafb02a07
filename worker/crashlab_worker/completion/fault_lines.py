"""Locates the line at which a trial ended, and distinguishes the reporter's lines from those of stubs."""

import re
from collections.abc import Iterable
from pathlib import PurePosixPath

from crashlab_worker.runtimes.completion import ADDED_CALL_COMMENT
from crashlab_worker.runtimes.outlines.outline import Statement
from crashlab_worker.trials.trial import Trial
from crashlab_worker.trials.verification.coverage import Coverage
from crashlab_worker.trials.verification.tracebacks import parse_sections

# A shorter line of the reporter's, such as `x = 1`, could be part of any stub's line.
_MIN_CONTAINED_CHARACTERS = 12
# The stack that faulthandler prints for the thread that received a fatal signal, innermost frame first.
_FAULTING_THREAD = re.compile(r"^Current thread .*\n((?: +.*\n?)*)", re.M)
_FAULTHANDLER_FRAME = re.compile(r'File "([^"]+)", line (\d{1,9})')


def find_reporter_lines(script: str, reporter_scripts: Iterable[str]) -> frozenset[int]:
    """Return the 1-based lines of `script` that are in one of `reporter_scripts`, or that call into them."""
    original_lines = {_normalize_line(line) for text in reporter_scripts for line in text.split("\n")} - {""}
    long_original_lines = [
        original for original in original_lines if len(original) >= _MIN_CONTAINED_CHARACTERS
    ]

    def is_reporter_line(line: str) -> bool:
        normalized_line = _normalize_line(line)
        return (
            normalized_line in original_lines
            or line.rstrip().endswith(ADDED_CALL_COMMENT)
            or any(original in normalized_line for original in long_original_lines)
        )

    return frozenset(number for number, line in enumerate(script.split("\n"), 1) if is_reporter_line(line))


def find_calling_lines(script: str, operation_names: Iterable[str]) -> frozenset[int]:
    """Return the 1-based lines of `script` that name one of `operation_names`, with or without its package."""
    names = {name.rpartition(".")[2].lower() for name in operation_names}
    return frozenset(
        number
        for number, line in enumerate(script.lower().split("\n"), 1)
        if line.rstrip().endswith(ADDED_CALL_COMMENT) or not names.isdisjoint(re.findall(r"\w+", line))
    )


def read_stack_lines(output: str, script_name: str) -> tuple[int, ...]:
    """Return the lines of `script_name` on the stack in `output`, innermost first."""
    if thread := _FAULTING_THREAD.search(output):
        frames = [(path, int(line)) for path, line in _FAULTHANDLER_FRAME.findall(thread[1])]
    else:
        frames = [(frame.path, frame.line) for section in parse_sections(output) for frame in section.frames]
    file_name = PurePosixPath(script_name).name
    return tuple(line for path, line in frames if line and re.split(r"[/\\]", path)[-1] == file_name)


def read_coverage(trial: Trial) -> Coverage | None:
    outline, runner_report = trial.launch_spec.outline, trial.runner_report
    flags = runner_report.coverage_flags | runner_report.incremental_flags
    return outline and Coverage.from_flags(outline, flags)


def list_running_statements(coverage: Coverage) -> list[Statement]:
    """Return the statements that had started and not completed, without those that called another of them."""
    outline = coverage.outline
    running_statements = [
        statement
        for statement in outline.statements
        if coverage.is_reached(statement)
        and statement.kind != "deferred"
        and not coverage.is_finished(statement)
    ]
    function_names = {
        function.name for statement in running_statements if (function := outline.get_function(statement))
    }
    return [statement for statement in running_statements if function_names.isdisjoint(statement.used_names)]


def is_fault_in_lines(stack_lines: tuple[int, ...], coverage: Coverage | None, lines: frozenset[int]) -> bool:
    """Return whether a crash is known to be in one of `lines`.

    Uses the innermost of `stack_lines`, or the coverage probes if there are none, as in a JVM's error report.
    """
    if stack_lines:
        return stack_lines[0] in lines
    if coverage is None:
        return False
    running_statements = list_running_statements(coverage)
    suspects = [statement for statement in running_statements if statement.uses_framework]
    # A statement in a loop is marked as completed by the first iteration, whichever one crashes.
    suspects = suspects or _list_statements_in_last_loop(coverage) or running_statements
    return bool(suspects) and all(statement.line in lines for statement in suspects)


def _list_statements_in_last_loop(coverage: Coverage) -> list[Statement]:
    """Return the framework calls in each block that control may not have left, and in its callees."""
    outline = coverage.outline
    reached_statements = [statement for statement in outline.statements if coverage.is_reached(statement)]
    loops = [
        statement
        for statement in reached_statements
        if statement.kind == "compound" and not _has_reached_successor(statement, reached_statements)
    ]
    body = [statement for loop in loops for statement in outline.get_descendants(loop)]
    called_names = {name for statement in body for name in statement.used_names}
    callees = [
        statement
        for statement in reached_statements
        if (function := outline.get_function(statement)) and function.name in called_names
    ]
    return [
        statement
        for statement in (*body, *callees)
        if statement.kind == "simple" and statement.uses_framework and coverage.is_reached(statement)
    ]


def _has_reached_successor(statement: Statement, reached_statements: list[Statement]) -> bool:
    return any(
        other.block == statement.block and other.number > statement.number for other in reached_statements
    )


def _normalize_line(line: str) -> str:
    """Remove what a completer may change without changing the statement: whitespace and the style of quotes."""
    return "".join(line.split()).replace("'", '"')
