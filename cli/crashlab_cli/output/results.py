"""Prints a run's result."""

from collections.abc import Iterator

import typer

from crashlab.domain.result import Environment, Result, TrialSummary
from crashlab.primitives.formatting import format_count
from crashlab.primitives.units import format_size
from crashlab.rendering.frameworks import format_runtime
from crashlab_cli.output.signatures import MAX_FRAMES, build_signature_rows
from crashlab_cli.output.terminal import Row, join_parts, print_json, print_rows, wrap_text
lazy from crashlab.rendering import captions
lazy from crashlab_cli.output.findings import build_finding_rows

_VERDICT_COLORS = {
    "reproduced": "red",
    "crashed": "red",
    "different_crash": "magenta",
    "not_reproduced": "green",
}


def print_result(result: Result, as_json: bool, indent: str = "") -> None:
    """Print `result` as JSON, or as the verdict and summary followed by rows of details."""
    if as_json:
        return print_json(result.model_dump(mode="json"))
    heading = result.verdict.replace("_", " ").upper() + (f" ({result.match})" if result.match else "")
    heading += ", REJECTED" if result.rejected else ""
    heading += ", STOPPED" if result.stopped else ""
    typer.secho(indent + heading, fg=_VERDICT_COLORS.get(result.verdict, "yellow"), bold=True)
    typer.echo(f"{indent}{wrap_text(result.summary, len(indent))}\n")
    print_rows(_build_result_rows(result), indent)
    if result.cpu_result:
        typer.echo("\nOn the CPU:")
        print_result(result.cpu_result, as_json=False, indent="  ")
    return None


def _build_result_rows(result: Result) -> Iterator[Row]:
    yield "Stopped", [captions.STOPPED_CAPTION if result.stopped else None]
    yield from build_signature_rows("Crash", result.signature)
    if result.signature and result.reported:
        yield "Reported", [f"{result.reported.kind}, {result.reported.title}"]
    else:
        yield from build_signature_rows("Reported", result.reported)
    yield "Source", [result.source.url if result.source else None]
    yield "Stack", result.stack[:MAX_FRAMES]
    yield "Ask for", result.missing
    yield "Differences", result.differences
    yield "Inferred", (f"{entry.field} {entry.value}: {entry.reason}" for entry in result.inferred)
    if result.trials:
        yield "Ran on", _format_environment(result.environment)
    yield "Trials", map(_format_trial, result.trials)
    yield from build_finding_rows(result.findings, result.stopped)


def _format_environment(environment: Environment) -> Iterator[str]:
    runtime = format_runtime(environment.framework, environment.runtime)
    release = f"{environment.framework} {environment.version}"
    yield join_parts(release, environment.build, runtime, environment.os, environment.wine)
    cores = format_count(environment.cores, "core") if environment.cores else None
    yield join_parts(environment.cpu, cores, environment.gpu)
    if environment.limits and environment.limits.memory:
        yield f"{environment.sandbox}, {format_size(environment.limits.memory)} by {environment.memory_cap}"


def _format_trial(trial: TrialSummary) -> str:
    line = (
        f"{trial.outcome.replace('_', ' ')} in {trial.seconds:.2f} s, peak {format_size(trial.peak_memory)}"
    )
    return f"{line} ({trial.purpose})" if trial.purpose else line
