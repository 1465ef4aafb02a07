"""Limits GPU memory independently of the framework: a process outside the sandbox reserves the remainder."""

import json
import os
import select
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

from crashlab.primitives.errors import CouldNotRunError
from crashlab.primitives.units import MiB, format_size
from crashlab_worker.host.gpus.devices import GpuFaultError, get_free_memory
from crashlab_worker.sandbox.protocol import CUDA_PROBE, GpuDevice

_REPLY_TIMEOUT_SECONDS = 60
_TOLERANCE_BYTES = 16 * MiB


class MemoryReservation:
    def __init__(self, gpu: GpuDevice, process: subprocess.Popen[bytes]) -> None:
        self.gpu, self._process = gpu, process
        reply = self._read_reply()
        if reply.get("busy"):
            raise CouldNotRunError(f"The {gpu.name} is in use by another program ({reply['error']}).")
        if "error" in reply:
            raise GpuFaultError(reply["error"])

    def limit_memory(self, limit: int | None) -> int:
        """Leave `limit` bytes free, or all memory if it is None, and return the free bytes.

        No trial may be running.
        """
        name = self.gpu.name
        free_bytes = self._reserve_memory(0)
        # An out-of-memory error caused by another program would be misreported as the case's crash.
        if free_bytes < (limit - _TOLERANCE_BYTES if limit else self.gpu.spec.memory // 2):
            cause = (
                f"limits.gpu_memory is {format_size(limit)}"
                if limit
                else "another program uses the remainder"
            )
            raise CouldNotRunError(f"The {name} has only {format_size(free_bytes)} free, and {cause}.")
        if limit is None:
            return free_bytes
        free_bytes = self._reserve_memory(max(0, free_bytes - limit))
        if abs(free_bytes - limit) > _TOLERANCE_BYTES:
            raise CouldNotRunError(
                f"The {name}'s memory could not be limited to {format_size(limit)}: "
                f"{format_size(free_bytes)} is free. Another program may be using it."
            )
        return free_bytes

    def _reserve_memory(self, size: int) -> int:
        assert self._process.stdin
        with suppress(BrokenPipeError):
            self._process.stdin.write(json.dumps({"reserve": size}).encode() + b"\n")
        if error := self._read_reply().get("error"):
            raise CouldNotRunError(f"The {self.gpu.name}'s memory could not be reserved: {error}.")
        return get_free_memory(self.gpu)

    def _read_reply(self) -> dict[str, Any]:
        assert self._process.stdout
        is_readable = select.select([self._process.stdout], [], [], _REPLY_TIMEOUT_SECONDS)[0]
        line = is_readable and self._process.stdout.readline()
        return dict(json.loads(line)) if line else {"error": "the CUDA probe did not reply"}


@contextmanager
def open_reservation(gpu: GpuDevice) -> Iterator[MemoryReservation]:
    """Test the GPU's memory, and yield an empty reservation.

    Raises `GpuFaultError` if the test fails, and `CouldNotRunError` if the GPU is busy.
    """
    with subprocess.Popen(
        [sys.executable, "-I", "-S", str(CUDA_PROBE)],
        bufsize=0,
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        env={**os.environ, "CUDA_VISIBLE_DEVICES": gpu.uuid},
    ) as process:
        try:
            yield MemoryReservation(gpu, process)
        finally:
            process.kill()
