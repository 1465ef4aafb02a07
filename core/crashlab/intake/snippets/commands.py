"""Reads the command lines in a report: their arguments, environment variables and outcomes."""

import re
import shlex
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice, zip_longest
from typing import Literal

from crashlab.intake.snippets.scanner import FAILURE_OUTPUT
from crashlab.patterns.report_text import ReportText, describes_failure, describes_success

CommandOutcome = Literal["failed", "passed", "unknown"]

_MAX_COMMAND_COUNT = 50
_MAX_LINE_LENGTH = 1000
VALUE_PATTERN = r"""(?:"[^"\n]{0,200}"|'[^'\n]{0,200}'|[^\s;&|`'"]{1,200}+)"""
_NAME = r"[A-Za-z_][A-Za-z0-9_]{0,99}+"
_ASSIGNMENT = re.compile(rf"({_NAME}) ?= ?({VALUE_PATTERN})")
_ASSIGNMENTS = rf"(?:{_NAME}={VALUE_PATTERN} {{0,4}}){{1,12}}+"
_EXPORT = re.compile(
    rf"(?:(?:\bexport|\bset|\bSET|%env) {{1,4}}(?P<list>{_ASSIGNMENTS})|\b(?:set|SET) \"(?P<quoted>[^\"\n]+)\""
    rf"|\$[eE]nv:(?P<single>{_NAME} ?= ?{VALUE_PATTERN})|\bunset (?P<unset>{_NAME}))"
)
_COMMAND = re.compile(
    rf"(?<![\w./\\-])(?P<variables>{_ASSIGNMENTS})?(?:"
    r"(?:[\w.:~/\\-]{0,200}[/\\])?(?:python[\d.]{0,5}|py|uv run|torchrun)(?:\.exe)? {1,4}"
    r"(?:-[XW] ?\S{1,60} |-[a-bd-ln-zA-Z]{1,4} |--\S{1,60} ){0,6}"
    r"(?:(?P<script>[\w.:~/\\-]{1,200}\.py)\b|-m (?P<module>[\w.]{1,100})|(?P<inline>-c) )"
    r"|\./(?P<executable>[\w/-]{1,200}\.py)\b)"
)
_COMMAND_HINTS = ("python", ".py")
_TOOL = re.compile(r"(?:^|[./\\])(?:pip|venv|setup|collect_env|get-pip)(?:\.py)?$")
_PROMPT = re.compile(r"\s*(?:.*[$>%#] ?|!)?")
_QUOTED = r"""(?P<quoted>"[^"]*"|'[^']*')|"""
_SHELL_END = r"`|\s\d?>|\s[#(]|[|;&]|\s[-=]+>|\s(?:crashes|segfaults|fails|works|aborts)\b"
_ARGUMENTS_END = re.compile(_QUOTED + _SHELL_END)
_ARGUMENTS_END_IN_PROSE = re.compile(
    rf"{_QUOTED}{_SHELL_END}|[.,:)](?:\s|$)|\s(?:and|but|it|I|then|which|to|on|in|with|the|is|gives)\b"
)
_NO_FAILURE = re.compile(
    r"\b(?:no|without|avoids?|prevents?) (?:\w+ )?(?:crash|segf|fail)|workaround", re.IGNORECASE
)
_SHELL_FAILURE = re.compile(
    r"(?:\S{1,20}:? ){0,4}(?:killed|floating point exception|bus error|illegal instruction|segmentation fault)"
    r"(?:$|:? \d|  | python)|Windows fatal exception|.{0,40}exit (?:code|status):? -?[1-9]",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class ReportedCommand:
    # None if the text after the script's name has unbalanced quotes.
    arguments: tuple[str, ...] | None
    variables: dict[str, str]
    outcome: CommandOutcome


def read_commands(report_text: ReportText) -> list[ReportedCommand]:
    """Return each command that runs a Python script, with the variables that were exported before it."""
    if not any(hint in report_text.text for hint in _COMMAND_HINTS):
        return []
    lines = [line[:_MAX_LINE_LENGTH] for line in re.sub(r" \\\n\s*", " ", report_text.text).split("\n")]
    lines = list(filter(str.strip, lines))
    matches = list(islice(_find_commands(lines), _MAX_COMMAND_COUNT))
    commands = []
    exported_variables: dict[str, str] = {}
    previous_index = 0
    for (index, match), next_match in zip_longest(matches, matches[1:]):
        for line in [*lines[previous_index:index], lines[index][: match.start()]]:
            _apply_exports(line, exported_variables)
        previous_index = index
        output = lines[index + 1 : next_match[0] if next_match else None]
        commands.append(_parse_command(match, exported_variables, lines[index - 1] if index else "", output))
    return commands


def _find_commands(lines: list[str]) -> Iterator[tuple[int, re.Match[str]]]:
    for index, line in enumerate(lines):
        # A traceback's frames name scripts and interpreters in quoted paths, which are not commands.
        is_candidate = any(hint in line for hint in _COMMAND_HINTS) and not line.lstrip().startswith('File "')
        for match in _COMMAND.finditer(line) if is_candidate else ():
            is_in_string = line[: match.start()].endswith(('"', "'"))
            is_path = match["executable"] and not _is_delimited(line[: match.start()])
            if not (is_in_string or is_path or _TOOL.search(match["script"] or match["module"] or "")):
                yield index, match


def _is_delimited(prefix: str) -> bool:
    """Return whether `prefix` is a prompt or ends with a backtick, so that prose does not continue the command."""
    return prefix.endswith("`") or bool(_PROMPT.fullmatch(prefix))


def _apply_exports(line: str, variables: dict[str, str]) -> None:
    for match in _EXPORT.finditer(line):
        if match["unset"]:
            variables.pop(match["unset"], None)
        elif not describes_success(line.replace(match[0], " ")):
            variables |= _parse_assignments(match["list"] or match["quoted"] or match["single"])


def _parse_assignments(text: str) -> dict[str, str]:
    return {name: value.strip("'\"") for name, value in _ASSIGNMENT.findall(text)}


def _parse_command(
    match: re.Match[str], exported_variables: dict[str, str], previous_line: str, output: list[str]
) -> ReportedCommand:
    prefix, remainder = match.string[: match.start()], "" if match["inline"] else match.string[match.end() :]
    terminator = _ARGUMENTS_END if _is_delimited(prefix) else _ARGUMENTS_END_IN_PROSE
    end = next(
        (candidate.start() for candidate in terminator.finditer(remainder) if not candidate["quoted"]),
        len(remainder),
    )
    try:
        arguments = tuple(shlex.split(remainder[:end].replace("\\", "\\\\")))
    except ValueError:
        arguments = None
    # Only the clauses next to the command describe it.
    before = re.split(r"[.,;] | but | while ", prefix)[-1].rpartition("` ")[2]
    after = re.split(r"[.,;] | but | while |`", remainder[end:].removeprefix("`"))[0]
    heading = previous_line if previous_line.rstrip().endswith(":") or previous_line.startswith("# ") else ""
    outcome = _classify_outcome(f"{before} {after}", heading, output)
    return ReportedCommand(
        arguments, exported_variables | _parse_assignments(match["variables"] or ""), outcome
    )


def _classify_outcome(annotation: str, heading: str, output: list[str]) -> CommandOutcome:
    # Failure output directly after the command takes precedence over `heading`.
    for text in (annotation, "" if output and is_failure_output(output[0]) else heading):
        if describes_success(text) or _NO_FAILURE.search(text):
            return "passed"
        if describes_failure(text):
            return "failed"
    return "failed" if any(map(is_failure_output, output)) else "unknown"


def is_failure_output(line: str) -> bool:
    return bool(FAILURE_OUTPUT.match(line.strip()) or _SHELL_FAILURE.match(line.strip()))
