"""`crashlab triage`."""

from pathlib import Path
from typing import Annotated

import typer

from crashlab.domain.completion_budget import parse_completion_budget
from crashlab.domain.findings import STEPS, TriagePlan
from crashlab.domain.submission import Submission
from crashlab_cli.commands.shared.local_run import run_locally
from crashlab_cli.commands.shared.options import (
    CompletionBudgetOption,
    ExitCodeOption,
    JsonOption,
    OnlyOption,
    add_submission_parameters,
)
from crashlab_cli.output.output_directory import OutputDirectory


@add_submission_parameters
def triage_case(
    submission: Submission,
    only: OnlyOption = None,
    budget: Annotated[str, typer.Option(help="The time budget for triage.")] = "10m",
    completion_budget: CompletionBudgetOption = "",
    out: Annotated[
        Path | None, typer.Option(help="The output directory for the reduced case, summary and logs.")
    ] = None,
    as_json: JsonOption = False,
    exit_code: ExitCodeOption = False,
    *,
    context: typer.Context,
) -> None:
    """Run a case or a report, then find what triggers its crash and what avoids it."""
    plan = TriagePlan.parse({"budget": budget, "only": ",".join(only or STEPS)})
    completion_seconds = parse_completion_budget(completion_budget)
    output_directory = OutputDirectory(out, context.params["source"], submission) if out else None
    run_locally(submission, plan, completion_seconds, output_directory, as_json, exit_code)
