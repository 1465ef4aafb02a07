"""Repeats a crashed trial under gdb, with a client connected to gdb's console."""

import json
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from pathlib import Path
from typing import get_args

from crashlab.primitives.errors import CouldNotRunError, RunCancelledError
from crashlab.primitives.units import GiB
from crashlab_worker.diagnostics.debugger.channels import ChannelListener, SessionChannels
from crashlab_worker.diagnostics.debugger.gdb import (
    PROGRAM_DIRECTORY,
    add_programs,
    build_gdb_argv,
    build_script_options,
    install_gdb,
)
from crashlab_worker.diagnostics.debugger.programs.session_config import (
    CONFIG_FILE_NAME,
    SessionConfig,
    SessionOutcome,
)
from crashlab_worker.frameworks.registry import get_adapter
from crashlab_worker.host.bootstrap import install_supervisor
from crashlab_worker.runtimes.launch_spec import LaunchSpec
from crashlab_worker.runtimes.python.runner.signals import FAULT_SIGNALS
from crashlab_worker.sandbox.protocol import Execution
from crashlab_worker.toolchains.eviction import pin_toolchains
from crashlab_worker.trials.executor import TrialExecutor
from crashlab_worker.trials.trial import Trial

SESSION_TIMEOUT_SECONDS = 24 * 3600
_GDB_MEMORY_BYTES = 2 * GiB
_MAX_SLOWDOWN = 5
_STARTUP_SECONDS = 60
_MAX_OUTPUT_CHARACTERS = 300


@dataclass(frozen=True)
class DebugTarget:
    """A trial that crashed by a signal."""

    trial: Trial
    uses_memory_checker: bool
    # The number of executions after which a fault that has not recurred is given up.
    max_attempt_count: int


@dataclass(frozen=True)
class DebugClient:
    # Called in another thread once the relay has connected. An exception in it ends the session.
    serve_channels: Callable[[SessionChannels], None]
    # The rows and columns of the user's terminal, or None to connect gdb to pipes.
    window_size: tuple[int, int] | None = None
    # If set, gdb sends a core file instead of reading commands.
    max_core_bytes: int | None = None


@dataclass(frozen=True)
class SessionResult:
    outcome: SessionOutcome
    # The size of the core file according to the sandbox, or None if it sent none.
    core_bytes: int | None
    # The command that opens a core file on this machine, without that file's path.
    gdb_argv: tuple[str, ...]


def run_debug_session(executor: TrialExecutor, target: DebugTarget, client: DebugClient) -> SessionResult:
    """Run `target` under gdb until gdb exits. Raises `CouldNotRunError`, `RunCancelledError` or the client's error."""
    trial, installer = target.trial, executor.installer
    gdb_prefix, python = install_gdb(installer), install_supervisor(installer).argv[0]
    limits = replace(
        trial.limits,
        timeout=SESSION_TIMEOUT_SECONDS,
        memory=min(trial.limits.memory + _GDB_MEMORY_BYTES, executor.max_memory_bytes),
    )
    with (
        pin_toolchains(trial.launch_spec.mounts),
        ChannelListener(installer.settings.cache) as listener,
        ThreadPoolExecutor(1, "debug-client") as pool,
    ):

        def serve_client() -> None:
            if channels := listener.accept_channels():
                client.serve_channels(channels)

        config = _build_config(target, client, gdb_prefix, python, listener.socket_path)
        launch_spec = _wrap_with_relay(trial.launch_spec, gdb_prefix, config)
        client_future = pool.submit(serve_client)
        progress = executor.progress.with_cancel_condition(
            lambda: client_future.done() and client_future.exception() is not None
        )
        try:
            with executor.use_progress(progress):
                execution = executor.run_trial(
                    trial.submission, "cold", limits, transform_spec=lambda _: launch_spec
                ).execution
        except RunCancelledError:
            if client_future.done():
                client_future.result()
            raise
        finally:
            listener.end_session()
        client_future.result()
    gdb_argv = (*build_gdb_argv(gdb_prefix), trial.launch_spec.runner.argv[0])
    return SessionResult(_read_outcome(execution), _read_core_size(execution), gdb_argv)


def _build_config(
    target: DebugTarget, client: DebugClient, gdb_prefix: Path, python: str, socket_path: Path
) -> SessionConfig:
    trial, runner = target.trial, target.trial.launch_spec.runner
    assert trial.signature
    is_main_process_fault = trial.execution.status.signal in FAULT_SIGNALS
    # A library may detect CPU features in a child that is expected to raise SIGILL.
    ignored_signal = None if trial.signature.kind == "illegal_instruction" else "SIGILL"
    return {
        "socket_path": str(socket_path),
        "gdb_argv": [
            *build_gdb_argv(gdb_prefix),
            "-quiet",
            *build_script_options("gdb_session.py"),
            runner.argv[0],
        ],
        "python": python,
        "runner_argv": list(runner.argv),
        "preload": runner.env.get("LD_PRELOAD"),
        "data_limit": runner.data_limit,
        "fault_signals": [name for name in FAULT_SIGNALS if name != ignored_signal],
        "handles_fault_signals": get_adapter(trial.submission.case).runtime.handles_fault_signals,
        "uses_memory_checker": target.uses_memory_checker,
        "follows_children": bool(trial.runner_report.child_fault) or not is_main_process_fault,
        "max_attempt_count": target.max_attempt_count,
        "attempt_timeout": max(trial.limits.timeout, _MAX_SLOWDOWN * trial.execution.seconds)
        + _STARTUP_SECONDS,
        "window_size": client.window_size,
        "max_core_bytes": client.max_core_bytes,
    }


def _wrap_with_relay(launch_spec: LaunchSpec, gdb_prefix: Path, config: SessionConfig) -> LaunchSpec:
    launch_spec = add_programs(launch_spec, gdb_prefix)
    runner = replace(
        launch_spec.runner,
        argv=(config["python"], "-E", "-S", f"{PROGRAM_DIRECTORY}/relay.py"),
        env={name: value for name, value in launch_spec.runner.env.items() if name != "LD_PRELOAD"},
        stack_signal=None,
        data_limit=None,
    )
    return replace(
        launch_spec,
        runner=runner,
        mounts=(*launch_spec.mounts, Path(config["socket_path"]).parent),
        files={**launch_spec.files, f"{PROGRAM_DIRECTORY}/{CONFIG_FILE_NAME}": json.dumps(config).encode()},
    )


def _read_outcome(execution: Execution) -> SessionOutcome:
    """Return the outcome that gdb reported. Raises `CouldNotRunError` if there is none, or a limit was reached."""
    if execution.oom_killed:
        raise CouldNotRunError("The debug session ran out of memory. Raise --memory.")
    if execution.stop_reason:
        raise CouldNotRunError(
            f"The debug session was stopped at the sandbox's `{execution.stop_reason}` limit."
        )
    outcomes: tuple[SessionOutcome, ...] = get_args(SessionOutcome)
    for event in execution.events:
        if event.get("debug_outcome") in outcomes:
            return outcomes[outcomes.index(event["debug_outcome"])]
    cause = execution.output.strip().rpartition("\n")[2][:_MAX_OUTPUT_CHARACTERS]
    raise CouldNotRunError(f"gdb did not reach the fault{f': {cause}' if cause else ''}.", execution.output)


def _read_core_size(execution: Execution) -> int | None:
    sizes = (event.get("core_bytes") for event in execution.events)
    return next((size for size in sizes if isinstance(size, int)), None)
