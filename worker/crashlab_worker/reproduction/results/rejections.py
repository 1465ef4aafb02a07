"""Adds to a result whether the release rejects the input that crashed for the reporter."""

from crashlab import signatures
from crashlab.domain.report import Report
from crashlab.domain.result import Result
from crashlab.frameworks.release_order import is_newer
from crashlab_worker.reproduction.matching import depends_on_invented_values
from crashlab_worker.reproduction.results.differences import is_reported_version
from crashlab_worker.reproduction.results.environment import format_release
from crashlab_worker.reproduction.state import Reproduction
from crashlab_worker.trials.trial import Trial
from crashlab_worker.trials.verification.failure_positions import locate_crash, locate_reported_crash
from crashlab_worker.trials.verification.validation_failures import list_validation_failures


def add_rejection(result: Result, reproduction: Reproduction) -> Result:
    """Return `result` with `crash_position`, `validation_errors` and `rejected` set. Its verdict is unchanged."""
    trial, resolved_case = reproduction.crash_trial, reproduction.resolved_case
    failures = list_validation_failures(trial)
    if not failures:
        return result.model_copy(update={"crash_position": locate_crash(trial) if result.signature else ()})
    result = result.model_copy(update={"validation_errors": failures})
    # An inferred release or an invented value may be what the framework refuses.
    is_uncertain = resolved_case.is_version_inferred or depends_on_invented_values(resolved_case)
    report, reported = resolved_case.report, reproduction.reported
    if not (report and reported) or is_uncertain or result.verdict in ("reproduced", "needs_info"):
        return result
    if not _is_attributable_to_release(report, trial):
        return result
    position = locate_reported_crash(reported, resolved_case.submission.report_text or "", trial)
    rejection = signatures.find_rejection(failures, reported, position)
    if rejection is None:
        return result
    summary = (
        f"Rejected on {format_release(trial)}, with a validation error instead of the reported crash: "
        f"{rejection.message.rstrip('.')}. Reported: {reported.title.rstrip('.')}."
    )
    return result.model_copy(update={"rejected": True, "summary": summary})


def _is_attributable_to_release(report: Report, trial: Trial) -> bool:
    """Return whether only its release explains why `trial` refused an input that crashed in `report`."""
    version, submission = trial.launch_spec.version, trial.submission
    # The reported release accepted the reporter's input, so there the error shows that the case differs from it.
    if is_reported_version(report, version):
        return False
    # A CPU kernel often checks an index that the same release's GPU kernel does not.
    if report.unsupported_hardware or report.device not in (None, trial.launch_spec.device):
        return False
    # An older release may misread a model in a newer format.
    is_older = report.version is not None and is_newer(submission.framework, report.version, version)
    return not (is_older and submission.case.model is not None)
