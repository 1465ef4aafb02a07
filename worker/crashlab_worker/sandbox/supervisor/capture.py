"""Captures a workload's output: retains its head and tail, and extracts runner events."""

import json
from collections import deque
lazy from typing import Any

HEAD_BYTES = 256 * 1024
TAIL_BYTES = 1024 * 1024
MAX_EVENT_BYTES = 4096
MAX_EVENTS = 2000


class OutputCapture:
    def __init__(self, event_prefix: bytes) -> None:
        self._prefix = event_prefix
        self._pending = b""
        self._head = bytearray()
        self._tail = bytearray()
        self._dropped_bytes = 0
        self._first_events: list[dict[str, Any]] = []
        self._last_events: deque[dict[str, Any]] = deque(maxlen=MAX_EVENTS)
        self._latest_location: dict[str, Any] = {}
        self.total_bytes = 0
        self.latest_values: dict[str, Any] = {}

    def feed_bytes(self, data: bytes) -> None:
        data, start = self._pending + data, 0
        while (event_start := data.find(self._prefix, start)) >= 0:
            end = data.find(b"\n", event_start, event_start + MAX_EVENT_BYTES)
            if end < 0 and len(data) - event_start < MAX_EVENT_BYTES:
                break
            if end < 0:
                self._append_output(data[start : event_start + 1])
                start = event_start + 1
                continue
            self._append_output(data[start:event_start])
            self._record_event(data[event_start + len(self._prefix) : end])
            start = end + 1
        # A read may end in the middle of a prefix or of an event.
        pending_start = event_start if event_start >= 0 else max(start, len(data) - len(self._prefix) + 1)
        self._append_output(data[start:pending_start])
        self._pending = data[pending_start:]

    def get_text(self) -> str:
        self._trim_tail()
        omission_marker = (
            f"\n[crashlab omitted {self._dropped_bytes} bytes of output]\n".encode()
            if self._dropped_bytes
            else b""
        )
        return (self._head + omission_marker + self._tail + self._pending).decode(errors="replace")

    def get_events(self) -> list[dict[str, Any]]:
        # The latest phase is repeated, since step events may have displaced it from the bounded buffers.
        phase = [{"phase": self.latest_values["phase"]}] if "phase" in self.latest_values else []
        return [*self._first_events, *self._last_events, *phase, self._latest_location]

    def _append_output(self, data: bytes) -> None:
        self.total_bytes += len(data)
        head_free_bytes = HEAD_BYTES - len(self._head)
        self._head += data[:head_free_bytes]
        self._tail += data[head_free_bytes:]
        if len(self._tail) > 2 * TAIL_BYTES:
            self._trim_tail()

    def _trim_tail(self) -> None:
        excess_bytes = max(0, len(self._tail) - TAIL_BYTES)
        self._dropped_bytes += excess_bytes
        del self._tail[:excess_bytes]

    def _record_event(self, line: bytes) -> None:
        try:
            event = json.loads(line)
        except ValueError, RecursionError:
            return
        if not isinstance(event, dict):
            return
        self.latest_values.update(
            {key: event[key] for key in ("phase", "ready", "exit_status", "peak_memory") if key in event}
        )
        if "location" in event:
            self._latest_location = {"location": event.pop("location")}
        if event:
            (self._first_events if len(self._first_events) < MAX_EVENTS else self._last_events).append(event)
