"""The entry point of the `crashlab` command, and the list of its subcommands."""

import atexit
import gc
import os
import sys
import traceback
from collections.abc import Callable, Iterable

import typer

from crashlab.primitives.errors import CouldNotRunError, InvalidInputError
from crashlab_cli.output.exit_codes import BISECT_SKIP, INVALID_INPUT, VerdictExit
lazy from crashlab_cli.commands.debug import debug_case
lazy from crashlab_cli.commands.doctor import check_machine
lazy from crashlab_cli.commands.import_reports import import_reports
lazy from crashlab_cli.commands.parse import parse_report
lazy from crashlab_cli.commands.run import run_case
lazy from crashlab_cli.commands.serve import start_service
lazy from crashlab_cli.commands.submit import submit_case
lazy from crashlab_cli.commands.token import token_group
lazy from crashlab_cli.commands.triage import triage_case
lazy from crashlab_cli.commands.worker import start_worker
lazy from crashlab_cli.output.terminal import print_error

type Subcommand = Callable[..., None] | typer.Typer

# The lambdas defer the lazy imports, so that a short `run` does not import the service's libraries.
COMMANDS: dict[str, Callable[[], Subcommand]] = {
    "run": lambda: run_case,
    "parse": lambda: parse_report,
    "triage": lambda: triage_case,
    "debug": lambda: debug_case,
    "serve": lambda: start_service,
    "worker": lambda: start_worker,
    "submit": lambda: submit_case,
    "token": lambda: token_group,
    "import": lambda: import_reports,
    "doctor": lambda: check_machine,
}

# The garbage collector's threshold exceeds the number of objects that a command's imports allocate. Those objects
# stay reachable, and one collection that traverses them takes 10 ms.
_GC_THRESHOLD = 400_000


def build_application(command_names: Iterable[str]) -> typer.Typer:
    """Return the Typer application with only the subcommands in `command_names`."""
    app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)

    @app.callback()
    def describe_application() -> None:
        """Reproduce, identify and triage native crashes in deep-learning frameworks."""

    for name in command_names:
        command = COMMANDS[name]()
        if isinstance(command, typer.Typer):
            app.add_typer(command, name=name)
        else:
            app.command(name)(command)
    return app


def main() -> None:
    _tune_interpreter()
    try:
        _run_command()
    except VerdictExit as verdict_exit:
        sys.exit(verdict_exit.exit_code)
    except (SystemExit, Exception) as error:
        # `git bisect run` would interpret the exit code of a usage error or an internal error as a crash.
        if "--exit-code" in sys.argv and getattr(error, "code", 1) in (1, INVALID_INPUT):
            if not isinstance(error, SystemExit):
                traceback.print_exc()
            sys.exit(BISECT_SKIP)
        raise


def _tune_interpreter() -> None:
    """Reduce start-up and shutdown time."""
    # A long-running worker keeps the default threshold.
    if sys.argv[1:2] != ["worker"]:
        gc.set_threshold(_GC_THRESHOLD)
    # Skips the garbage collection at exit.
    atexit.register(gc.freeze)
    # Otherwise Pydantic scans every installed package for plugins, and httpx imports its own CLI.
    os.environ["PYDANTIC_DISABLE_PLUGINS"] = "__all__"
    sys.modules["httpx._main"] = None  # type: ignore[assignment]


def _run_command() -> None:
    selected_names = [name for name in sys.argv[1:2] if name in COMMANDS]
    try:
        build_application(selected_names or COMMANDS)()
    except (InvalidInputError, CouldNotRunError) as error:
        print_error(error, as_json="--json" in sys.argv)
        sys.exit(INVALID_INPUT if isinstance(error, InvalidInputError) else 1)
