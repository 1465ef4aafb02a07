"""Parses Java and Python exceptions, with their causes and frames."""

import re
from dataclasses import dataclass, field

from crashlab.signatures.parsers.frames import format_java_frame, format_python_frame
from crashlab.signatures.rules.registry import get_message_table

_MAX_LINE_LENGTH = 4000
_MAX_MESSAGE_LINES = 120
_MAX_INNER_CAUSES = 8
JAVA_FRAME = r"\s*at ([\w$./@<>-]+) ?\("
_PYTHON_FRAME = r'\s*File "([^"]+)", line \d+(?:, in (\S+)|\s*$)'
_NOTEBOOK_FRAME = r"(?:File )?(\S.*\.py)(?::\d+,)? in (?:\w+\.)*([\w<>]+)(?:\(|$)"
_EXCEPTION_TYPE = r"(?:[a-z_][\w$]*\.)*(?:[A-Z][\w$]*)?(?:Error|Exception)"
_NONFATAL_PREFIXES = ("Exception ignored", "Error in atexit", "Exception in thread Thread")
_SOURCE_LINE = r"\s*(?:raise |except|class |-*> *\d|\d+ )| +(?:.*[=(].*|return .*)(?:Error|Exception)\W*$"
_LAST_LINE = r"([A-Za-z_][\w.]*)(?:: ?(.*)|$)"


@dataclass
class ExceptionCause:
    """One exception in an `ExceptionChain`."""

    name: str
    lines: list[str]
    frames: list[str] = field(default_factory=list)

    @property
    def short_name(self) -> str:
        return self.name.rpartition(".")[2]

    @property
    def text(self) -> str:
        return "\n".join([f"{self.name}: {self.lines[0]}", *self.lines[1:]])


@dataclass
class ExceptionChain:
    """An exception and its causes, outermost first. `start` and `end` are its offsets in the log."""

    causes: list[ExceptionCause]
    start: int
    end: int
    # Whether a runtime printed it, with a stack trace or a thread name, as opposed to a person or a print().
    has_trace: bool = False
    ended_main_thread: bool = False
    # Whether a destructor or a secondary Python thread printed it. Such an exception cannot end the process.
    is_nonfatal: bool = False

    @property
    def text(self) -> str:
        return "\n".join(exception.text for exception in self.causes)

    @property
    def frames(self) -> list[str]:
        """The frames, innermost first. Java omits from a cause the frames that it shares with its wrapper."""
        return list(dict.fromkeys(frame for exception in reversed(self.causes) for frame in exception.frames))


def parse_exception_chains(text: str) -> list[ExceptionChain]:
    """Return the exception chains in `text`, in order."""
    parser, position = _ExceptionParser(), 0
    for line in text.split("\n"):
        parser.parse_line(line[:_MAX_LINE_LENGTH], position, position + len(line))
        position += len(line) + 1
    return parser.chains


class _ExceptionParser:
    """A line-by-line parser. Each `_consume_*` method returns whether it recognized the line."""

    def __init__(self) -> None:
        table = get_message_table()
        type_patterns = [
            _EXCEPTION_TYPE,
            *(rf"{re.escape(prefix)}[\w.]+" for prefix in table.exception_prefixes),
        ]
        self._header_pattern = re.compile(rf"(?<![\w.$/])({'|'.join(type_patterns)})(?:: ?(.*)|[\s`]*$)")
        self._header_literals = ("Error", "Exception", *table.exception_prefixes)
        self._nested_traceback_prefixes = table.nested_traceback_prefixes
        self.chains: list[ExceptionChain] = []
        self._traceback: list[str] | None = None
        self._traceback_start = 0
        # The exception whose message may continue on the next line.
        self._open_exception: ExceptionCause | None = None
        self._wraps_previous = False
        self._is_suppressed = False
        self._is_nonfatal = False

    def parse_line(self, line: str, start: int, end: int) -> None:
        if "direct cause of the following exception" in line:
            self._open_exception, self._wraps_previous = None, bool(self.chains)
        elif line.startswith(_NONFATAL_PREFIXES):
            self._open_exception, self._is_nonfatal = None, True
        elif line.startswith(("During handling of the above", "```", "{code")) and not self._find_header(
            line
        ):
            self._open_exception = None
        elif "Traceback (most recent call last)" in line and not self._consume_nested_traceback(line):
            self._open_exception, self._traceback, self._traceback_start = None, [], start
        elif (
            self._consume_java_frame(line, end)
            or self._consume_python_frame(line, start)
            or self._consume_header(line, start, end)
        ):
            pass
        elif self._open_exception and len(self._open_exception.lines) < _MAX_MESSAGE_LINES:
            self._open_exception.lines.append(line)
            self.chains[-1].end = end

    def _find_header(self, line: str) -> re.Match[str] | None:
        """Return a match whose groups are the exception type and the message in `line`, or None."""
        for literal in self._header_literals:
            if literal in line:
                return self._header_pattern.search(line)
        return None

    def _consume_nested_traceback(self, line: str) -> bool:
        """Replace the open exception with the traceback that starts inside its message at `line`, if any."""
        is_nested = bool(self._open_exception) and line.lstrip().startswith(self._nested_traceback_prefixes)
        if is_nested:
            self.chains.pop()
            self._open_exception, self._traceback = None, []
        return is_nested

    def _consume_java_frame(self, line: str, end: int) -> bool:
        self._is_suppressed = self._is_suppressed or line.lstrip().startswith("Suppressed: ")
        match = "at " in line and self.chains and re.match(JAVA_FRAME, line)
        if not match:
            return line.lstrip().startswith("Suppressed: ")
        chain = self.chains[-1]
        chain.end, chain.has_trace, self._open_exception = end, True, None
        if not self._is_suppressed and (frame := format_java_frame(match[1])):
            chain.causes[-1].frames.append(frame)
        return True

    def _consume_python_frame(self, line: str, start: int) -> bool:
        match = ('File "' in line and re.match(_PYTHON_FRAME, line)) or (
            ".py" in line and " in " in line and len(line) < 600 and re.match(_NOTEBOOK_FRAME, line)
        )
        # A message may contain a stack of its own, such as the one at which a graph node was defined.
        if not match or (self._open_exception and self.chains[-1].has_trace):
            return False
        if self._traceback is None:
            self._open_exception, self._traceback, self._traceback_start = None, [], start
        if frame := format_python_frame(match[1], match[2] or "<module>"):
            self._traceback.append(frame)
        return True

    def _consume_header(self, line: str, start: int, end: int) -> bool:
        match = self._find_header(line)
        if self._traceback is not None:
            match = match or (re.match(_LAST_LINE, line) if re.match(r"[\w.]*[.a-z][A-Z]", line) else None)
            if match and re.match(_SOURCE_LINE, line):
                return False
        if not match or (match[1] in ("Error", "Exception") and self._traceback is None):
            return False
        exception = ExceptionCause(match[1], [match[2] or ""])
        if self._traceback is not None:
            self._close_traceback(exception, end)
        elif "Caused by" in line and self.chains and self.chains[-1].has_trace:
            if self._is_suppressed and line[0].isspace():
                return True
            self.chains[-1].causes.append(exception)
            self.chains[-1].end = end
        elif self._open_exception and self.chains[-1].has_trace and "." not in exception.name:
            return False
        else:
            in_thread, in_main_thread = "Exception in thread" in line, 'Exception in thread "main"' in line
            self.chains.append(
                ExceptionChain([exception], start, end, has_trace=in_thread, ended_main_thread=in_main_thread)
            )
        self._open_exception, self._is_suppressed = exception, False
        return True

    def _close_traceback(self, exception: ExceptionCause, end: int) -> None:
        exception.frames = list(reversed(self._traceback or []))
        chain = ExceptionChain(
            [exception], self._traceback_start, end, has_trace=True, is_nonfatal=self._is_nonfatal
        )
        if self._wraps_previous and self.chains:
            inner_chain = self.chains.pop()
            chain.causes, chain.start = (
                [exception, *inner_chain.causes[-_MAX_INNER_CAUSES:]],
                inner_chain.start,
            )
        self.chains.append(chain)
        self._traceback, self._wraps_previous, self._is_nonfatal = None, False, False
