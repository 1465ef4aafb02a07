"""Determines, without a worker, whether a report has any input for the completion engine."""

from crashlab.cases.drafts import read_case_drafts, read_report_facts
from crashlab.domain.report import Report
from crashlab.domain.submission import Submission


def describe_completion_input(submission: Submission, report: Report) -> list[str]:
    """Return the code, shapes and values that a completion of `report` would use, for comparison between versions.

    The list is empty if the report shows no crash, or has neither code nor a named op or loader.
    """
    if report.signature is None or not (submission.case.framework or report.framework):
        return []
    facts = read_report_facts(submission)
    subjects = [
        *(draft.code for draft in read_case_drafts(submission, report)),
        *(operation.name for operation in facts.operations),
        *filter(
            None, [report.signature.op, f"workers={facts.worker_count.value}" if facts.worker_count else None]
        ),
    ]
    details = [
        *(f"{shape.name} {shape.dimensions} {shape.dtype}" for shape in facts.shapes),
        *(f"{scalar.name}={scalar.value}" for scalar in facts.scalars),
    ]
    return list(dict.fromkeys([*subjects, *details])) if subjects else []
