"""Prints the native stack at a fatal signal, as gdb would, but in milliseconds and in a warm runner.

Running Python in a signal handler can hang or fault, so this is never done in a trial that decides a verdict.
"""

import ctypes
import re
import signal
import sys
import threading
from itertools import dropwhile
from typing import Iterator, List

from .events import emit_event
from .signals import FAULT_SIGNALS

_MAX_FRAME_COUNT = 96
_SIGACTION_BYTES = 256

_libc = ctypes.CDLL(None)
_addresses = (ctypes.c_size_t * _MAX_FRAME_COUNT)()
_previous_actions = {
    signal.Signals[name]: ctypes.create_string_buffer(_SIGACTION_BYTES) for name in FAULT_SIGNALS
}
# Never released: if several threads fault at once, the first one ends the process.
_crash_lock = threading.Lock()


def install_crash_handler() -> None:
    # The first call loads the unwinder.
    _libc.backtrace(_addresses, 1)
    for signal_number, action in _previous_actions.items():
        _libc.sigaction(signal_number, None, action)
        _libc.signal(signal_number, _HANDLER)


def _handle_signal(signal_number: int) -> None:
    _crash_lock.acquire()
    try:
        _print_stack(_addresses[: _libc.backtrace(_addresses, _MAX_FRAME_COUNT)])
        emit_event(native_stack=True)
    finally:
        # The signal is delivered after this handler returns, so the process exits with its original status.
        _libc.sigaction(signal_number, _previous_actions[signal.Signals(signal_number)], None)
        _libc["raise"](signal_number)


_HANDLER = ctypes.CFUNCTYPE(None, ctypes.c_int)(_handle_signal)


def _print_stack(addresses: List[int]) -> None:
    # Imported only after a crash, since it imports NumPy, which a script may need to configure first.
    from .symbols import CodeLocation, locate_addresses, resolve_function_names

    interpreter_location, *locations = locate_addresses(
        [ctypes.cast(ctypes.pythonapi.Py_IncRef, ctypes.c_void_p).value or 0, *addresses]
    )
    frame_indices = list(
        _select_native_frames([location.library for location in locations], interpreter_location.library)
    )
    # A return address may be just past the end of the calling function.
    call_sites = [
        CodeLocation(locations[index].library, locations[index].offset - (index != frame_indices[0]))
        for index in frame_indices
    ]
    names = resolve_function_names(call_sites)
    sys.stderr.write(f"Fault address: {call_sites[0].library}+{call_sites[0].offset:#x}\n")
    for level, (index, call_site) in enumerate(zip(frame_indices, call_sites)):
        sys.stderr.write(
            f"#{level} {addresses[index]:#x} in {names.get(call_site, '??')} () from {call_site.library}\n"
        )


def _select_native_frames(libraries: List[str], interpreter: str) -> Iterator[int]:
    """Yield the indices of the frames between the signal trampoline in libc and the interpreter.

    faulthandler prints the interpreter's frames.
    """
    is_in_framework = False
    for index, library in list(dropwhile(lambda frame: not _is_libc(frame[1]), enumerate(libraries)))[1:]:
        if library != interpreter:
            is_in_framework = is_in_framework or not _is_libc(library)
            yield index
        elif is_in_framework:
            return


def _is_libc(library: str) -> bool:
    return bool(re.search(r"/libc[.-]", library))
