"""Reads Python and Java stack traces with their line numbers and quoted source lines."""

import re
from collections.abc import Iterator, Sequence
from typing import Literal

from crashlab.domain.facts import StackFrame, StackTrace
from crashlab.frameworks.registry import list_report_rules
from crashlab.languages.brackets import list_missing_closers

_MAX_LINE_CHARACTERS = 1000
_MAX_CONTEXT_LINES = 40
_JAVA_FRAME = re.compile(
    r"(?:at )?(?:[\w.@-]*+//?){0,2}(?P<function>[\w$]++(?:\.[\w$<>]++)++) ?"
    r"\((?:(?P<file>[\w$]++\.(?:java|scala|kt|groovy|clj))(?::(?P<line>\d{1,9}))?|Native Method|Unknown Source)\)"
)
_HOTSPOT_FRAME = re.compile(r"[# ]*[jJ] +(?:\d+%? +)?(?:[cC][12] +)?(?P<function>[\w$]++(?:\.[\w$<>]++)++)\(")
_PYTHON_FRAME = re.compile(
    r"File \"(?P<file>[^\"]+)\", line (?P<line>\d{1,9})(?:,? in (?P<function>\S+)(?P<source> .*)?|$)"
)
_PYTEST_FRAME = re.compile(r"(?P<file>\S+\.py):(?P<line>\d{1,9}): in (?P<function>\S+)$")
# IPython and Rich print several numbered source lines under each header, and mark the current one.
_CONTEXT_FRAME = re.compile(
    r"(?:(?:Cell|Input) (?P<cell>In ?\[\d*\])(?:, line \d+)?"
    r"|(?:File |\u2502 )?\[?(?P<file><ipython-input[\w-]*>|[^\s\[\]]+\.py)(?:\]\(\S*\))?(?::\d+)?(?=,? in |$))"
    r"(?:,? in (?P<function><[^>]*>|[\w.<>]+).*)?$"
)
_MARKED_LINE = re.compile(r"(?:-*> ?|\u2502 \u2771 +)(?P<line>\d{1,9}) (?P<source>.*)")
_CONTEXT_LINE = re.compile(r"(?P<marker>-*> ?)?\d{1,9}(?: (?P<source>.*))?")
_THREAD = re.compile(r"(?:in thread \"?|^\"|JavaThread \")([^\"\n]{1,100}?)(?:\"|:$)")
_PYTHON_HEADING = re.compile(r"\(most recent call (first|last)\)")
_JAVA_HEADING = re.compile(r"(?:Exception|Error)\b|^Caused by|^Java frames|^Native frames|^\"")
_PYTHON_LIBRARY = re.compile(r"-packages[/\\]|[/\\]lib[/\\]python\d|\\[Ll]ib\\|^<frozen|\.egg[/\\]")
_JAVA_LIBRARY_PREFIXES = (
    *("java.", "javax.", "jdk.", "sun.", "com.sun.", "scala.", "kotlin.", "junit.", "org.junit."),
    *("org.apache.", "org.springframework.", "org.codehaus.", "org.gradle.", "org.eclipse.", "com.intellij."),
)


def read_stacks(text: str) -> list[StackTrace]:
    """Return the stacks in the normalized `text`, in order. Each `Caused by` is a stack of its own."""
    lines = [line[:_MAX_LINE_CHARACTERS].strip() for line in text.split("\n")]
    stacks = sorted([*_read_java_stacks(lines), *_read_python_stacks(lines)], key=lambda entry: entry[0])
    return list(dict.fromkeys(stack for _, stack in stacks))


def _split_sections(lines: Sequence[str], heading: re.Pattern[str]) -> Iterator[range]:
    starts = [
        index for index, line in enumerate(lines) if heading.search(line) and not line.startswith("at ")
    ]
    return map(range, [0, *starts], [*starts, len(lines)], strict=True)


def _build_stack(language: Literal["java", "python"], frames: list[StackFrame], heading: str) -> StackTrace:
    thread_names = _THREAD.findall(heading)
    return StackTrace(language, tuple(frames), thread_names[-1] if thread_names else None)


def _read_java_stacks(lines: Sequence[str]) -> Iterator[tuple[int, StackTrace]]:
    prefixes = (
        *_JAVA_LIBRARY_PREFIXES,
        *(f"{package}." for rules in list_report_rules() for package in rules.bundled_packages),
    )
    for section in _split_sections(lines, _JAVA_HEADING):
        frames = []
        for index in section:
            if match := _JAVA_FRAME.match(lines[index]) or _HOTSPOT_FRAME.match(lines[index]):
                fields, function = match.groupdict(), match["function"]
                is_library = function.startswith(prefixes) and ".examples." not in function
                line_number = int(fields["line"]) if fields.get("line") else None
                frames.append(StackFrame(fields.get("file"), line_number, function, None, is_library))
        if frames:
            yield section.start, _build_stack("java", frames, lines[section.start])


def _read_python_stacks(lines: Sequence[str]) -> Iterator[tuple[int, StackTrace]]:
    modules = "|".join(sorted(module for rules in list_report_rules() for module in rules.framework_modules))
    # Matches the paths of a framework's source checkout, which do not contain `site-packages`.
    checkout = re.compile(rf"(?:^|[/\\])(?:{modules})[/\\](?:python|_src|src|nn|autograd|capi|_\w+)\b")
    for section in _split_sections(lines, _PYTHON_HEADING):
        is_dump = bool(section) and "call first" in lines[section.start]
        frames = []
        for index in section:
            following_lines = lines[index + 1 : min(index + _MAX_CONTEXT_LINES, section.stop)]
            if parsed_frame := _parse_python_frame(lines[index], [] if is_dump else following_lines):
                file = parsed_frame[0]
                is_library = bool(_PYTHON_LIBRARY.search(file) or checkout.search(file))
                context = "" if is_library else _read_context(following_lines)
                frames.append(StackFrame(*parsed_frame, is_library, context))
        if frames:
            heading = lines[max(0, section.start - 1)]
            yield section.start, _build_stack("python", frames if is_dump else frames[::-1], heading)


def _read_context(lines: Sequence[str]) -> str:
    """Return the numbered source at the start of `lines`, up to the end of the statement with the marker."""
    code_lines: list[str] = []
    is_marked = False
    for line in lines:
        if not (match := _CONTEXT_LINE.fullmatch(line)):
            if line in ("", "(...)"):
                continue
            break
        if is_marked and not list_missing_closers("\n".join(code_lines), "#"):
            break
        code_lines.append(match["source"] or "")
        is_marked = is_marked or bool(match["marker"])
    return "\n".join(code_lines) if is_marked and len(code_lines) > 1 else ""


def _parse_python_frame(
    header: str, following_lines: Sequence[str]
) -> tuple[str, int, str, str | None] | None:
    """Return the file, line number, function and source of the frame that starts at `header`, or None."""
    if match := _PYTHON_FRAME.match(header) or _PYTEST_FRAME.match(header):
        # A trace that was pasted on one line has the source after the function's name.
        source = (match.groupdict().get("source") or next(iter(following_lines), "")).strip()
        is_source = source and not re.match(
            r"File \"|[\w.]*(?:Error|Exception)\b[^(]|[\w.]+: |\[Previous", source
        )
        return (
            match["file"],
            int(match["line"]),
            match["function"] or "<module>",
            source if is_source else None,
        )
    if match := _CONTEXT_FRAME.match(header):
        for line in following_lines:
            if marked_line := _MARKED_LINE.match(line):
                function = match["function"] or "<module>"
                source = marked_line["source"].strip(" \N{BOX DRAWINGS LIGHT VERTICAL}")
                function = "<module>" if function.startswith("<cell") else function
                return match["file"] or match["cell"], int(marked_line["line"]), function, source
            if _CONTEXT_FRAME.match(line):
                break
    return None
