"""Repairs the syntax of a Java fragment, changing as few lines as possible."""

import re

from crashlab.languages.brackets import list_missing_closers
from crashlab.languages.java.parser import find_invalid_line

_MAX_REPAIR_COUNT = 12
_ELIDED_LINE = re.compile(
    r"^[ \t]*(?:(?:[\w.<>\[\]]+ ){0,4}\w+ ?= ?)?(?:\.{2,}|\N{HORIZONTAL ELLIPSIS});?[ \t]*(?://.*)?$",
    re.MULTILINE,
)
_ELIDED_ARGUMENT = re.compile(r", *\.{3,}(?= *[,)}])|(?<=[({]) *\.{3,} *(?:,|(?=[)}]))")
_PLACEHOLDER = re.compile(r"(?<=[(,=]) ?<([A-Za-z][\w -]{0,60})>")
_TRAILING_PROSE = re.compile(r"(?<=\);) +(?:<-+ .*|[A-Za-z]+,? [a-z]+ [a-z]+ .*[^;{}\s])$", re.MULTILINE)
# A complete call or assignment that the next line does not continue.
_UNTERMINATED = re.compile(
    r"^([ \t]*+(?!(?:if|for|while|try|catch|switch|else|public|private|protected|static|void)\b)[\w.].*\))"
    r"(?=[ \t]*\n\s*[\w}])",
    re.MULTILINE,
)


def recover_java(code: str) -> str:
    """Return `code` without elisions and syntax errors. An elided value becomes an undefined name."""
    code = _TRAILING_PROSE.sub("", _ELIDED_ARGUMENT.sub("", _ELIDED_LINE.sub("", code)))
    code = _PLACEHOLDER.sub(lambda name: re.sub(r"\W", "_", name[1]), code)
    for _ in range(_MAX_REPAIR_COUNT):
        closed_code = _close_statement(code)
        truncated_code = _close_statement(code.rstrip().rpartition("\n")[0])
        terminated_code = _UNTERMINATED.sub(r"\1;", closed_code)
        for candidate in (code, closed_code, terminated_code, truncated_code):
            if candidate.strip() and not find_invalid_line(candidate):
                return candidate
        lines, invalid_line = code.split("\n"), find_invalid_line(closed_code)
        index = next(
            (index for index, line in enumerate(lines) if line.strip() == invalid_line), len(lines) - 1
        )
        code = "\n".join(lines[:index] + lines[index + 1 :])
    return ""


def _close_statement(code: str) -> str:
    """Return `code` with its last statement and its open blocks closed."""
    code = code.rstrip(" \t\n.,")
    if "//" in code.rpartition("\n")[2]:
        code += "\n"
    closers = list_missing_closers(code, "//")
    if closers[:1] == [")"]:
        code = code.removesuffix(";")
    for closer in [*closers, ""]:
        is_initializer = closer == "}" and code.rstrip()[-1:].isdigit()
        if (
            closer in ("}", "")
            and not is_initializer
            and not re.search(r"[;{]\s*(?://.*\s*)?$|\n\}$", code[-300:])
        ):
            code += ";"
        code += f"\n{closer}" if closer == "}" and not is_initializer else closer
    return code
