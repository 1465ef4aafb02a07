"""Decides when a run needs the completion engine. A complete case that gets a verdict never imports it."""

import re

from crashlab import signatures
from crashlab.cases.resolution import ResolvedCase
from crashlab.domain.submission import Submission
from crashlab_worker.reproduction.results.crash_assessment import is_crash_inconclusive, is_ordinary_error
from crashlab_worker.reproduction.state import Reproduction
from crashlab_worker.trials.trial import Trial
lazy from crashlab.cases.drafts import read_case_drafts, read_report_facts

# A framework raises its own exception types for a file or a download that it cannot open.
_MISSING_RESOURCE = re.compile(
    r"no.?such.?file|not.?found|(?:does not|doesn't|must) exist|(?:failed|unable) to (?:open|find)|cannot open"
    r"|\burl|download|name resolution|unknownhost|connection|could not find (?:directory|checkpoint)|no checkpoint",
    re.I,
)


def is_completable(submission: Submission, resolved_case: ResolvedCase, is_triage: bool) -> bool:
    """Return whether the engine may run. Of a submitted case, it infers only the release, and only for triage."""
    if resolved_case.report is None:
        return False
    if submission.case.subject:
        return is_triage and resolved_case.is_version_inferred and resolved_case.reported is not None
    return bool(submission.case.framework or resolved_case.report.framework)


def lacks_prerequisite(resolved_case: ResolvedCase, first_trial: Trial) -> bool:
    """Return whether apparently complete code failed on a prerequisite that the report omits."""
    if signature := first_trial.signature:
        return (
            is_ordinary_error(signature, resolved_case.reported)
            and bool(_MISSING_RESOURCE.search(signature.message or ""))
            and not signatures.matches_report(resolved_case.reported, signature)
        )
    return first_trial.outcome_name == "could_not_run"


def may_crash_if_completed(submission: Submission, reproduction: Reproduction) -> bool:
    """Return whether a case that ran without the reported crash may be only a part of what the report shows."""
    resolved_case, trial = reproduction.resolved_case, reproduction.deciding_trial
    report = resolved_case.report
    if report is None or report.signature is None or reproduction.is_cancelled:
        return False
    if is_crash_inconclusive(reproduction):
        return True
    if not trial.passed or (reproduction.memory_check and reproduction.memory_check.error):
        return False
    if resolved_case.provenance == "invented" or trial.submission.case.script is None:
        return True
    facts = read_report_facts(submission)
    shows_scale = report.steps or facts.thread_count or facts.allocation_bytes
    return bool(shows_scale) or len(read_case_drafts(submission, report)) > 1
