"""The script that gdb starts with. It reaches the fault, and then writes a core file or leaves gdb at its prompt."""

import json
import os
import shlex
from contextlib import suppress
from pathlib import Path

import gdb
import launcher
from core_dump import CoreTooLargeError, write_core
from fault_search import FaultSearch
from session_config import SessionConfig, SessionOutcome, load_config

_PRINTED_FRAME_COUNT = 12
_USAGE = (
    "Symbols are loaded for the libraries on this stack; `sharedlibrary` loads all others.\n"
    "`run-to-fault` starts the case again, and `quit` ends the session."
)


class RunToFaultCommand(gdb.Command):  # type: ignore[misc]
    """Start the case again, and stop at its fault."""

    def __init__(self, search: FaultSearch) -> None:
        super().__init__("run-to-fault", gdb.COMMAND_RUNNING)
        self._search = search

    def invoke(self, argument: str, from_tty: bool) -> None:
        self.dont_repeat()
        print_outcome(self._search.run_to_fault())


def emit_event(**fields: object) -> None:
    """Send a runner event to the supervisor."""
    line = f"{os.environ['CRASHLAB_EVENT_PREFIX']}{json.dumps(fields)}\n"
    os.write(int(os.environ["CRASHLAB_EVENT_DESCRIPTOR"]), line.encode())


def print_outcome(outcome: SessionOutcome) -> None:
    if outcome not in ("stopped", "interrupted"):
        print("The case timed out." if outcome == "timed_out" else "The case ended without a fault.")
        return
    heading = "Stopped at the fault" if outcome == "stopped" else "Interrupted"
    print(f"\n{heading}, in thread {gdb.selected_thread().num} of process {gdb.selected_inferior().pid}:")
    with suppress(gdb.error):
        gdb.execute("x/i $pc")
    with suppress(gdb.error):
        gdb.execute(f"backtrace {_PRINTED_FRAME_COUNT}")


def send_core(max_bytes: int) -> SessionOutcome:
    try:
        with os.fdopen(int(os.environ["CRASHLAB_CORE_DESCRIPTOR"]), "wb") as output:
            core_bytes = write_core(output, max_bytes)
    except CoreTooLargeError as error:
        print(error)
        return "core_too_large"
    emit_event(core_bytes=core_bytes)
    return "stopped"


def start_session(config: SessionConfig) -> None:
    gdb.execute(
        f"set exec-wrapper {shlex.join([config['python'], '-E', '-S', str(Path(launcher.__file__))])}"
    )
    if not config["window_size"]:
        gdb.execute("set width unlimited")
    search = FaultSearch(config)
    RunToFaultCommand(search)
    try:
        outcome = search.run_to_fault()
        print_outcome(outcome)
    except KeyboardInterrupt:
        outcome = "interrupted"
    if config["max_core_bytes"] and outcome == "stopped":
        outcome = send_core(config["max_core_bytes"])
    emit_event(debug_outcome=outcome)
    if config["max_core_bytes"] or outcome not in ("stopped", "interrupted"):
        search.kill_inferiors()
        gdb.execute("quit")
    # Otherwise a breakpoint in a library would not be resolved when the case is started again.
    gdb.execute("set auto-solib-add on")
    gdb.execute("set breakpoint pending on")
    print(_USAGE)


if __name__ == "__main__":
    start_session(load_config())
