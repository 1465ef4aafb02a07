"""Merges a submission with its parsed report into the case that a run executes."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Literal

from crashlab.cases.routing import get_gpu_requirement
from crashlab.domain.case import merge_fields
from crashlab.domain.gpus import GpuRequirement
from crashlab.domain.report import Inference, Report
from crashlab.domain.signature import Signature
from crashlab.domain.submission import Submission
from crashlab.frameworks.registry import get_spec
from crashlab.primitives.errors import CouldNotRunError, InvalidInputError
from crashlab.validation.submissions import validate_submission
lazy from crashlab.intake.environment.crash_rate import read_crash_rate
lazy from crashlab.intake.excerpts import excerpt_text
lazy from crashlab.intake.report_parser import read_report
lazy from crashlab.intake.snippets.stack_packages import find_unversioned_packages
lazy from crashlab.signatures import is_refinement

_STATED_FIELDS = ("framework", "version", "build", "os", "device")

# submitted: supplied by the user, with or without a report.
# reporter: extracted from the report or its attachments, with no value added.
# invented: completed with values that the report does not contain.
Provenance = Literal["submitted", "reporter", "invented"]


@dataclass(frozen=True)
class ResolvedCase:
    """A submission whose unset fields were filled from `report`, with the source of each inferred value."""

    submission: Submission
    report: Report | None = None
    inferred: tuple[Inference, ...] = ()
    # Neither the case nor the report states a version, so a pass is inconclusive.
    is_version_inferred: bool = False
    # The packages on the reported stack whose version the report omits, each with its top-level module.
    unversioned_packages: Mapping[str, str] = field(default_factory=dict)
    provenance: Provenance = "submitted"
    # Whether the same crash occurred with a second set of invented values.
    persists_with_other_values: bool = False
    # Whether that second trial of a completed script changed a value. It cannot if the report states them all.
    has_varied_values: bool = False
    # Whether a completed script crashed in the reporter's statements or the reported op, rather than in a stub.
    is_fault_in_reported_code: bool = False
    gpu_requirement: GpuRequirement | None = None
    # Whether `limits.gpu_memory` comes from the report because the case does not set it.
    gpu_memory_reported: bool = False
    # The fraction of the reporter's runs that crash, if the report states one below 1.
    crash_rate: float | None = None

    @property
    def reported(self) -> Signature | None:
        return self.report.signature if self.report else None


def parse_submission_report(submission: Submission) -> Report | None:
    """Parse the report and attachments of `submission`. Return None if it has no report."""
    text = submission.report_text
    if text is None:
        return None
    combined_report = read_report(text, submission.attachments)
    return (
        _prefer_stated_fields(read_report(text), combined_report)
        if submission.case.subject and submission.attachments
        else combined_report
    )


def _prefer_stated_fields(text_report: Report, combined_report: Report) -> Report:
    """Return `combined_report` with the fields that `text_report` states taking precedence.

    A case's attachments may come from an unrelated run, so they extend the report but never override it.
    """
    stated_fields = {name: value for name in _STATED_FIELDS if (value := getattr(text_report, name))}
    if text_report.signature and not (
        combined_report.signature and is_refinement(text_report.signature, combined_report.signature)
    ):
        stated_fields["signature"] = text_report.signature
    return combined_report.model_copy(update=stated_fields)


def resolve_case(submission: Submission, report: Report | None) -> ResolvedCase:
    """Take each field from the case, or else from `report`. The result has no subject if neither has one.

    Raises `CouldNotRunError` if the case extracted from `report` is invalid once merged.
    """
    if report is None:
        return ResolvedCase(submission)
    return replace(
        _merge_report(submission, report),
        gpu_requirement=get_gpu_requirement(submission.case, report),
        gpu_memory_reported=submission.case.limits.gpu_memory is None,
        crash_rate=read_crash_rate(submission.report_text or ""),
    )


def _merge_report(submission: Submission, report: Report) -> ResolvedCase:
    case = submission.case
    is_version_inferred = case.version is None and report.version is None
    limits = {"limits": report.limits.model_dump(exclude_none=True)}
    if case.subject:
        merged_submission, inferred = _apply_reported_release(submission, report)
        merged_submission = merged_submission.with_fields(
            **merge_fields(limits, {"limits": case.to_dict().get("limits", {})})
        )
        return ResolvedCase(
            merged_submission, report, inferred, is_version_inferred=merged_submission.case.version is None
        )
    inferred = tuple(inference for inference in report.inferred if inference.field not in case.to_dict())
    if report.case is None:
        return ResolvedCase(submission, report, inferred, is_version_inferred)
    fields = merge_fields(merge_fields(limits, report.case), case.to_dict())
    generated_files = {name: text.encode(errors="replace") for name, text in fields.pop("files", {}).items()}
    # A log contains the shapes of an op's inputs, but not their values.
    provenance: Provenance = "invented" if "op" in fields else "reporter"
    try:
        merged_submission = validate_submission(fields, {**submission.files, **generated_files})
    except InvalidInputError as error:
        raise CouldNotRunError(f"The case extracted from this report is invalid. {error}.") from error
    return ResolvedCase(
        merged_submission,
        report,
        inferred,
        is_version_inferred,
        read_unversioned_packages(merged_submission),
        provenance,
    )


def read_unversioned_packages(submission: Submission) -> dict[str, str]:
    """Return the module of each package of `submission` that has no version and is on its report's stack."""
    if not submission.case.packages:
        return {}
    text = excerpt_text(submission.report_text or "")
    return find_unversioned_packages(text, submission.script_text or "", submission.case.packages)


def _apply_reported_release(
    submission: Submission, report: Report
) -> tuple[Submission, tuple[Inference, ...]]:
    case = submission.case
    if case.version or not report.version or report.framework != case.framework:
        return submission, ()
    stated_fields = {
        "version": report.version,
        **({"build": report.build} if report.build and not case.build else {}),
    }
    try:
        merged_submission = get_spec(submission.framework).normalize_release(
            submission.with_fields(**stated_fields)
        )
    except InvalidInputError:
        # The version, such as a snapshot, is not installable. The newest release runs, as `differences` records.
        return submission, ()
    reason = "the report states a value and the case does not"
    return merged_submission, tuple(
        Inference(field=name, value=value, reason=reason) for name, value in stated_fields.items()
    )
