"""Detects whether this process has initialised CUDA, after which its forks cannot use CUDA."""

import os
from contextlib import suppress
from typing import Callable


def is_cuda_initialised() -> bool:
    """Return whether /dev/nvidia-uvm is open. cuInit opens it, and NVML queries do not."""
    for descriptor in os.listdir("/proc/self/fd"):
        with suppress(OSError):
            if os.readlink("/proc/self/fd/" + descriptor) == "/dev/nvidia-uvm":
                return True
    return False


def call_unless_cuda_starts(function: Callable[[], None]) -> None:
    """Call `function`, unless a GPU is present and a test call in a forked process initialises CUDA or fails."""
    if os.path.exists("/dev/nvidiactl"):
        child_pid = os.fork()
        if child_pid == 0:
            try:
                function()
                os._exit(is_cuda_initialised())
            finally:
                os._exit(1)
        if os.waitpid(child_pid, 0)[1]:
            return
    function()
