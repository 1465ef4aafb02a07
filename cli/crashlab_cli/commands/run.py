"""`crashlab run`."""

from pathlib import Path
from typing import Annotated

import typer

from crashlab.domain.completion_budget import parse_completion_budget
from crashlab.domain.submission import Submission
from crashlab_cli.commands.shared.local_run import run_locally
from crashlab_cli.commands.shared.options import (
    CompletionBudgetOption,
    ExitCodeOption,
    JsonOption,
    add_submission_parameters,
)
from crashlab_cli.output.output_directory import OutputDirectory


@add_submission_parameters
def run_case(
    submission: Submission,
    completion_budget: CompletionBudgetOption = "",
    out: Annotated[Path | None, typer.Option(help="The output directory for logs and crash files.")] = None,
    as_json: JsonOption = False,
    exit_code: ExitCodeOption = False,
    *,
    context: typer.Context,
) -> None:
    """Run a case or a report on this machine, without a service."""
    completion_seconds = parse_completion_budget(completion_budget)
    output_directory = OutputDirectory(out, context.params["source"], submission) if out else None
    run_locally(submission, None, completion_seconds, output_directory, as_json, exit_code)
