"""`crashlab debug`."""

import shlex
from contextlib import nullcontext
from pathlib import Path
from typing import Annotated

import typer

from crashlab.domain.completion_budget import parse_completion_budget
from crashlab.domain.submission import Submission
from crashlab.primitives.errors import InvalidInputError, RunCancelledError
from crashlab.primitives.units import format_size, parse_size
from crashlab_cli.commands.shared.local_run import open_local_host, run_until_interrupted
from crashlab_cli.commands.shared.options import CompletionBudgetOption, add_submission_parameters
from crashlab_cli.commands.shared.platform_check import require_supported_platform
from crashlab_cli.output.exit_codes import NO_FAULT, VerdictExit
from crashlab_cli.output.results import print_result
from crashlab_cli.output.terminal import sanitize_text
lazy from crashlab_cli.debugging.console import get_window_size, relay_console
lazy from crashlab_cli.debugging.core_file import CoreFile
lazy from crashlab_worker.diagnostics.debugger.session import (
    DebugClient,
    DebugTarget,
    SessionResult,
    run_debug_session,
)
lazy from crashlab_worker.pipeline.debug_targets import NoFaultError, select_debug_target
lazy from crashlab_worker.trials.executor import TrialExecutor


@add_submission_parameters
def debug_case(
    submission: Submission,
    core: Annotated[
        Path | None, typer.Option(help="Write a core file to this path instead of starting a session.")
    ] = None,
    max_core_size: Annotated[str, typer.Option(help="The size limit of the core file.")] = "8GiB",
    completion_budget: CompletionBudgetOption = "",
) -> None:
    """Run a case or a report, then start gdb in the sandbox, stopped at its fault."""
    completion_seconds = parse_completion_budget(completion_budget)
    max_core_bytes = _parse_max_core_size(max_core_size)
    require_supported_platform()
    with (
        CoreFile(core, max_core_bytes) if core else nullcontext() as core_file,
        open_local_host() as (host, progress),
    ):
        finished_run = run_until_interrupted(submission, host, progress, None, completion_seconds)
        print_result(finished_run.result, as_json=False)
        progress.raise_if_cancelled()
        client = (
            DebugClient(core_file.receive_channels, max_core_bytes=max_core_bytes)
            if core_file
            else DebugClient(relay_console, get_window_size())
        )
        try:
            with TrialExecutor(host, progress) as executor:
                session_result = _run_session(executor, select_debug_target(finished_run, executor), client)
        except NoFaultError as error:
            typer.echo(f"crashlab: {sanitize_text(str(error))}", err=True)
            raise VerdictExit(NO_FAULT) from None
        except BrokenPipeError:
            raise RunCancelledError from None
        if core and core_file:
            if session_result.outcome == "core_too_large":
                raise core_file.build_size_error()
            core_size = format_size(core_file.commit_file(session_result.core_bytes))
            typer.echo(f"\nWrote {core} ({core_size}). While its release is in the cache, open it with:")
            typer.echo(f"  {shlex.join([*session_result.gdb_argv, str(core.resolve())])}")


def _parse_max_core_size(text: str) -> int:
    try:
        return max(parse_size(text), 1)
    except ValueError as error:
        raise InvalidInputError("--max-core-size", str(error)) from None


def _run_session(executor: TrialExecutor, target: DebugTarget, client: DebugClient) -> SessionResult:
    """Call `run_debug_session`. Raises `NoFaultError` if the fault did not recur under gdb."""
    executor.progress.report(
        f"Running under gdb{' and the memory checker' if target.uses_memory_checker else ''}"
    )
    session_result = run_debug_session(executor, target, client)
    if session_result.outcome == "no_fault":
        raise NoFaultError(f"Under gdb, the case did not crash in {target.max_attempt_count} attempts.")
    if session_result.outcome == "timed_out":
        raise NoFaultError("Under gdb, the case timed out before its fault. Raise --timeout.")
    return session_result
