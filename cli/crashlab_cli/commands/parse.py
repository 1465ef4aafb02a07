"""`crashlab parse`: extracts a report's facts without running anything."""

import json
from collections.abc import Iterator
from typing import Annotated, Any

import typer

from crashlab.domain.report import Report
from crashlab.frameworks.registry import get_spec
from crashlab.intake.report_parser import read_report
from crashlab.primitives.errors import InvalidInputError
from crashlab.primitives.files import read_text
from crashlab.primitives.units import format_size
from crashlab.rendering.frameworks import format_runtime
from crashlab_cli.commands.shared.input_files import read_attachments, read_input_file
from crashlab_cli.output.signatures import build_signature_rows
from crashlab_cli.output.terminal import Row, join_parts, print_json, print_rows, sanitize_text


def parse_report(
    file: Annotated[str, typer.Argument(help="The report's text file, or - for stdin.")],
    attachments: Annotated[
        list[str] | None,
        typer.Argument(help="The report's attachments: logs, hs_err files, poms, scripts, models."),
    ] = None,
    # `JsonOption` is not used, because its module imports the triage models, which would slow this command's
    # start-up.
    as_json: Annotated[bool, typer.Option("--json", help="Print the report as one JSON object.")] = False,
) -> None:
    """Parse a bug report, and print its crash, environment, case and missing information."""
    text = read_text(read_input_file(file), file)
    if not text.strip() and not attachments:
        raise InvalidInputError(file, "is empty")
    report = read_report(text, read_attachments(attachments or []))
    if as_json:
        return print_json(report.model_dump(mode="json"))
    typer.secho(
        sanitize_text(report.signature.title if report.signature else "No crash in this report") + "\n",
        bold=True,
    )
    return print_rows(_build_report_rows(report))


def _build_report_rows(report: Report) -> Iterator[Row]:
    yield from build_signature_rows("Crash", report.signature)
    if report.framework:
        runtime = format_runtime(report.framework, report.runtime)
        release = f"{get_spec(report.framework).title} {report.version or '(no version stated)'}"
        yield "Framework", [join_parts(release, report.build, runtime)]
    yield "Machine", [join_parts(report.os, report.device, report.gpu, report.unsupported_hardware)]
    limits = report.limits.model_dump(exclude_none=True)
    yield (
        "Limits",
        [
            join_parts(
                *(f"{name} {size if name == 'cpus' else format_size(size)}" for name, size in limits.items())
            )
        ],
    )
    yield "Completed", [f"{report.steps:,} steps" if report.steps else None]
    yield "Case", _format_case(report.case) if report.case else ["none"]
    yield (
        "Inferred",
        (f"{inference.field} {inference.value}: {inference.reason}" for inference in report.inferred),
    )
    yield "Ask for", report.missing


def _format_case(case: dict[str, Any]) -> Iterator[str]:
    if "op" in case:
        arguments = (
            f"{key} {json.dumps(values)}" for key, values in case["op"].items() if key.endswith("args")
        )
        yield join_parts(f"op {case['op']['name']}", *arguments)
    else:
        subject = "script" if "script" in case else "model"
        text = case.get("files", {}).get(case[subject])
        origin = "attached" if text is None else "from the text"
        yield join_parts(f"{subject} {case[subject]} ({origin})", case.get("action"))
    for tensor in case.get("inputs", []):
        permutation_text = f"permuted by {tensor['permute']}" if "permute" in tensor else None
        yield join_parts(f"input {tensor['shape']}", tensor.get("dtype"), permutation_text)
    if "packages" in case:
        yield f"with {', '.join(case['packages'])}"
