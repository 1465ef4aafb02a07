# Prints the native stack at the first fatal signal, delivers that signal, and exits with the program's status.
set width 0
set startup-with-shell off
set print frame-arguments none
python is_jvm = gdb.current_progspace().filename.endswith("/java")
# The interpreter's symbols are never needed.
symbol-file

python
import os
import re
import signal

MAX_FRAMES = 48
# A JVM handles the other signals during normal operation, and writes an hs_err file for a fatal one.
gdb.execute("handle " + ("SIGABRT" if is_jvm else "SIGABRT SIGSEGV SIGBUS SIGFPE SIGILL") + " stop print", to_string=True)


def iterate_frames():
    frame = gdb.newest_frame()
    while frame and frame.level() < MAX_FRAMES:
        yield frame
        frame = frame.older()


def count_native_frames():
    """Return the number of frames above the interpreter, which prints its own. Loading symbols can reveal more frames."""
    loaded_libraries = set()
    while True:
        depth, is_in_framework = 0, False
        for depth, frame in enumerate(iterate_frames(), 1):
            library = gdb.solib_name(frame.pc())
            if library is None and is_in_framework:
                return depth - 1
            is_in_framework = is_in_framework or bool(library and "/libc." not in library)
            if library not in (None, *loaded_libraries):
                break
        else:
            return depth
        loaded_libraries.add(library)
        gdb.execute("sharedlibrary " + re.sub(r"[^\w/-]", ".", library), to_string=True)
        gdb.invalidate_cached_frames()


def exit_with_signal(signal_number):
    gdb.flush()
    if signal_number != signal.SIGKILL:
        signal.signal(signal_number, signal.SIG_DFL)
    os.kill(os.getpid(), signal_number)


stop_events = []
gdb.events.stop.connect(stop_events.append)
gdb.execute("run")
if stop_events:
    try:
        gdb.execute(f"backtrace {count_native_frames()}")
    except gdb.error:
        gdb.execute(f"backtrace {MAX_FRAMES}")
    gdb.execute("handle all nostop noprint pass", to_string=True)
    try:
        gdb.execute("continue", to_string=True)
    except gdb.error:
        # gdb can fail to detect the exits of threads that terminate concurrently.
        exit_with_signal(signal.Signals[stop_events[0].stop_signal])
if (fatal_signal := gdb.convenience_variable("_exitsignal")) is not None:
    exit_with_signal(int(fatal_signal))
gdb.flush()
os._exit(int(gdb.convenience_variable("_exitcode") or 0))
end
