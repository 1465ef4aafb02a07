"""Repairs the syntax of a Python fragment, changing as few lines as possible."""

import re
import textwrap

from crashlab.languages.brackets import list_missing_closers
from crashlab.languages.python.ast_parser import FILE_NAME, find_invalid_line

_MAX_REPAIR_COUNT = 30
_INDENT = "    "
_ELIDED_LINE = re.compile(r"^([ \t]*)(?:\.{3,}|\N{HORIZONTAL ELLIPSIS})(,?)[ \t]*(?:#.*)?$", re.MULTILINE)
_ELIDED_VALUE = re.compile(
    r"^([ \t]*)[\w.]+(?:, ?[\w.]+)* ?= ?(?:\.{3,}|<[^<>\n]+>)[ \t]*(?:#.*)?$", re.MULTILINE
)
_ELIDED_ARGUMENT = re.compile(
    r"(?:, *(?:\w+ ?= ?)?\.{3,}(?= *[,)])|(?<=\()\.{3,}(?:, *|(?=\))))(?![^\[(\n]*\])"
)
_PLACEHOLDER = re.compile(r"<([A-Za-z][\w -]{0,60})>")
_BLOCK_HEADER = re.compile(r"(?:def|class|for|while|if|elif|else|with|try|except|finally)\b.*:\s*(?:#.*)?$")


def recover_python(code: str) -> str:
    """Return `code` without elisions and syntax errors. An elided value becomes an undefined name."""
    code = _ELIDED_ARGUMENT.sub("", _ELIDED_VALUE.sub(r"\1pass", code.expandtabs(4)))
    lines = _restore_indentation(_remove_elided_lines(code).split("\n"))
    for _ in range(_MAX_REPAIR_COUNT):
        code = textwrap.dedent("\n".join(lines))
        lines = code.split("\n")
        try:
            compile(code, FILE_NAME, "exec", dont_inherit=True)
        except SyntaxError as error:
            index = min(max(error.lineno or 1, 1), len(lines)) - 1
            repaired_lines = _repair_line(lines, index, error.msg)
            lines = _remove_line(lines, index) if repaired_lines == lines else repaired_lines
        except ValueError, RecursionError, MemoryError:
            break
        else:
            code = "\n".join(line for line in lines if line != "pass")
            return "" if find_invalid_line(code) else code
    return ""


def _remove_elided_lines(code: str) -> str:
    """Replace each `...` line with `pass`, or with nothing if it is an element of a list."""

    def replace_line(match: re.Match[str]) -> str:
        is_element = match[2] or code[max(0, match.start() - 200) : match.start()].rstrip().endswith(
            (",", "(", "[")
        )
        return "" if is_element else f"{match[1]}pass"

    return _ELIDED_LINE.sub(replace_line, code)


def _restore_indentation(lines: list[str]) -> list[str]:
    """Indent code whose indentation was stripped. A blank line ends a loop or branch, and `return` a function."""
    if any(line.startswith(" ") for line in lines):
        return lines
    indented_lines: list[str] = []
    headers: list[str] = []
    for line in lines:
        if line.startswith(("class ", "def ", "if __name__")):
            headers = headers[:1] if "(self" in line and headers[:1] == ["class"] else []
        elif re.match(r"(?:elif|else|except|finally)\b", line):
            headers = headers[:-1]
        elif not line and headers[-1:] not in (["def"], ["class"]):
            headers = [header for header in headers if header in ("def", "class")]
        elif line and headers == ["class"] and not line.startswith(("@", "#", '"')):
            headers = []
        indented_lines.append(_INDENT * len(headers) + line)
        if _BLOCK_HEADER.match(line):
            headers.append(re.split(r"\W", line)[0])
        elif line.startswith("return"):
            headers = headers[:-1]
    return indented_lines


def _repair_line(lines: list[str], index: int, message: str) -> list[str]:
    """Return a copy of `lines` that corrects the syntax error `message` at `index`, if its cause is known."""
    lines, line = list(lines), lines[index]
    if header := re.search(r"expected an indented block.* line (\d+)", message):
        lines.insert(int(header[1]), f"{_get_indent(lines[int(header[1]) - 1])}{_INDENT}pass")
    elif "indent" in message:
        previous_line = next(
            (earlier_line for earlier_line in reversed(lines[:index]) if earlier_line.strip()), ""
        )
        lines[index] = _get_indent(previous_line) + line.lstrip()
    elif "never closed" in message:
        end = index + 1
        while end < len(lines) and _continues_statement(lines[end - 1], lines[end], _get_indent(line)):
            end += 1
        closers = list_missing_closers("\n".join(lines[index:end]), "#")
        lines[end - 1] = lines[end - 1].partition(" #")[0] + "".join(closers)
    elif "outside" in message:
        lines[index] = re.sub(r"\b(?:return|yield|await) +", "", line)
    else:
        lines[index] = _PLACEHOLDER.sub(lambda name: re.sub(r"\W", "_", name[1]), line.replace(" // ", " # "))
    return lines


def _continues_statement(previous_line: str, line: str, indent: str) -> bool:
    return bool(line.strip()) and (
        previous_line.rstrip().endswith((",", "(", "[", "{")) or _get_indent(line) > indent
    )


def _remove_line(lines: list[str], index: int) -> list[str]:
    """Return `lines` without line `index`. A block that becomes empty gets `pass` from the next repair."""
    return lines[:index] + lines[index + 1 :]


def _get_indent(line: str) -> str:
    return line[: len(line) - len(line.lstrip())]
