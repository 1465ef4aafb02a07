"""`crashlab submit`."""

import json
from pathlib import Path
from typing import Annotated, Any

import typer

from crashlab.domain.result import FinishedRun, Result
from crashlab.domain.submission import Submission
from crashlab.primitives.errors import CouldNotRunError, InvalidInputError
from crashlab.primitives.files import File
from crashlab.settings.schema import Settings
from crashlab_cli.client.api_client import ApiClient
from crashlab_cli.commands.shared.options import (
    CompletionBudgetOption,
    ExitCodeOption,
    JsonOption,
    OnlyOption,
    add_submission_parameters,
)
from crashlab_cli.output.exit_codes import exit_with_verdict
from crashlab_cli.output.output_directory import OutputDirectory
from crashlab_cli.output.results import print_result
from crashlab_cli.output.terminal import print_json, print_progress, print_rows

# How long the submit request waits for a result. Most runs finish within this time, and need no second request.
_FIRST_WAIT_SECONDS = 2


@add_submission_parameters
def submit_case(
    submission: Submission,
    url: Annotated[
        str | None, typer.Option(help="The service's URL. Default: CRASHLAB_URL, or the local service.")
    ] = None,
    triage: Annotated[bool, typer.Option("--triage", help="Also triage the crash.")] = False,
    only: OnlyOption = None,
    budget: Annotated[str, typer.Option(help="The time budget for triage, such as 10m.")] = "",
    completion_budget: CompletionBudgetOption = "",
    public: Annotated[bool, typer.Option("--public", help="Let any token read the run.")] = False,
    wait: Annotated[bool, typer.Option(help="Wait for the verdict, or only print the run's id.")] = True,
    out: Annotated[Path | None, typer.Option(help="The output directory for logs and crash files.")] = None,
    as_json: JsonOption = False,
    exit_code: ExitCodeOption = False,
    *,
    context: typer.Context,
) -> None:
    """Run a case or a report on a service, using the token in CRASHLAB_TOKEN."""
    if not wait and (out or exit_code):
        raise InvalidInputError("--no-wait", "cannot be combined with --out or --exit-code")
    client = ApiClient(Settings.load(use_secret_files=False, **({"url": url} if url else {})))
    output_directory = OutputDirectory(out, context.params["source"], submission) if out else None
    steps = ",".join(only or ())
    options = {"triage": bool(triage or only or budget), "only": steps, "budget": budget, "public": public}
    if completion_budget:
        options["completion_budget"] = completion_budget
    run = client.submit_run(submission, {**options, "wait": _FIRST_WAIT_SECONDS if wait else 0})
    if not wait:
        typer.echo(json.dumps(run) if as_json else run["id"])
        return
    print_progress(f"Run {run['id']} at {client.url}")
    if run["state"] != "done":
        run = client.follow_run(run["id"])
    if run["result"] is None:
        raise CouldNotRunError("The run was cancelled before it reached a verdict.")
    result = Result.model_validate(run["result"])
    artifacts = client.download_artifacts(run["id"]) if output_directory else {}
    _print_run(run, result, as_json)
    if output_directory:
        output_directory.save_run(
            FinishedRun(result, artifacts, binary_files=_collect_export_inputs(result, submission))
        )
    exit_with_verdict(result, exit_code)


def _collect_export_inputs(result: Result, submission: Submission) -> dict[str, File]:
    """Return the submitted files that the exports read, by export path. The service does not return them."""
    return {
        f"{prefix}{subdirectory}{name}": submission.files[name]
        for prefix, device_result in (("", result), ("cpu/", result.cpu_result))
        if device_result and device_result.findings and device_result.findings.reduced
        for name in submission.files.keys() & device_result.findings.reduced.needs
        for subdirectory in ("", "standalone/")
    }


def _print_run(run: dict[str, Any], result: Result, as_json: bool) -> None:
    if as_json:
        print_json({**run["result"], "id": run["id"], "state": run["state"], "similar": run["similar"]})
        return
    print_result(result, as_json)
    similar_crashes = (
        f"{crash['title']} ({crash['source_url'] or crash['fingerprint']}): {'; '.join(crash['reasons'])}"
        for crash in run["similar"]
    )
    print_rows([("Similar", similar_crashes)])
