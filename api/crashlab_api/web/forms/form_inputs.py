"""Assigns a role to the form's pasted text and to each upload, and builds one submission from them."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from pathlib import PurePosixPath
from typing import Any, Self

from crashlab.cases.case_loader import (
    CASE_FILE_NAMES,
    DOCUMENT_SUFFIXES,
    SCRIPT_SUFFIXES,
    classify_file,
    find_unused_name,
    load_file,
)
from crashlab.domain.case import Case
from crashlab.domain.report import Report
from crashlab.domain.submission import BINARY_MODEL_SUFFIXES, Submission
from crashlab.intake.report_parser import read_report
from crashlab.primitives.errors import InvalidInputError
from crashlab.primitives.files import File, Files, read_text
from crashlab.primitives.serialization import load_yaml
from crashlab_api.web.forms.run_form import RunForm

_RUNNABLE_SUFFIXES = (*DOCUMENT_SUFFIXES, *SCRIPT_SUFFIXES, *BINARY_MODEL_SUFFIXES)
_REPORT_SUFFIXES = ("", ".txt", ".log", ".md", ".out", ".err", ".ipynb")
_REPORT_FILE_NAME = "report.txt"


@dataclass(frozen=True)
class _FormInput:
    """The pasted text or one uploaded file, classified by its role."""

    name: str
    file: File
    # "case", "model", "script" or "report".
    kind: str
    is_pasted: bool

    @classmethod
    def from_file(cls, name: str, file: File, is_pasted: bool = False) -> Self:
        fields, files = classify_file(name, file)
        return cls(name, file, next(iter(fields)) if files else "case", is_pasted)


def build_submission(form: RunForm) -> Submission:
    """Combine the text, files and overrides of `form`. Raises `InvalidInputError`."""
    case_overrides, input_overrides = form.get_case_overrides(), form.get_input_overrides()
    files = dict(form.files)
    form_inputs = _classify_inputs(form.values["text"], files)
    main_input = _select_main_input(form_inputs, case_overrides)
    has_case = main_input is not None and main_input.kind == "case"
    report = next((form_input for form_input in form_inputs if _is_report(form_input, main_input)), None)
    for form_input in (main_input, report):
        if form_input and not form_input.is_pasted:
            del files[form_input.name]
    if report:
        if _REPORT_FILE_NAME in files:
            alternate_name = find_unused_name(_REPORT_FILE_NAME, files)
            files[alternate_name] = files.pop(_REPORT_FILE_NAME)
        attachments = files | _get_uploaded_file(main_input)
        # Parsing is slow, and a report without other inputs needs it only in `resolve_submission`.
        get_report = cache(lambda: read_report(read_text(report.file, report.name), attachments))
        if not has_case and (main_input is None or _is_used_by_report(get_report(), main_input)):
            _reject_malformed_case(get_report, report)
            inputs = {"inputs": (get_report().case or {}).get("inputs", [])} if input_overrides else {}
            overrides = {**inputs, **case_overrides, **input_overrides}
            return load_file(report.name, report.file, overrides, attachments)
        files[_REPORT_FILE_NAME] = report.file
        case_overrides["report"] = _REPORT_FILE_NAME
    if main_input is None:
        raise InvalidInputError("files", "no input is a case, a model, a script or a report")
    return load_file(main_input.name, main_input.file, {**case_overrides, **input_overrides}, files)


def _classify_inputs(text: str, files: Files) -> list[_FormInput]:
    """Classify the pasted `text` and those `files` that could be run or parsed as a report.

    Other files are data.
    """
    form_inputs = [_classify_pasted_text(text)] if text.strip() else []
    if form_inputs and form_inputs[0].kind == "case":
        return form_inputs
    parse_errors, needs_report = [], not (form_inputs and form_inputs[0].kind == "report")
    for name, file in files.items():
        suffix = PurePosixPath(name).suffix.lower()
        if suffix in _RUNNABLE_SUFFIXES or (needs_report and suffix in _REPORT_SUFFIXES):
            try:
                form_inputs.append(_FormInput.from_file(name, file))
            except InvalidInputError as error:
                # A malformed case file is always an error, but a script's data files need not parse.
                if name.lower() in CASE_FILE_NAMES or suffix in (".yaml", ".yml"):
                    raise
                if suffix in _RUNNABLE_SUFFIXES or not any(
                    form_input.kind == "report" for form_input in form_inputs
                ):
                    parse_errors.append(error)
    if parse_errors and not any(form_input.kind in ("case", "script") for form_input in form_inputs):
        raise parse_errors[0]
    return form_inputs


def _classify_pasted_text(text: str) -> _FormInput:
    """Classify `text`. A Markdown fence around a case, config or script is removed; a report keeps its fences."""
    fence_match = (
        re.fullmatch(r"```\w*+\n(\s*+\S.*\n)```", text.strip(), re.DOTALL) if text.count("```") == 2 else None
    )
    if fence_match:
        fenced_input = _FormInput.from_file("text", fence_match[1].encode(), is_pasted=True)
        if fenced_input.kind != "report":
            return fenced_input
    return _FormInput.from_file("text", text.encode(), is_pasted=True)


def _reject_malformed_case(get_report: Callable[[], Report], form_input: _FormInput) -> None:
    """Raise the YAML error if `form_input` looks like a case.

    A malformed case otherwise parses as an empty report.
    """
    text = read_text(form_input.file, form_input.name)
    keys = re.findall(r"(?m)^([a-z]+):", text)
    if len(Case.model_fields.keys() & keys) > 1 and not (get_report().signature or get_report().case):
        load_yaml(text, form_input.name)


def _select_main_input(form_inputs: list[_FormInput], case_overrides: dict[str, Any]) -> _FormInput | None:
    """Return the input to run, or None if the report determines that.

    Raises `InvalidInputError` if it is ambiguous.
    """
    runnable_inputs = [form_input for form_input in form_inputs if form_input.kind != "report"]
    named_inputs = [
        form_input for form_input in runnable_inputs if form_input.name == case_overrides.get(form_input.kind)
    ]
    cases = [
        form_input for form_input in runnable_inputs if form_input.kind == "case" or form_input.is_pasted
    ]
    # A script takes precedence over models, because it may load them.
    scripts = [form_input for form_input in runnable_inputs if form_input.kind == "script"]
    candidates = cases or named_inputs or scripts or runnable_inputs
    if len(candidates) > 1:
        names = " and ".join(
            "the pasted text" if form_input.is_pasted else form_input.name for form_input in candidates[:5]
        )
        hint = "" if cases else f", or name it under More, as in `{candidates[0].kind}: {candidates[0].name}`"
        raise InvalidInputError("files", f"{names} could each be run; keep only one{hint}")
    return candidates[0] if candidates else None


def _is_report(form_input: _FormInput, main_input: _FormInput | None) -> bool:
    """Return whether `form_input` is the report.

    An upload is never the report if `main_input` is a case. If `main_input` is a script or a model, the upload
    must have a crash signature or a version, because it may be a data file.
    """
    if form_input.kind != "report" or form_input.is_pasted or main_input is None:
        return form_input.kind == "report"
    report = None if main_input.kind == "case" else read_report(read_text(form_input.file, form_input.name))
    return bool(report and (report.signature or report.version))


def _is_used_by_report(report: Report, main_input: _FormInput) -> bool:
    """Return whether the case extracted from `report` runs `main_input` or uses it as data."""
    if not report.case or main_input.is_pasted:
        return False
    return report.case.get(main_input.kind) == main_input.name or main_input.name.lower().endswith(
        DOCUMENT_SUFFIXES
    )


def _get_uploaded_file(form_input: _FormInput | None) -> dict[str, File]:
    return {form_input.name: form_input.file} if form_input and not form_input.is_pasted else {}
