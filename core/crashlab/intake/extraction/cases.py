"""Extracts a case from a report: from its code, its op failure line or its model, in that order."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from crashlab.domain.case import MAX_STEPS
from crashlab.domain.report import Inference, Report
from crashlab.frameworks.registry import get_spec
from crashlab.intake.environment.devices import may_use_cuda, needs_cuda
from crashlab.intake.extraction.models import extract_model_case
from crashlab.intake.extraction.result import ExtractionResult
from crashlab.intake.extraction.scripts import extract_script_case
from crashlab.intake.report_bundle import ReportBundle
from crashlab.patterns.report_rules import ReportRules
from crashlab.primitives.errors import InvalidInputError
from crashlab.validation.submissions import validate_submission


def extract_case(
    report: Report, bundle: ReportBundle, rules: ReportRules, model: dict[str, Any] | None
) -> ExtractionResult:
    """Return the first extraction that is a valid case, or else the failure that is closest to one."""
    failures = []
    for extraction in _run_extractors(report, bundle, rules, model):
        if extraction.fields:
            extraction = validate_extraction(
                extraction, add_reported_fields(extraction.fields, report, bundle, rules), bundle, rules
            )
        if extraction.fields:
            return extraction
        failures.append(extraction)
    script_failure = failures[0]
    # Prefer the failure of a model that lacks only its input shape, because incomplete code needs more information
    # from the reporter.
    return replace(
        script_failure,
        missing=next((failure.missing for failure in reversed(failures) if failure.missing), []),
    )


def _run_extractors(
    report: Report, bundle: ReportBundle, rules: ReportRules, model: dict[str, Any] | None
) -> Iterator[ExtractionResult]:
    """Yield extractions by decreasing fidelity: the reporter's code, logged shapes, then shapes from prose."""
    yield extract_script_case(bundle, rules, report.signature)
    if rules.read_op and (op := rules.read_op(bundle.report_text)):
        reason = "rebuilt from the shapes and arguments in the failure line, with random data"
        yield ExtractionResult(op, inferred=[Inference(field="op", value=op["op"]["name"], reason=reason)])
    if model is not None:
        yield extract_model_case(model, bundle.report_text, rules)


def add_reported_fields(
    fields: dict[str, Any], report: Report, bundle: ReportBundle, rules: ReportRules
) -> dict[str, Any]:
    """Add the reported release, device, steps and limits to `fields`.

    The OS and runtime keep the worker's defaults, and the result lists them as differences.
    """
    on_gpu = report.device == "cuda"
    if "script" in fields and rules.has_explicit_device:
        script = {**bundle.sources, **fields["files"]}[fields["script"]]
        has_gpu = on_gpu or (report.gpu and not report.device)
        on_gpu = needs_cuda(script) or bool(has_gpu and may_use_cuda(script))
    inferred_version = next(
        (inference.value for inference in report.inferred if inference.field == "version"), None
    )
    return {
        "title": report.title,
        "framework": rules.name,
        "version": report.version or inferred_version,
        "build": report.build,
        "device": "cuda" if on_gpu else None,
        **fields,
        # The crash occurred in the step after the last completed one.
        "steps": report.steps and "op" not in fields and min(report.steps + 1, MAX_STEPS),
        "limits": report.limits.model_dump(exclude_none=True),
    }


def validate_extraction(
    extraction: ExtractionResult, fields: dict[str, Any], bundle: ReportBundle, rules: ReportRules
) -> ExtractionResult:
    """Validate `fields`. An uninstallable `version` or `build` is removed and recorded as an inference."""
    fields = {key: value for key, value in fields.items() if value}
    try:
        validate_submission(fields, bundle.attachments)
    except InvalidInputError as error:
        problem = error.problems[0]
        if problem.field in ("version", "build") and problem.field in fields:
            reason = f"{get_spec(rules.name).title} {fields[problem.field]} cannot be installed"
            fallback = Inference(
                field=problem.field, value="newest" if problem.field == "version" else "plain", reason=reason
            )
            retry = replace(extraction, inferred=[*extraction.inferred, fallback])
            return validate_extraction(retry, fields | {problem.field: None}, bundle, rules)
        if problem.field == "runtime" and "runtime" in fields:
            return validate_extraction(extraction, fields | {"runtime": None}, bundle, rules)
        if problem.field.startswith("inputs"):
            return ExtractionResult(
                missing=[f"The shape and type of the model's input: `{rules.shape_command}`."]
            )
        return ExtractionResult(missing=[f"A runnable case. The one in the report is invalid: {problem}."])
    return replace(extraction, fields=fields)
