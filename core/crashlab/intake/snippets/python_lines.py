"""Distinguishes Python statements from the surrounding prose, prompts and output."""

import ast
import re
import textwrap
from collections.abc import Sequence

from crashlab.intake.snippets.language import StatementMatch
from crashlab.intake.snippets.scanner import normalize_lines
from crashlab.intake.snippets.transcripts import extract_debugger_statements, extract_python_input
from crashlab.languages.python.ast_parser import parse_python_ast
from crashlab.patterns.report_text import compile_alternatives

_MAGIC = re.compile(r"^(\s*)(?:%%?(?:time|timeit|prun)(?: -[a-z] ?\d+)* +(?=\S)|(?:%%?[a-z]|![a-z./]).*)")
_OLD_PRINT = re.compile(r"^(\s*print) +([\w'\"][^#]*)$")
_FRAME_HEADER = re.compile(r"\s*File \"[^\"]+\", line \d+, in |\S+\.py:\d+: \w*Warning: ")
_SOURCE_MARKER = re.compile(r"~ <--- HERE|^E {3,}[\w.]*(?:Error|Exception)\b")
_ERROR = re.compile(r"[\w.]{1,120}(?:Error|Exception): ")
_NAME = r"[A-Za-z_][\w.]*+"
_CERTAIN_STATEMENT = compile_alternatives(
    rf"(?:lazy )?(?:import {_NAME}(?: as \w+)?\s*(?:[,;#]|$)|from [\w.]+ import )|@{_NAME}(?:\(|$)",
    r"(?:async )?def \w+ ?\(|class \w+ ?[(:]|try:|print\(",
    r"(?:for \S.* in|while|if|with) .*(?:[(\[,\\]$|[\w)\]'\"]:(?:\s*#.*)?$)",
    rf"{_NAME}(?:\[.*\])?(?:, ?{_NAME})* [-+*/]?= \S|[A-Za-z_]\w*+\.{_NAME}\(",
)
_POSSIBLE_STATEMENT = compile_alternatives(
    rf"{_NAME}(?:[(\[]|(?:, ?{_NAME})* *=(?!=)|: [\w.\[\], ]+ = | [-+*/@] \w)",
    r"(?:for|if|with|while) .*:|del |assert |\(.*\)(?:\.\w| = )",
)
_PROSE = compile_alternatives(
    r"(?:if|for|with|while) (?:[a-z']+,? ){5}|[\w.]+ = \w+,? (?!if )[a-z]+ [a-z]+ [a-z]",
    r"[\w.]+\([^()]*\),? (?!(?:if|for|and|or|in)\b)[a-z]+\b",
)
_PRINTED_OUTPUT = compile_alternatives(
    r"[A-Z][a-z]+ \(|(?:tensor|array|device|torch\.Size|tf\.Tensor|TensorShape|torch\.return_types\.\w+)\(",
    r"(?:Namespace|Array|DeviceArray|OrderedDict|Traced\w*|ShapedArray|KerasTensor|uname_result)\(",
    r"\w*Error\(|[\w.-]+==\d[\w.+]*$|[\w.]+[-/][\w./-]+$|[A-Z]\w+(?: [-/+] [A-Z]\w+)+$",
)
_CLAUSE = re.compile(r"(?:else|finally)\s*:|(?:elif|except)\b")
_TOKEN = re.compile(r"""\#.*|\"\"\"|'''|"(?:[^"\\]|\\.)*+"?|'(?:[^'\\]|\\.)*+'?|[(\[{]|[)\]}]""")
_ELISION = re.compile(r"(?:\.{3,}|\N{HORIZONTAL ELLIPSIS})\s*(?:#.*)?$")
_MAX_PROBE_CHARACTERS = 400
_MAX_UNCERTAIN_STATEMENT_LINES = 25


def extract_code_lines(block: str) -> list[str]:
    if tree := parse_python_ast(textwrap.dedent(block)):
        # Valid code is not normalized, since that would alter its string literals.
        lines = block.split("\n")
        for node in tree.body:
            if (
                isinstance(node, ast.Expr)
                and isinstance(node.value, ast.Constant)
                and node.value.value != ...
            ):
                first, last = node.lineno - 1, node.end_lineno or node.lineno
                lines[first:last] = [""] * (last - first)
        return lines
    lines = normalize_lines(block)
    if "<--- HERE" in block or "\nE " in block:
        lines = _remove_quoted_source(lines)
    if "\n(Pdb) " in block and "-> " in block and "import " not in block:
        return extract_debugger_statements(lines)
    if ">>>" in block or "]:" in block:
        lines = extract_python_input(lines)
    return _remove_traceback_source([_OLD_PRINT.sub(r"\1(\2)", _MAGIC.sub(r"\1", line)) for line in lines])


def _remove_quoted_source(lines: list[str]) -> list[str]:
    """Return `lines` without the source that a pytest failure or a compiler's `<--- HERE` message quotes."""
    markers = [
        index for index, line in enumerate(lines) if _SOURCE_MARKER.search(line[:_MAX_PROBE_CHARACTERS])
    ]
    is_quoted = [False] * len(lines)
    for marker in markers:
        for indexes in (range(marker, -1, -1), range(marker + 1, len(lines))):
            for index in indexes:
                if is_quoted[index] or (index != marker and lines[index][:1].strip()):
                    break
                is_quoted[index] = True
    return [
        line if not is_quoted_line else line[1:].strip() if line.startswith("E ") else "."
        for line, is_quoted_line in zip(lines, is_quoted, strict=True)
    ]


def _remove_traceback_source(lines: list[str]) -> list[str]:
    remaining_lines, frame_indent, is_first_line = [], None, False
    lines = lines[_skip_truncated_frame(lines) :]
    for line in lines:
        if _FRAME_HEADER.match(line):
            frame_indent, is_first_line = _get_indent_width(line), True
            remaining_lines.append(".")
        elif frame_indent is not None and (
            _get_indent_width(line) > frame_indent or (is_first_line and ": " not in line)
        ):
            is_first_line = False
        else:
            frame_indent = None
            remaining_lines.append(line)
    return remaining_lines


def _skip_truncated_frame(lines: list[str]) -> int:
    """Return the start index, skipping a leading source line whose traceback frame header was truncated."""
    start = next((index for index, line in enumerate(lines) if line.strip()), len(lines))
    first, second = [*lines[start : start + 2], "", ""][:2]
    is_truncated = _get_indent_width(first) > _get_indent_width(second) and (
        _FRAME_HEADER.match(second) or _ERROR.match(second)
    )
    return start + 1 if is_truncated else 0


def match_statement(lines: Sequence[str], start: int, in_code: bool) -> StatementMatch | None:
    head = lines[start].strip()[:_MAX_PROBE_CHARACTERS]
    if in_code and _ELISION.match(head):
        return StatementMatch(start + 1, is_valid=False)
    certain_match = _CERTAIN_STATEMENT.match(head)
    if (
        head == "."
        or _PRINTED_OUTPUT.match(head)
        or not (certain_match or in_code or _POSSIBLE_STATEMENT.match(head))
    ):
        return None
    # Limit the lookahead for uncertain statements, so that the scan takes linear time.
    is_code = certain_match and not _PROSE.match(head)
    end = _find_statement_end(lines, start, len(lines) if is_code else start + _MAX_UNCERTAIN_STATEMENT_LINES)
    tree = parse_python_ast(textwrap.dedent("\n".join(lines[start:end])))
    if tree and tree.body and not _is_prose(tree.body[0]):
        return StatementMatch(end, is_valid=True)
    return StatementMatch(end, is_valid=False) if is_code and not tree else None


def _is_prose(node: ast.stmt) -> bool:
    """Return whether `node` is prose that parses as Python, such as `Output: nothing` or `f(x) is slow`."""
    if isinstance(node, ast.AnnAssign):
        return node.value is None
    if not isinstance(node, ast.Expr):
        return False
    value = node.value
    if isinstance(value, ast.Constant):
        return not isinstance(value.value, str)
    if isinstance(value, ast.Compare):
        return isinstance(value.ops[0], ast.Is | ast.IsNot | ast.In | ast.NotIn)
    # In a REPL, a bare `model(x).shape` is a real statement.
    while isinstance(value, ast.Attribute):
        value = value.value
    return not isinstance(value, ast.Call | ast.BinOp | ast.Subscript)


def _find_statement_end(lines: Sequence[str], start: int, limit: int) -> int:
    """Return the index after the statement at `start`, including continuation lines and any compound body."""
    indent, depth, quote = _get_indent_width(lines[start]), 0, ""
    end, is_continued, has_body, is_decorator = start, True, False, False
    for index in range(start, min(limit, len(lines))):
        text = lines[index].strip()
        if not quote and (not text or text[0] == "#"):
            continue
        is_nested = _get_indent_width(lines[index]) > indent or (
            _get_indent_width(lines[index]) == indent and _CLAUSE.match(text)
        )
        if text == "." or not (is_continued or (has_body and is_nested)):
            break
        if depth <= 0 and not quote:
            is_decorator = text.startswith("@")
        depth, quote, code = _scan_line(text, depth, quote)
        has_body = has_body or (depth <= 0 and (code.endswith(":") or code.startswith(("if ", "try:"))))
        is_continued = depth > 0 or bool(quote) or code.endswith("\\") or is_decorator
        end = index + 1
    return max(end, start + 1)


def _scan_line(text: str, depth: int, quote: str) -> tuple[int, str, str]:
    """Return the bracket depth and open triple quote after `text`, and `text` without its comment."""
    position = 0
    while True:
        if quote:
            if (position := text.find(quote, position)) < 0:
                return depth, quote, ""
            position, quote = position + len(quote), ""
        token = _TOKEN.search(text, position)
        if not token or token[0][0] == "#":
            return depth, "", text[: token.start()].rstrip() if token else text
        position = token.end()
        quote = token[0] if token[0] in ('"""', "'''") else ""
        depth += (token[0] in "([{") - (token[0] in ")]}")


def _get_indent_width(line: str) -> int:
    return len(line) - len(line.lstrip())
