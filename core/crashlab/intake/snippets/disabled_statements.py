"""Finds a crashing statement that the reporter commented out, without which the script passes."""

import ast
import re
from itertools import takewhile
from typing import NamedTuple

from crashlab.languages.python.ast_parser import parse_python_ast
from crashlab.languages.python.names import analyze_names
from crashlab.patterns.report_text import ReportText

_COMMENT = re.compile(r"(\s*)(?:#+|//) ?(.*)")
_TRAILING_COMMENT = re.compile(r"\s(?:#|//)")
_STATEMENT = re.compile(
    r"(?:[\w.<>\[\]]{1,80},? ){0,3}[\w.\[\]]{1,80} ?[-+*/]?= ?[^\s=]|[A-Za-z_][\w.]{0,200}\(|del \w+$"
)
_CRASH = re.compile(
    r"crash|seg ?f|segmentation|\babort|core dump|\bsig(?:segv|fpe|abrt|ill|bus)|\bkill(?:s|ed)|\bdies\b"
    r"|\bfails\b|\bboom\b|floating point exception|access violation"
)
_NEGATION = re.compile(
    r"\b(?:no|not|never|without|unless|also|too|fix\w*|remov\w+|used to)\b|n't|avoid|prevent|workaround"
)
_REFERS_TO_NEXT_LINE = re.compile(r"\b(?:this|next|following|below|here)\b|^\W*\w+\W*$")
_REFERS_TO_PREVIOUS_LINE = re.compile(r"^\^|\b(?:above|previous)\b")
_UNCOMMENT_REQUEST = re.compile(r"un-?comment|commented[ -](?:out )?(?:line|call|statement)")
_MAX_LINE_LENGTH = 1000
_MAX_STATEMENT_LINES = 12


class SourceLine(NamedTuple):
    indent: str
    # Empty for a blank line, or a comment that is prose.
    statement: str
    annotation: str
    is_comment: bool


def find_disabled_crashes(code: str, report_text: ReportText) -> list[int]:
    """Return the line indexes of the commented-out statements in `code` that the report describes as crashing."""
    lines = [_parse_line(line[:_MAX_LINE_LENGTH]) for line in code.split("\n")]
    disabled_indexes = [index for index, line in enumerate(lines) if line.is_comment and line.statement]
    if not disabled_indexes:
        return []
    annotated_indexes = [
        index for index, line in enumerate(lines) if line.statement and _is_annotated(lines, index)
    ]
    if annotated_indexes:
        # If an enabled statement is also annotated as crashing, the disabled ones are only alternatives.
        return annotated_indexes if set(annotated_indexes) <= set(disabled_indexes) else []
    enabled_statements = {line.statement for line in lines if not line.is_comment}
    quoted_statements = (
        set(map(str.strip, re.findall(r", line \d+, in .*\n(.*)", report_text.text))) - enabled_statements
    )
    if in_traceback := [index for index in disabled_indexes if lines[index].statement in quoted_statements]:
        return in_traceback
    request_lines = (line for line in report_text.lower.split("\n") if _UNCOMMENT_REQUEST.search(line))
    return disabled_indexes if any(map(_describes_crash, request_lines)) else []


def _parse_line(text: str) -> SourceLine:
    comment = _COMMENT.fullmatch(text)
    content = (comment[2] if comment else text).strip()
    if comment and not _STATEMENT.match(content):
        return SourceLine(comment[1], "", content, is_comment=True)
    statement, *annotations = _TRAILING_COMMENT.split(content)
    if (
        comment
        and not parse_python_ast(statement)
        and not statement.rstrip().endswith((";", ",", "(", "[", "{"))
    ):
        # `f(x) -> crash` is a statement with an annotation, and `f(x) crashes below` is prose.
        statement, *annotations = re.split(r"\s<?[-=]+>\s|\s<-+\s", content)
        if not annotations:
            return SourceLine(comment[1], "", content, is_comment=True)
    return SourceLine(comment[1] if comment else "", statement.strip(), " ".join(annotations), bool(comment))


def _describes_crash(text: str) -> bool:
    return bool(_CRASH.search(text.lower()) and not _NEGATION.search(text.lower()))


def _is_annotated(lines: list[SourceLine], index: int) -> bool:
    line = lines[index]
    if line.is_comment and not line.annotation:
        following_lines = takewhile(
            lambda other_line: other_line.is_comment, lines[index + 1 : index + _MAX_STATEMENT_LINES]
        )
        # An unfinished statement has its annotation on a later line.
        is_open = line.statement.endswith((",", "(", "[", "{"))
        for offset, other_line in enumerate(following_lines):
            refers_back = (
                offset == 0
                and not other_line.statement
                and _REFERS_TO_PREVIOUS_LINE.search(other_line.annotation)
            )
            if (is_open or refers_back) and _describes_crash(other_line.annotation):
                return True
    if line.annotation or index == 0 or lines[index - 1].statement:
        return _describes_crash(line.annotation)
    heading = lines[index - 1].annotation.lower()
    is_about_line = line.is_comment or ("(" in line.statement and _REFERS_TO_NEXT_LINE.search(heading))
    return bool(is_about_line) and _describes_crash(heading)


def enable_statement(code: str, index: int) -> tuple[str, str] | None:
    """Return Python `code` with line `index` uncommented, and that statement, or None if that is ambiguous."""
    texts = code.split("\n")
    line = _parse_line(texts[index])
    neighbours = map(_parse_line, texts[max(index - 1, 0) : index] + texts[index + 1 : index + 2])
    statement = parse_python_ast(line.statement)
    if not statement or any(
        other_line.is_comment and other_line.statement and not other_line.annotation
        for other_line in neighbours
    ):
        return None
    texts[index] = line.indent + line.statement
    enabled_statements = "\n".join(texts)
    tree = parse_python_ast(enabled_statements)
    if not tree or set(analyze_names(enabled_statements).required) - set(analyze_names(code).required):
        return None
    # A later assignment would overwrite the value that causes the crash.
    if _find_targets(statement, 0) & _find_targets(tree, index + 1):
        return None
    return enabled_statements, line.statement


def _find_targets(tree: ast.Module, after_line: int) -> set[str]:
    return {
        ast.unparse(node)
        for node in ast.walk(tree)
        if isinstance(node, ast.Name | ast.Attribute | ast.Subscript)
        and isinstance(node.ctx, ast.Store)
        and node.lineno > after_line
    }
