"""The stage that repeats the last computation of a script, in a loop or on several threads."""

import ast
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from crashlab.domain.facts import ReportFacts
from crashlab.languages.python.ast_parser import DEFINITION_NODES, find_identifiers, parse_python_ast
from crashlab_worker.runtimes.completion import Candidate, CompletionStage, Failure, Stub
from crashlab_worker.runtimes.standalone_program import render_template

_TEMPLATE = Path(__file__).with_name("repetition.py.jinja")
_RECURRENCE = re.compile(
    r"(?i)after (?:about |around |~)?(?:\d[\d,]*k?|a few|some|several|many|\w+ of) (?:\w+ )?"
    r"(?:iterations|steps|calls|epochs|batches|requests|runs|times|minutes|hours)"
    r"|after a while|eventually|repeatedly|in a loop|\bleaks?\b|keeps (?:growing|increasing)"
    r"|(?:second|third|\d+(?:nd|rd|th)) (?:call|time|iteration)"
)
_CONCURRENCY = re.compile(
    r"(?i)(?:multiple|several|many|two|\d+) threads|multi-?thread|concurrently|thread.?pool|in _bootstrap_inner"
)
_DEFAULT_THREAD_COUNT, _MAX_THREAD_COUNT = 4, 64
_REPEAT_COUNTS = (20, 500, 10_000)
_MAX_SECONDS = 60


@dataclass(frozen=True)
class Repetition:
    count: int = 1
    thread_count: int = 1


class RepetitionStage(CompletionStage[Repetition]):
    def __init__(self, facts: ReportFacts) -> None:
        self._facts = facts

    def list_initial_states(self, base: Candidate) -> list[Repetition]:
        return [Repetition()]

    def list_scaled(self, base: Candidate, state: Repetition, failure: Failure) -> Iterator[Repetition]:
        thread_count = self._find_thread_count()
        if not (thread_count > 1 or _RECURRENCE.search(self._facts.text)):
            return
        if not _find_workload(base.submission.script_text or ""):
            return
        count = next((count for count in _REPEAT_COUNTS if count > state.count), None)
        if count and (state.count == 1 or failure.seconds * count / state.count < _MAX_SECONDS * 10):
            yield Repetition(count, thread_count)

    def apply_state(self, base: Candidate, state: Repetition) -> Candidate:
        script = base.submission.script_text or ""
        workload = _find_workload(script) if state.count > 1 else None
        if not workload:
            return base
        lines = script.split("\n")
        start, end = workload.lineno - 1, workload.end_lineno
        indentation = lines[start][: workload.col_offset]
        block = render_template(
            _TEMPLATE,
            lines=[line.removeprefix(indentation) for line in lines[start:end]],
            assigned_names=sorted(find_identifiers(workload, ast.Store)),
            repetition=state,
        )
        lines[start:end] = [f"{indentation}{line}" for line in block.rstrip("\n").split("\n")]
        threads = f" on each of {state.thread_count} threads" if state.thread_count > 1 else ""
        evidence = (
            "the report shows several threads"
            if threads
            else "the report says that it fails after repeated calls"
        )
        stub = Stub(
            ast.unparse(workload).partition("\n")[0][:80], f"{state.count} times{threads}", evidence, "scale"
        )
        submission = base.submission.with_files({str(base.submission.case.script): "\n".join(lines).encode()})
        return replace(base, submission=submission, stubs=(*base.stubs, stub))

    def _find_thread_count(self) -> int:
        if self._facts.thread_count:
            return min(self._facts.thread_count.value, _MAX_THREAD_COUNT)
        return _DEFAULT_THREAD_COUNT if _CONCURRENCY.search(self._facts.text) else 1


def _find_workload(script: str) -> ast.stmt | None:
    """Return the last global statement that calls something other than `print`, if it has its own lines."""
    tree = parse_python_ast(script)
    body = tree.body if tree else []
    if body and isinstance(body[-1], ast.If) and "__name__" in ast.unparse(body[-1].test):
        body = body[-1].body
    for statement in reversed(body):
        callees = {ast.unparse(node.func) for node in ast.walk(statement) if isinstance(node, ast.Call)}
        if callees - {"print", "len", "tuple", "str"} and not isinstance(statement, DEFINITION_NODES):
            prefix = script.split("\n")[statement.lineno - 1][: statement.col_offset]
            return None if prefix.strip() else statement
    return None
