"""Extracts the input from interpreter sessions and numbered listings."""

import re
from itertools import pairwise

_PYTHON_PROMPT = re.compile(r"^[ \t>]{0,12}?(?:>>>|In ?\[[\d ]{0,6}\]:)(?: |$)")
_PYTHON_CONTINUATION = re.compile(r"^[ \t>]{0,12}?\.\.\.:?(?: |$)")
_CURRENT_STATEMENT = re.compile(r"-> (?:return )?([A-Za-z_].*)")
_JSHELL_PROMPT = re.compile(r"\s{0,12}(jshell|\.\.\.)> ")
_FATAL_OUTPUT = re.compile(
    r"segmentation fault|core dumped|^aborted|floating point exception|bus error|^killed|fatal python error",
    re.IGNORECASE,
)
_TYPING_ERROR = re.compile(r"(?:Name|Syntax|Indentation|Attribute|ModuleNotFound)Error: ")
_ERROR = re.compile(r"[\w.]{0,120}(?:Error|Exception)(?:: |$)")
_LINE_NUMBER = re.compile(r"\s{0,8}(\d{1,5})(?:[:.|]? |\t|$)")
_MIN_NUMBERED_LINES = 3


def extract_python_input(lines: list[str]) -> list[str]:
    """Return `lines` without prompts, and without the REPL output up to the next blank line."""
    if not any(map(_PYTHON_PROMPT.match, lines)):
        return lines
    input_lines, in_session = [], False
    for line in _remove_failed_attempts(lines):
        prompt = _PYTHON_PROMPT.match(line) or (_PYTHON_CONTINUATION.match(line) if in_session else None)
        if prompt:
            input_lines.append(line[prompt.end() :])
        elif not in_session or line.startswith("Traceback"):
            input_lines.append(line)
        in_session = bool(prompt) or (in_session and bool(line.strip()))
    return input_lines


def extract_debugger_statements(lines: list[str]) -> list[str]:
    """Return the statements at which a pdb session stopped, without its commands and their output."""
    statements = (match[1] for line in lines if (match := _CURRENT_STATEMENT.match(line)))
    return [*dict.fromkeys(statements), *filter(_FATAL_OUTPUT.search, lines)]


def _remove_failed_attempts(lines: list[str]) -> list[str]:
    """Remove the entries that raised before the session's final failure, which a script would never reach."""
    starts = [index for index, line in enumerate(lines) if _PYTHON_PROMPT.match(line)]
    entries = [lines[start:end] for start, end in pairwise([*starts, len(lines)])]
    kept_entries = []
    precedes_crash = precedes_error = False
    for entry in reversed(entries):
        errors = [line for line in entry[1:] if _ERROR.match(line)]
        if not (errors and (precedes_crash or (precedes_error and _TYPING_ERROR.match(errors[-1])))):
            kept_entries.append(entry)
        precedes_crash = precedes_crash or any(map(_FATAL_OUTPUT.search, entry[1:3]))
        precedes_error = precedes_error or bool(errors)
    return lines[: starts[0]] + [line for entry in reversed(kept_entries) for line in entry]


def extract_jshell_input(lines: list[str]) -> list[str]:
    """Return `lines` without JShell's prompts and results, and with the semicolons that it lets users omit."""
    prompts = [_JSHELL_PROMPT.match(line) for line in lines]
    input_lines = []
    for line, (prompt, following) in zip(lines, pairwise([*prompts, None]), strict=True):
        if prompt:
            is_open = (following and following[1] == "...") or line.rstrip().endswith((";", "}"))
            input_lines.append(line[prompt.end() :] + ("" if is_open else ";"))
        elif " ==> " not in line:
            input_lines.append(line)
    return input_lines


def remove_line_numbers(block: str) -> str:
    """Return `block` without its line numbers, if every line starts with one and they are consecutive."""
    lines = block.strip("\n").split("\n") if _LINE_NUMBER.match(block.lstrip("\n")) else []
    matches = [match for line in lines if (match := _LINE_NUMBER.match(line))]
    is_consecutive = all(int(second[1]) == int(first[1]) + 1 for first, second in pairwise(matches))
    if len(matches) < max(len(lines), _MIN_NUMBERED_LINES) or not is_consecutive:
        return block
    return "\n".join(match.string[match.end() :] for match in matches)
