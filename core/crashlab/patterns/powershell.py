"""Restores a program's standard error after Windows PowerShell has redirected it.

PowerShell turns the first line into an error record (`python : TEXT`), adds the command and a category below it,
and wraps every line at the console width.
"""

import re
from itertools import pairwise

_RECORD_END = re.compile(r"\s*\+ FullyQualifiedErrorId *: NativeCommandError")
# `At line:1 char:1` or `At C:\run.ps1:3 char:1`, in any language.
_COMMAND_POSITION = re.compile(r"\S.*: ?\d+ \S+: ?\d+\s*$")
_PROGRAM_PREFIX = re.compile(r"[\w.:\\/-]{1,200} : ")
_MAX_RECORD_LINES = 20
_MAX_MESSAGE_LINES = 40
# One less than the column count of the narrowest common console, and of the default console.
_MIN_WIDTH, _DEFAULT_WIDTH = 79, 119
# Matches the start of a new log line, as opposed to the continuation of a wrapped one.
_LINE_START = re.compile(
    r"[\s#]|$|[\w.]+(?:Error|Exception)\b|\w+(?:\.\w+)+:|Caused by|Traceback|\d+[-/:]\d\d|PS "
)


def unwrap_powershell_log(text: str) -> str:
    """Return `text` without PowerShell's error records and line wrapping, if it has a `NativeCommandError`."""
    if "NativeCommandError" not in text:
        return text
    return "\n```".join(map(_unwrap_block, text.split("\n```")))


def _unwrap_block(block: str) -> str:
    lines: list[str] = []
    log_start = None
    for line in block.split("\n"):
        lines.append(line)
        if _RECORD_END.match(line):
            message_start = _remove_record(lines)
            log_start = message_start if log_start is None else log_start
    if log_start is None:
        return block
    return "\n".join([*lines[:log_start], *_join_wrapped_lines(lines[log_start:])])


def _remove_record(lines: list[str]) -> int:
    """Remove the record's details from the end of `lines`, and return the index of the record's first line."""
    recent_indexes = range(len(lines) - 1, max(-1, len(lines) - _MAX_RECORD_LINES), -1)
    category_index = next(
        (index for index in recent_indexes if "+ CategoryInfo" in lines[index]), len(lines) - 1
    )
    position_index = next(
        (
            index
            for index in recent_indexes
            if index < category_index
            and lines[index + 1].startswith("+ ")
            and _COMMAND_POSITION.match(lines[index][:300])
        ),
        category_index,
    )
    del lines[position_index:]
    for index in range(position_index - 1, max(-1, position_index - _MAX_MESSAGE_LINES), -1):
        if _PROGRAM_PREFIX.match(lines[index]):
            # The prefix counts towards the line's width, so it is removed once the lines are joined.
            lines[index] = f"\0{lines[index]}"
            return index
    return position_index


def _join_wrapped_lines(lines: list[str]) -> list[str]:
    """Rejoin wrapped `lines`. PowerShell breaks after a space, or inside a word that is longer than a line."""
    lines = [line for line in lines if line != " "]
    # An editor or a tracker may have trimmed the trailing spaces.
    is_trimmed = not any(line.endswith(" ") for line in lines)
    broken_lines = [line.lstrip("\0") for line in lines if line.endswith(" ") or " " not in line]
    width = _DEFAULT_WIDTH if is_trimmed else max(_MIN_WIDTH, *map(len, broken_lines))
    parts = []
    for marked_line, next_line in pairwise([*lines, ""]):
        line = marked_line.lstrip("\0")
        exceeds_width = len(line) + is_trimmed + len(next_line.partition(" ")[0]) >= width
        if not exceeds_width or not next_line[:1].strip("\0 \t"):
            separator = "\n"
        elif line.endswith(" ") or (len(line) >= width and " " not in line):
            separator = ""
        else:
            is_wrapped = is_trimmed and len(line) <= width and not _LINE_START.match(next_line[:300])
            separator = " " if is_wrapped else "\n"
        parts += [line if line == marked_line else line.partition(" : ")[2], separator]
    return "".join(parts[:-1]).split("\n")
