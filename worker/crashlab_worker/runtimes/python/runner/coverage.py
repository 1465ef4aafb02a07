"""Records which script statements ran, as flags in a memory-mapped file that child processes share."""

import builtins
import mmap
import os
import sys
from contextlib import suppress
from typing import Any, Dict, Optional

from .events import emit_event, relay_events

FLAGS_NAME = "__crashlab_flags__"
# Statement `n` has flag `2n`, set before it runs, and flag `2n + 1`, set once it has completed.
FLAGS_PER_STATEMENT = 2
_FLAGS_PER_EVENT = 3000

_state: Dict[str, Any] = {}


def create_flags(statement_count: int, module: str) -> str:
    """Create and map the flag file, and return its path. The last flag is set when any process imports `module`."""
    directory = os.environ.get("TEMP" if os.name == "nt" else "TMPDIR", "/tmp")
    path = os.path.join(directory if os.path.isdir(directory) else "/tmp", f".crashlab-{os.getpid()}")
    with open(path, "wb") as file:
        file.write(bytes(FLAGS_PER_STATEMENT * statement_count + 1))
    map_flags(path)
    _state.update(pid=os.getpid(), module=module, path=path)
    return path


def map_flags(path: str) -> None:
    with open(path, "r+b") as file:
        _state["flags"] = mmap.mmap(file.fileno(), 0)
    setattr(builtins, FLAGS_NAME, _state["flags"])


def get_flags() -> Any:
    return _state["flags"]


def mark_framework_imported() -> None:
    _state["flags"][-1] = 1


def get_journal_path(flags_path: str) -> str:
    """Return the path of the event file for child processes that did not inherit the runner's output."""
    return f"{flags_path}.events"


def report_coverage(*_: Optional[object]) -> None:
    """Emit the coverage flags. Does nothing in a child process or if the job is not a script."""
    if _state.get("pid") != os.getpid():
        return
    relay_journal()
    flags = _state["flags"][:]
    digits = "".join("1" if flag else "0" for flag in flags[:-1])
    for offset in range(0, len(digits), _FLAGS_PER_EVENT):
        emit_event(coverage=[offset, digits[offset : offset + _FLAGS_PER_EVENT]])
    emit_event(imported=bool(flags[-1]) or _state["module"] in sys.modules)


def relay_journal() -> None:
    with suppress(OSError), open(get_journal_path(_state["path"]), "rb") as journal:
        journal.seek(_state.get("relayed_bytes", 0))
        lines = [line for line in journal if line.endswith(b"\n")]
        _state["relayed_bytes"] = _state.get("relayed_bytes", 0) + sum(map(len, lines))
        relay_events(lines)
