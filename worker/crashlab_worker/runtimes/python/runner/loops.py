"""Reports memory usage per loop iteration. Instrumented scripts call it during leak detection."""

import os
import time
from collections import defaultdict
from typing import DefaultDict

from .events import emit_event
from .memory import read_memory_usage

_iteration_counts: DefaultDict[int, int] = defaultdict(int)
_next_event_iteration: DefaultDict[int, int] = defaultdict(int)
_pid = os.getpid()


def record_iteration(line: int) -> None:
    iteration_count = _iteration_counts[line]
    _iteration_counts[line] = iteration_count + 1
    if iteration_count >= _next_event_iteration[line] and os.getpid() == _pid:
        # The interval between events grows, since the iteration count is unknown.
        _next_event_iteration[line] = iteration_count + 1 + iteration_count // 16
        emit_event(loop=line, iterations=iteration_count, seconds=time.monotonic(), **read_memory_usage())
