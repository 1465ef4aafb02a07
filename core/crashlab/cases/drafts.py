"""Reads the input of the completion engine from a submission's report."""

from crashlab.cases.resolution import resolve_case
from crashlab.domain.facts import CaseDraft, ReportFacts
from crashlab.domain.report import Report
from crashlab.domain.submission import Submission
from crashlab.frameworks.registry import get_spec
from crashlab.intake.extraction.drafts import DraftExtraction, extract_drafts
from crashlab.intake.facts.reader import read_facts
from crashlab.intake.report_bundle import read_bundle
from crashlab.intake.snippets.collection import collect_snippets, create_snippet_language
from crashlab.primitives.errors import CouldNotRunError


def read_report_facts(submission: Submission) -> ReportFacts:
    """Return the facts in the report and attachments of `submission`. They are empty if it has no report."""
    return read_facts(read_bundle(submission.report_text or "", submission.attachments))


def read_case_drafts(submission: Submission, report: Report) -> list[CaseDraft]:
    """Return a draft for each program in the report of `submission`, best first, including complete ones.

    `submission` is the user's unmodified submission, and `report` is its parsed report.
    """
    if submission.case.subject or report.framework is None:
        return []
    bundle = read_bundle(submission.report_text or "", submission.attachments)
    drafts = []
    for extraction in extract_drafts(report, bundle, get_spec(report.framework).get_report_rules()):
        try:
            resolved_case = resolve_case(submission, report.model_copy(update={"case": extraction.fields}))
        except CouldNotRunError:
            # A field that the user set, such as `framework`, contradicts this script.
            continue
        drafts.append(_build_draft(resolved_case.submission, extraction))
    return drafts


def has_reporter_code(submission: Submission, report: Report, framework: str) -> bool:
    """Return whether `report` has code that makes a call, even if it is invalid or in another language."""
    if report.foreign_language:
        return True
    bundle = read_bundle(submission.report_text or "", submission.attachments)
    language = create_snippet_language(get_spec(framework).get_report_rules())
    return any(snippet.calls for snippet in collect_snippets(bundle, language))


def _build_draft(submission: Submission, extraction: DraftExtraction) -> CaseDraft:
    analysis = extraction.analysis
    return CaseDraft(
        submission,
        unbound=tuple(analysis.script.unbound),
        missing_files=tuple(analysis.dependencies.missing_paths),
        missing_modules=tuple(analysis.dependencies.missing_modules),
        uncalled_definitions=tuple(extraction.uncalled_definitions),
        missing_calls=tuple(analysis.missing_calls),
        needs_arguments=analysis.needs_arguments,
        is_fragment=analysis.script.is_fragment or analysis.script.is_working or analysis.needs_edit,
        inferred=tuple(extraction.inferred),
        missing=tuple(analysis.missing),
    )
