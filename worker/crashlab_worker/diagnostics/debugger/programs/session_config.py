"""The configuration of a debug session, which the worker writes and each program in the sandbox reads."""

import json
from pathlib import Path
from typing import Literal, TypedDict

CONFIG_FILE_NAME = "session.json"
# The runner's standard input and environment, which the relay saves for the launcher.
JOB_PATH = Path(__file__).with_name("job.json")
ENVIRONMENT_PATH = Path(__file__).with_name("environment.json")
# The prefix of the runner's events in a debug session. The client drops the rest of the line.
EVENT_MARKER = "\x10"
# The relay connects once for each, in this order.
CHANNEL_NAMES = ("console", "window_size", "core")
# The rows and columns of the user's terminal, on the `window_size` channel.
WINDOW_SIZE_FORMAT = "HH"

SessionOutcome = Literal["stopped", "interrupted", "no_fault", "timed_out", "core_too_large"]


class SessionConfig(TypedDict):
    socket_path: str
    gdb_argv: list[str]
    # The interpreter of the launcher.
    python: str
    runner_argv: list[str]
    # These two apply to the runner only, since gdb and the relay would fail under them.
    preload: str | None
    data_limit: int | None
    fault_signals: list[str]
    # Whether the runtime handles faults in its own or generated code during normal operation.
    handles_fault_signals: bool
    uses_memory_checker: bool
    follows_children: bool
    # The maximum number of executions, and the timeout of each, before the fault is reached.
    max_attempt_count: int
    attempt_timeout: float
    # The initial rows and columns, or None if the user has no terminal.
    window_size: tuple[int, int] | None
    # If set, gdb sends a core file of at most this many bytes and exits.
    max_core_bytes: int | None


def load_config() -> SessionConfig:
    config: SessionConfig = json.loads(Path(__file__).with_name(CONFIG_FILE_NAME).read_bytes())
    return config
