"""The worker's end of the supervisor's pipes. Every read and write observes a deadline and cancellation."""

import json
import os
import select
import time
from typing import Any

from crashlab.primitives.progress import Progress
from crashlab_worker.sandbox.backends.interface import SandboxLostError, SandboxProcess
from crashlab_worker.sandbox.supervisor.framing import HEADER_BYTES, encode_frame, parse_body_length

_POLL_INTERVAL_MILLISECONDS = 100


class SupervisorChannel:
    def __init__(self, process: SandboxProcess) -> None:
        self._process = process
        self._buffer = bytearray()
        self._progress = Progress()
        self._deadline = 0.0
        os.set_blocking(process.writer, False)

    def set_deadline(self, timeout: float, progress: Progress) -> None:
        """Set the deadline for the next requests to `timeout` seconds from now."""
        self._deadline, self._progress = time.monotonic() + timeout, progress

    def extend_deadline(self, seconds: float) -> None:
        """Add `seconds` to the deadline. Raises `SandboxLostError` if it has passed nevertheless."""
        self._deadline += seconds
        if time.monotonic() > self._deadline:
            raise self._build_lost_error("did not stop a job at its timeout")

    def send_request(self, method: str, **arguments: object) -> None:
        self.write_bytes(encode_frame({"method": method, **arguments}))

    def write_bytes(self, data: bytes) -> None:
        unsent_bytes = memoryview(data)
        while unsent_bytes:
            try:
                unsent_bytes = unsent_bytes[os.write(self._process.writer, unsent_bytes) :]
            except BlockingIOError:
                self._wait_for_event(self._process.writer, select.POLLOUT)
            except OSError:
                raise self._build_lost_error("exited") from None

    def receive_response(self) -> Any:
        try:
            return json.loads(self._read_bytes(parse_body_length(self._read_bytes(HEADER_BYTES))))
        except ValueError, RecursionError:
            raise self._build_lost_error("sent an invalid response") from None

    def _read_bytes(self, byte_count: int) -> bytes:
        while len(self._buffer) < byte_count:
            self._wait_for_event(self._process.reader, select.POLLIN)
            try:
                data = os.read(self._process.reader, 1 << 18)
            except OSError:
                data = b""
            if not data:
                raise self._build_lost_error("exited")
            self._buffer += self._process.extract_stdout(data)
        data = bytes(self._buffer[:byte_count])
        del self._buffer[:byte_count]
        return data

    def _wait_for_event(self, descriptor: int, event: int) -> None:
        poller = select.poll()
        poller.register(descriptor, event)
        while True:
            self._progress.raise_if_cancelled()
            if poller.poll(_POLL_INTERVAL_MILLISECONDS):
                return
            if time.monotonic() > self._deadline:
                raise self._build_lost_error("stopped responding")

    def _build_lost_error(self, symptom: str) -> SandboxLostError:
        stderr = self._process.read_stderr().strip()
        cause = f": {stderr.splitlines()[-1][:300].rstrip('.')}" if stderr else ""
        return SandboxLostError(f"The sandbox {symptom}{cause}.", stderr)
