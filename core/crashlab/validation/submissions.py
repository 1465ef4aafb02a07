"""Validates a case and its files as far as is possible without running it."""

import json
from collections.abc import Mapping
from typing import Any

from crashlab.domain.case import Case
from crashlab.domain.submission import Submission
from crashlab.frameworks.registry import get_spec, list_framework_names, list_specs, resolve_framework_name
from crashlab.frameworks.spec import FrameworkSpec
from crashlab.primitives.errors import InvalidInputError
from crashlab.primitives.files import Files
from crashlab.validation.case_files import collect_files, resolve_file_references
lazy from crashlab.languages.python.notebooks import is_notebook


def validate_submission(document: Any, files: Files | None = None) -> Submission:
    """Return the normalized submission for a user's case `document`, which may have `files: {name: text}`.

    A notebook is read as a report. Raises `InvalidInputError`.
    """
    if not isinstance(document, Mapping):
        raise InvalidInputError("", "a case must be a mapping of keys to values, such as model and inputs")
    fields = dict(document)
    if "cells" in fields and is_notebook(fields):
        fields = {"report": json.dumps(fields, indent=1, default=str)}
    all_files = collect_files(fields.pop("files", None), files or {})
    case = Case.parse(fields)
    if case.framework is not None:
        case = case.model_copy(update={"framework": resolve_framework_name(case.framework)})
    case = resolve_file_references(case, all_files)
    submission = Submission(case, all_files)
    if case.script and not (submission.script_text or "").strip():
        raise InvalidInputError("script", f"{case.script} is empty")
    if case.subject:
        return apply_framework_rules(submission)
    return get_spec(case.framework).normalize_release(submission) if case.framework else submission


def apply_framework_rules(submission: Submission) -> Submission:
    """Validate a case that has a subject against its framework, which is detected if the case names none."""
    if submission.case.framework is None:
        detected_spec = detect_subject_framework(submission)
        if detected_spec is None:
            names = ", ".join(list_framework_names())
            raise InvalidInputError(
                "framework", f"cannot be inferred from this {submission.case.subject}; give one of {names}"
            )
        submission = submission.with_framework(detected_spec.name)
    spec = get_spec(submission.framework)
    return spec.validate_case(spec.normalize_release(submission))


def detect_subject_framework(submission: Submission) -> FrameworkSpec | None:
    """Return the framework that recognizes the model, op or script of `submission`, or None."""
    case = submission.case
    if case.script is not None:
        script_text = submission.script_text or ""
        scores = {spec: spec.score_script(case.script, script_text) for spec in list_specs()}
        return max((spec for spec in scores if scores[spec]), key=scores.__getitem__, default=None)
    if case.op is not None:
        return next((spec for spec in list_specs() if spec.matches_op(case.op.name)), None)
    return next((spec for spec in list_specs() if spec.matches_model(submission)), None)
