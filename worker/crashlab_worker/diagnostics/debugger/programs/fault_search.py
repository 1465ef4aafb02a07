"""Runs in gdb. Executes the runner until a fatal signal, and leaves its thread at the faulting instruction."""

import os
import re
import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import islice

import gdb
from session_config import SessionConfig, SessionOutcome

_MAX_FRAME_COUNT = 128
# The offset of REG_TRAPNO in x86-64's ucontext_t, and its value after a single-step trap.
_TRAP_NUMBER_OFFSET = 200
_DEBUG_TRAP_NUMBER = 1
_TRAP_FLAG = 0x100
# glibc's signal trampoline is `mov $15, %rax; syscall`.
_TRAMPOLINE_INSTRUCTION_COUNT = 2


def execute_quietly(command: str) -> None:
    gdb.execute(f"with suppress-cli-notifications on -- {command}", to_string=True)


def iterate_frames() -> Iterator[gdb.Frame]:
    """Yield the selected thread's frames, innermost first, until unwinding fails."""
    with suppress(gdb.error):
        frame = gdb.newest_frame()
        while frame:
            yield frame
            frame = frame.older()


def load_stack_symbols() -> None:
    """Load the symbols of each library on the selected thread's stack. Each may reveal further frames."""
    loaded_libraries: set[str | None] = {None}
    while True:
        libraries = (gdb.solib_name(frame.pc()) for frame in islice(iterate_frames(), _MAX_FRAME_COUNT))
        if not (library := next((name for name in libraries if name not in loaded_libraries), None)):
            return
        loaded_libraries.add(library)
        execute_quietly("sharedlibrary " + re.sub(r"[^\w/-]", ".", library))
        gdb.invalidate_cached_frames()


class FatalSignalCondition(gdb.Function):  # type: ignore[misc]
    """Whether the current signal ends the process, as opposed to one that a JVM or the memory checker handles."""

    def __init__(self, config: SessionConfig) -> None:
        super().__init__("_is_fatal_signal")
        self._config = config
        self.accepts_any_signal = False
        self.has_matched = False

    def invoke(self) -> bool:
        is_fatal = self._is_fatal_signal()
        self.has_matched |= is_fatal
        return is_fatal

    def _is_fatal_signal(self) -> bool:
        signal_info = gdb.parse_and_eval("$_siginfo")
        # A code of 0 or less means that a process raised the signal, as a handler does to end the process.
        if self.accepts_any_signal or int(signal_info["si_code"]) <= 0:
            return True
        if self._config["uses_memory_checker"] and int(signal_info["si_signo"]) == signal.SIGSEGV:
            return False
        if not self._config["handles_fault_signals"]:
            return True
        # If a fault in the JVM's own or generated code is fatal, the JVM raises SIGABRT.
        library = gdb.solib_name(gdb.newest_frame().pc())
        return bool(library) and not library.endswith("/libjvm.so")


class TrapForwarder(gdb.Function):  # type: ignore[misc]
    """A catchpoint's condition that is never true. It delivers the program's own SIGTRAPs, but not gdb's."""

    def __init__(self) -> None:
        super().__init__("_forward_trap")
        self._is_passing = False

    def invoke(self) -> bool:
        # The kernel hides the trap flag if a debugger has set it.
        is_own_trap = bool(gdb.parse_and_eval(f"$_siginfo.si_code <= 0 || $eflags & {_TRAP_FLAG}"))
        if is_own_trap != self._is_passing:
            execute_quietly(f"handle SIGTRAP {'pass' if is_own_trap else 'nopass'}")
            self._is_passing = is_own_trap
        return False


class FaultSearch:
    def __init__(self, config: SessionConfig) -> None:
        self._config = config
        self._condition = FatalSignalCondition(config)
        self._main_inferior = gdb.selected_inferior()
        self._stop_events: list[gdb.StopEvent] = []
        gdb.events.stop.connect(self._stop_events.append)
        execute_quietly(f"catch signal {' '.join(config['fault_signals'])}")
        execute_quietly("condition $bpnum $_is_fatal_signal()")
        if config["uses_memory_checker"]:
            # The checker single-steps with SIGTRAP, and starts a timer that would end the stopped process.
            TrapForwarder()
            execute_quietly("catch signal SIGTRAP")
            execute_quietly("condition $bpnum $_forward_trap()")
            execute_quietly("handle SIGALRM nopass")

    def run_to_fault(self) -> SessionOutcome:
        """Start the runner again until it faults, up to `max_attempt_count` times."""
        max_attempt_count = self._config["max_attempt_count"]
        for attempt_number in range(1, max_attempt_count + 1):
            if attempt_number > 1:
                print(f"The case did not fault. Starting attempt {attempt_number} of {max_attempt_count}.")
            # Tracing children is slow, so it starts only once there is a reason to suspect one.
            outcome = self._run_attempt(self._config["follows_children"] or attempt_number > 1)
            if outcome != "no_fault":
                return outcome
        return "no_fault"

    def kill_inferiors(self) -> None:
        for inferior in gdb.inferiors():
            if inferior.pid:
                with suppress(gdb.error):
                    execute_quietly(f"kill inferiors {inferior.num}")

    def _run_attempt(self, follows_children: bool) -> SessionOutcome:
        self.kill_inferiors()
        execute_quietly(f"inferior {self._main_inferior.num}")
        execute_quietly(f"set detach-on-fork {'off' if follows_children else 'on'}")
        execute_quietly(f"set schedule-multiple {'on' if follows_children else 'off'}")
        self._stop_events.clear()
        self._condition.has_matched = False
        with self._kill_on_timeout() as has_timed_out:
            execute_quietly("run")
            # gdb also returns whenever a child exits.
            while self._main_inferior.pid and not self._stop_events:
                execute_quietly(f"inferior {self._main_inferior.num}")
                execute_quietly("continue")
        if not self._stop_events:
            return "timed_out" if has_timed_out.is_set() else "no_fault"
        is_fault = self._condition.has_matched
        load_stack_symbols()
        if is_fault:
            self._return_from_signal_handler()
        return "stopped" if is_fault else "interrupted"

    @contextmanager
    def _kill_on_timeout(self) -> Iterator[threading.Event]:
        """Kill the runner after `attempt_timeout`, and yield an event that is then set."""
        has_timed_out = threading.Event()

        def kill_runner() -> None:
            has_timed_out.set()
            if pid := self._main_inferior.pid:
                os.kill(pid, signal.SIGKILL)

        timer = threading.Timer(self._config["attempt_timeout"], kill_runner)
        # Only gdb's main thread may receive SIGCHLD and SIGINT.
        with gdb.blocked_signals():
            timer.start()
        try:
            yield has_timed_out
        finally:
            timer.cancel()

    def _return_from_signal_handler(self) -> None:
        """If the thread is in a signal handler, leave it, so that the faulting instruction faults again."""
        frames = list(islice(iterate_frames(), _MAX_FRAME_COUNT))
        trampolines = [frame for frame in frames[1:] if frame.type() == gdb.SIGTRAMP_FRAME]
        if not trampolines:
            return
        trampolines[-1].newer().select()
        execute_quietly("return")
        # A trap follows its instruction, which therefore does not run again.
        is_trap = int(gdb.parse_and_eval(f"*(long *)($sp + {_TRAP_NUMBER_OFFSET})")) == _DEBUG_TRAP_NUMBER
        self._condition.accepts_any_signal = True
        execute_quietly("queue-signal 0")
        execute_quietly("set scheduler-locking on")
        try:
            for _ in range(_TRAMPOLINE_INSTRUCTION_COUNT + (not is_trap)):
                execute_quietly("stepi")
        finally:
            self._condition.accepts_any_signal = False
            execute_quietly("set scheduler-locking replay")
        load_stack_symbols()
