"""Runner setup and memory measurement under Wine."""

import atexit
import ctypes
import faulthandler
import os
import signal
import time

from .events import emit_event

_ABORT_EXIT_CODE = 3
# PROCESS_MEMORY_COUNTERS as an array of 8-byte words.
_COUNTER_COUNT, _PRIVATE_BYTES_INDEX = 9, 7


def initialize_process() -> None:
    # Exit handlers run in reverse order, so this one runs last.
    atexit.register(emit_event, exiting=True)
    _preserve_fault_statuses()
    # Windows has no signal to request stacks, so a timer prints them at the deadline.
    remaining_seconds = float(os.environ.pop("CRASHLAB_DEADLINE")) - time.time()
    faulthandler.dump_traceback_later(max(remaining_seconds, 0.01))


def _preserve_fault_statuses() -> None:
    """Keep each fault's own exit status, which faulthandler would replace with 3."""
    faulthandler.disable()
    # faulthandler chains to this handler, which is only scheduled, so abort() continues to its fail-fast exit.
    signal.signal(signal.SIGABRT, lambda *_: os._exit(_ABORT_EXIT_CODE))
    faulthandler.enable()
    # faulthandler still prints the stack for these signals, since they are first raised as Windows exceptions.
    for signal_number in (signal.SIGSEGV, signal.SIGILL, signal.SIGFPE):
        signal.signal(signal_number, signal.SIG_DFL)


def read_private_bytes() -> int:
    counters = (ctypes.c_uint64 * _COUNTER_COUNT)()
    current_process = ctypes.c_void_p(-1)
    ctypes.CDLL("kernel32").K32GetProcessMemoryInfo(current_process, counters, ctypes.sizeof(counters))
    return int(counters[_PRIVATE_BYTES_INDEX])
