"""Filters the console output of a debug session, which is untrusted."""

import codecs
import re

from crashlab_cli.output.terminal import sanitize_text
from crashlab_worker.diagnostics.debugger.programs.session_config import EVENT_MARKER

# Cursor movement, erasure and colors. None of them makes a terminal reply, or changes its mode.
_LINE_EDITING_CONTROL = re.compile(r"[\a\b\r]|\x1b\[[0-9;]{0,32}[@ABCDHJKPm]")
_CONTROL = re.compile(r"([\a\b\r]|\x1b\[[0-?]{0,32}[ -/]{0,2}[@-~])")
_INCOMPLETE_SEQUENCE = re.compile(r"\x1b(?:\[[0-?]{0,32}[ -/]{0,2})?\Z")
_EVENT = re.compile(f"{EVENT_MARKER}[^\n]*\n")


class OutputFilter:
    """Removes runner events and control sequences from a stream. `allows_line_editing` keeps those of readline."""

    def __init__(self, allows_line_editing: bool) -> None:
        self._allows_line_editing = allows_line_editing
        self._decoder = codecs.getincrementaldecoder("utf-8")(errors="replace")
        # The start of an event or of an escape sequence that the next chunk may complete.
        self._pending_event = self._pending_sequence = ""

    def filter_chunk(self, chunk: bytes) -> str:
        text = _EVENT.sub("", self._pending_event + self._decoder.decode(chunk))
        text, self._pending_event, _ = text.partition(EVENT_MARKER)
        text = self._pending_sequence + text
        incomplete_sequence = _INCOMPLETE_SEQUENCE.search(text)
        self._pending_sequence = incomplete_sequence[0] if incomplete_sequence else ""
        # The parts with odd indices are the matches.
        parts = _CONTROL.split(text.removesuffix(self._pending_sequence))
        return "".join(
            self._filter_control(part) if index % 2 else sanitize_text(part)
            for index, part in enumerate(parts)
        )

    def _filter_control(self, control: str) -> str:
        return control if self._allows_line_editing and _LINE_EDITING_CONTROL.fullmatch(control) else ""
