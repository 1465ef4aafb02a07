"""Resolves the case that the new-run form would run, without running it."""

from dataclasses import dataclass
from functools import cached_property

from crashlab.cases.completion_inputs import describe_completion_input
from crashlab.cases.resolution import ResolvedCase, parse_submission_report, resolve_case
from crashlab.domain.submission import Submission
from crashlab.frameworks.registry import get_spec
from crashlab.primitives.errors import CouldNotRunError, InvalidInputError
from crashlab.runtimes.spec import PYTHON
from crashlab.validation.submissions import validate_submission
from crashlab_api.web.forms.form_inputs import build_submission
from crashlab_api.web.forms.run_form import RunForm


@dataclass(frozen=True)
class SubmissionPreview:
    """`submission` is what would be queued, and `resolved_case` is what a worker would derive from it."""

    submission: Submission
    resolved_case: ResolvedCase

    @property
    def code(self) -> str | None:
        """The script that would run, or else the report's code, which the user may complete."""
        resolved_submission, report = self.resolved_case.submission, self.resolved_case.report
        if resolved_submission.case.subject:
            return resolved_submission.script_text
        return report.code if report else None

    @cached_property
    def is_completable(self) -> bool:
        """Whether the report has no runnable case, and a run would try to build one."""
        report = self.resolved_case.report
        if report is None or self.resolved_case.submission.case.subject:
            return False
        return bool(describe_completion_input(self.submission, report))


def build_preview(form: RunForm) -> SubmissionPreview:
    """Return the preview of `form`, with the user's edit to the script applied. Raises `InvalidInputError`."""
    preview = resolve_submission(build_submission(form))
    code = form.edited_code
    if code is None or preview.resolved_case.submission.case.subject in ("model", "op"):
        return preview
    return resolve_submission(_replace_script(preview, code))


def resolve_submission(submission: Submission) -> SubmissionPreview:
    """Resolve `submission` as a worker would.

    Raises `InvalidInputError` where a worker would give could_not_run.
    """
    try:
        return SubmissionPreview(submission, resolve_case(submission, parse_submission_report(submission)))
    except CouldNotRunError as error:
        if isinstance(error.__cause__, InvalidInputError):
            raise error.__cause__ from None
        raise InvalidInputError("", str(error)) from None


def _replace_script(preview: SubmissionPreview, code: str) -> Submission:
    """Return the resolved case of `preview` as an explicit submission, with `code` as its script."""
    resolved_case = preview.resolved_case
    resolved_submission, report = resolved_case.submission, resolved_case.report
    fields = resolved_submission.case.to_dict()
    if resolved_case.is_version_inferred:
        # Omit an inferred `version`. An explicit `version` counts as stated by the reporter, so a pass would give
        # the verdict `not_reproduced`.
        fields.pop("version", None)
    if report and not resolved_submission.case.subject:
        fields = {"framework": report.framework, "device": report.device, **fields}
    runtime = get_spec(fields["framework"]).get_runtime() if fields.get("framework") else PYTHON
    name = resolved_submission.case.script or runtime.default_script_name
    return validate_submission({**fields, "script": name}, {**resolved_submission.files, name: code.encode()})
