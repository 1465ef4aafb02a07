"""Runs a submission in this process, for `crashlab run`, `triage` and `debug`."""

import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NoReturn

from crashlab.domain.findings import TriagePlan
from crashlab.domain.result import FinishedRun, Result
from crashlab.domain.submission import Submission
from crashlab.primitives.errors import CouldNotRunError, RunCancelledError
from crashlab.primitives.progress import Progress
from crashlab_cli.commands.shared.platform_check import require_supported_platform
from crashlab_cli.output.exit_codes import INTERRUPTED, VerdictExit, exit_with_verdict
from crashlab_cli.output.output_directory import OutputDirectory
from crashlab_cli.output.results import print_result
from crashlab_cli.output.terminal import print_progress
lazy from crashlab.settings.schema import Settings
lazy from crashlab_worker.host.host import Host
lazy from crashlab_worker.pipeline.run import run_case


def run_locally(
    submission: Submission,
    triage_plan: TriagePlan | None,
    completion_budget: float,
    output_directory: OutputDirectory | None,
    as_json: bool,
    for_bisect: bool,
) -> NoReturn:
    """Run `submission`, print and save its result, and exit with the code for its verdict."""
    try:
        require_supported_platform()
    except CouldNotRunError as error:
        result = Result(verdict="could_not_run", summary=f"Could not run. {error}")
        print_result(result, as_json)
        exit_with_verdict(result, for_bisect)
    with open_local_host() as (host, progress):
        finished_run = run_until_interrupted(submission, host, progress, triage_plan, completion_budget)
        print_result(finished_run.result, as_json)
        if output_directory:
            output_directory.save_run(finished_run)
        progress.raise_if_cancelled()
    exit_with_verdict(finished_run.result, for_bisect)


@contextmanager
def open_local_host() -> Iterator[tuple[Host, Progress]]:
    """Yield this machine's host, and a progress that Ctrl-C cancels. `RunCancelledError` exits with INTERRUPTED."""
    # SystemExit unwinds the stack, which removes the sandbox.
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(128 + signal.SIGTERM))
    with Host(Settings.load()) as host, _catch_first_interrupt() as interrupt_event:
        try:
            yield host, Progress(print_progress).with_cancel_condition(interrupt_event.is_set)
        except RunCancelledError:
            raise VerdictExit(INTERRUPTED) from None


def run_until_interrupted(
    submission: Submission,
    host: Host,
    progress: Progress,
    triage_plan: TriagePlan | None,
    completion_budget: float,
) -> FinishedRun:
    """Call `run_case`. Raises `RunCancelledError` if Ctrl-C preceded the verdict."""
    finished_run = run_case(submission, host, progress, triage_plan, completion_budget)
    # Ctrl-C also kills a package manager's process, and that failure is not a result of the case.
    if finished_run.result.verdict == "could_not_run" and not finished_run.result.stopped:
        progress.raise_if_cancelled()
    return finished_run


@contextmanager
def _catch_first_interrupt() -> Iterator[threading.Event]:
    """Yield an event that the first SIGINT sets.

    A second raises KeyboardInterrupt. An ignored SIGINT stays ignored.

    The event must only be polled: the handler runs in the main thread, and would deadlock with its `wait`.
    """
    interrupt_event, previous_handler = threading.Event(), signal.getsignal(signal.SIGINT)

    def handle_interrupt(*_: object) -> None:
        signal.signal(signal.SIGINT, previous_handler)
        interrupt_event.set()

    if previous_handler != signal.SIG_IGN:
        signal.signal(signal.SIGINT, handle_interrupt)
    try:
        yield interrupt_event
    finally:
        signal.signal(signal.SIGINT, previous_handler)
