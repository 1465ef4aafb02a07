"""Distinguishes Java statements from the surrounding prose and output."""

import re
from collections.abc import Sequence

from crashlab.intake.snippets.language import StatementMatch
from crashlab.patterns.report_text import compile_alternatives

_TYPE = (
    r"(?:(?:[a-z]\w*+\.)*+[A-Z][\w.]*+(?:<[\w<>\[\], .?]*>)?|int|long|double|float|boolean|char|byte|short|va[lr])"
    r"(?:\[\])*+"
)
_MODIFIERS = r"(?:(?:public|private|protected|static|final|abstract) )*+"
_STATEMENT_START = compile_alternatives(
    r"(?:import (?:static )?|package )[\w.*]+;|@[A-Z]\w*+(?:\(|$| (?:public|void))|/\*(?:[* ]|$)",
    _MODIFIERS + r"(?:class|interface|enum) [A-Z]\w*+(?: ?[{<]| extends| implements|$)",
    _MODIFIERS + rf"(?:void|{_TYPE}) ++\w++(?:\[\])*+(?: *+=(?!=)|;|, ?\w+[,;])",
    _MODIFIERS + rf"(?:void|{_TYPE}) ++\w++ ?\((?:\)|$|(?:final )?{_TYPE}(?:\.\.\.)? \w)",
    r"(?:for|while|if|switch|synchronized) ?\(|(?:try|do) ?[({]|try$|new [A-Z][\w.<>]*\(|[a-z_]\w*+ = new [A-Z]",
    r"[A-Za-z_]\w*+(?:\.\w++)++\(.*(?:[;,({)]|//.*)$",
    r"[a-z_][\w.\[\]]*+ ?(?:[-+*/]?= ?\S.*|\(.*\)|\+\+);",
)
_CONTINUATION = re.compile(
    r"\.[A-Za-z]|[-+*?:{]|&&|\|\||(?:else|catch|finally|throws|extends|implements)\b|while ?\(.*\);"
)
_NOT_CODE = re.compile(
    r"(?:[A-Za-z'`,]++ ){4}[^;{}=()]*$|[A-Z][\w .]*:$|at [\w.$]+\(|Exception in thread|<\w+>|\d{2,4}[-:]\d\d"
)
_TOKEN = re.compile(r"""//.*|/\*|"(?:[^"\\]|\\.)*+"?|'(?:[^'\\]|\\.){1,6}'|[(\[{]|[)\]}]""")
_ELISION = re.compile(r"(?:\.{3,}|\N{HORIZONTAL ELLIPSIS})$")
_MAX_PROBE_CHARACTERS = 400


def match_statement(lines: Sequence[str], start: int, in_code: bool) -> StatementMatch | None:
    head = lines[start].strip()
    if len(head) > _MAX_PROBE_CHARACTERS:
        head = head[: _MAX_PROBE_CHARACTERS // 2] + head[-_MAX_PROBE_CHARACTERS // 2 :]
    if in_code and _ELISION.match(head):
        return StatementMatch(start + 1, is_valid=False)
    chained_call_match = re.fullmatch(r"[\w.]+", head) and re.match(
        r"\s*\.\w+\(", lines[min(start + 1, len(lines) - 1)]
    )
    if not chained_call_match and not _STATEMENT_START.match(head):
        return None
    end = _find_statement_end(lines, start)
    # Prose and logs also mention calls, but without a terminator.
    if (
        not any(delimiter in line for line in lines[start:end] for delimiter in (";", "{", "*/"))
        and end == start + 1
        and not in_code
    ):
        return None
    # `is_valid` is always true, because the syntax check runs later on the whole snippet.
    return StatementMatch(end, is_valid=True)


def _find_statement_end(lines: Sequence[str], start: int) -> int:
    depth, in_comment, end, is_complete = 0, False, start + 1, False
    for index in range(start, len(lines)):
        text = lines[index].strip()
        if not text or (text.startswith("//") and not in_comment):
            continue
        if (
            index > start
            and not in_comment
            and (
                text == "."
                or _NOT_CODE.match(text[:_MAX_PROBE_CHARACTERS])
                or (is_complete and not _CONTINUATION.match(text))
            )
        ):
            break
        depth, in_comment, code = _scan_line(text, depth, in_comment)
        end = index + 1
        if depth <= 0 and not in_comment and code.endswith((";", "*/")):
            break
        is_complete = (
            depth <= 0
            and not in_comment
            and code.endswith(("}", ")"))
            and not code.startswith(("@", "if", "for", "while"))
        )
    return end


def _scan_line(text: str, depth: int, in_comment: bool) -> tuple[int, bool, str]:
    """Return the bracket depth and comment state after `text`, and `text` without its trailing comment."""
    position = 0
    while True:
        if in_comment and (position := text.find("*/", position) + 2) < 2:
            return depth, True, ""
        token = _TOKEN.search(text, position)
        if not token or token[0].startswith("//"):
            return depth, False, text[: token.start()].rstrip() if token else text
        position, in_comment = token.end(), token[0] == "/*"
        depth += (token[0] in "([{") - (token[0] in ")]}")
