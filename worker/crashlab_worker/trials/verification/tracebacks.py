"""Parses a Python traceback or a Java stack trace, keeping the line numbers and source lines that a signature
omits.
"""

import re
from dataclasses import dataclass, field, replace

_PYTHON_START = re.compile(r"Traceback \(most recent call last\):|in user code:\s*$")
_PYTHON_FRAME = re.compile(r'File "(?P<path>[^"]+)", line (?P<line>\d{1,9})(?:, in (?P<function>\S+))?')
_PYTHON_SUMMARY = re.compile(r"[A-Za-z_][\w.<>]*(?::|$)")
_JAVA_FRAME = re.compile(r"at (?:\S+/)?(?P<function>[\w$.<>]+)\((?P<path>[^:)]*)(?::(?P<line>\d{1,9}))?\)")
_JAVA_START = re.compile(r'(?:Exception in thread ".*" |Caused by: )?((?:[\w$]+\.)*[\w$]+(?::.*)?)$')
_IMPLICIT_CHAIN_MARKER = "During handling of the above exception"


@dataclass(frozen=True)
class TracebackFrame:
    path: str
    line: int
    function: str
    source: str = ""

    @property
    def is_raise(self) -> bool:
        return bool(re.search(r"(?:^|[:;] *)(?:raise|assert)\b", self.source))


@dataclass
class TracebackSection:
    """One exception of a chain."""

    # Innermost first.
    frames: list[TracebackFrame] = field(default_factory=list)
    summary: str = ""
    # Whether its traceback is quoted in the previous exception's message, as for a DataLoader worker.
    is_quoted: bool = False
    is_java: bool = False

    @property
    def type_name(self) -> str:
        return self.summary.partition(":")[0]


def parse_sections(text: str) -> list[TracebackSection]:
    """Return the exceptions in `text`, root cause first. One that was only being handled is omitted."""
    lines = text.splitlines()
    if any(map(_PYTHON_START.search, lines)):
        return _parse_python(lines)
    return _parse_java(lines)[::-1]


def _parse_python(lines: list[str]) -> list[TracebackSection]:
    sections: list[TracebackSection] = []
    chain_start, frame_indent, is_linked = 0, 0, True
    for line in lines:
        content = line.lstrip(" \t|+")
        indent = len(line) - len(content)
        if content.startswith((_IMPLICIT_CHAIN_MARKER, "The above exception was")):
            chain_start, is_linked = (
                len(sections) if content.startswith(_IMPLICIT_CHAIN_MARKER) else chain_start,
                True,
            )
        elif _PYTHON_START.search(content):
            if sections and not sections[-1].summary:
                sections[-1].summary = content
            sections.append(TracebackSection(is_quoted=not is_linked))
            frame_indent, is_linked = indent + 1, False
        elif not sections or sections[-1].summary or not content:
            continue
        elif frame_match := _PYTHON_FRAME.match(content):
            sections[-1].frames.insert(
                0,
                TracebackFrame(frame_match["path"], int(frame_match["line"]), frame_match["function"] or ""),
            )
            frame_indent = indent
        else:
            _read_python_line(sections[-1], content, is_source=indent > frame_indent)
    # A handler that raises its own error explicitly wraps the error that it caught.
    is_wrapper = chain_start < len(sections) and any(
        frame.is_raise for frame in sections[chain_start].frames[:1]
    )
    chain = sections if is_wrapper else sections[chain_start:]
    return [section for section in reversed(chain) if section.is_quoted] + [
        section for section in chain if not section.is_quoted
    ]


def _read_python_line(section: TracebackSection, content: str, is_source: bool) -> None:
    if is_source:
        if section.frames and not section.frames[0].source:
            section.frames[0] = replace(section.frames[0], source=content.rstrip())
    elif _PYTHON_SUMMARY.match(content):
        section.summary = content.rstrip()


def _parse_java(lines: list[str]) -> list[TracebackSection]:
    sections: list[TracebackSection] = []
    is_suppressed = False
    for line in lines:
        if line.lstrip().startswith("Suppressed: "):
            is_suppressed = True
        elif frame_match := _JAVA_FRAME.match(line.strip()):
            if sections and not is_suppressed:
                sections[-1].frames.append(
                    TracebackFrame(
                        frame_match["path"], int(frame_match["line"] or 0), frame_match["function"]
                    )
                )
        elif (not sections or line.startswith("Caused by: ")) and (start_match := _JAVA_START.match(line)):
            sections.append(TracebackSection(summary=start_match[1], is_java=True))
            is_suppressed = False
    return sections
