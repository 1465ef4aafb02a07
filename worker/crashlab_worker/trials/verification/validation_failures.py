"""Lists the validation errors with which the framework refused the input of a trial."""

from crashlab import signatures
from crashlab.domain.evidence import Evidence, ExitStatus
from crashlab.domain.rejections import ValidationFailure
from crashlab_worker.trials.trial import Trial
from crashlab_worker.trials.verification.error_attribution import ErrorAttribution
from crashlab_worker.trials.verification.failure_positions import (
    create_attribution,
    locate_lines,
    locate_workload_failure,
)
from crashlab_worker.trials.verification.script_errors import ScriptError

_MAX_FAILURE_COUNT = 20


def list_validation_failures(trial: Trial) -> tuple[ValidationFailure, ...]:
    """Return the validation errors of `trial`, or none if anything else also went wrong in it."""
    execution = trial.execution
    if (
        execution.status.signal
        or execution.stop_reason
        or execution.oom_killed
        or trial.runner_report.child_fault
        or trial.is_wine_fault
        or trial.phase not in ("load", "run")
    ):
        return ()
    if trial.submission.case.script is None:
        message = signatures.read_validation_error(trial.process_evidence)
        return (
            (ValidationFailure(message=message, position=locate_workload_failure(trial)),) if message else ()
        )
    attribution = create_attribution(trial)
    if attribution is None or trial.runner_report.rejection:
        return ()
    errors = _list_deciding_errors(trial, attribution)
    failures = [failure for error in errors if (failure := _read_failure(error, attribution))]
    return tuple(failures) if len(failures) == len(errors) <= _MAX_FAILURE_COUNT else ()


def list_caught_failures(trial: Trial) -> tuple[ValidationFailure, ...]:
    """Return the validation errors after which the script of `trial` continued, even if it then crashed."""
    attribution = create_attribution(trial)
    if attribution is None:
        return ()
    errors = (ScriptError.from_event(event, attribution.outline) for event in trial.runner_report.errors)
    failures = (_read_failure(error, attribution) for error in errors)
    return tuple(failure for failure in failures if failure and failure.is_caught)


def list_framework_errors(trial: Trial) -> tuple[str, ...]:
    """Return the summary of each exception that the framework raised in a script, even one that it required."""
    attribution = create_attribution(trial)
    if attribution is None:
        return ()
    errors = (ScriptError.from_event(event, attribution.outline) for event in trial.runner_report.errors)
    return tuple(error.summary for error in errors if attribution.is_framework_error(error))


def _list_deciding_errors(trial: Trial, attribution: ErrorAttribution) -> list[ScriptError]:
    """Return the error that ended the script or, if there is none, every error that it did not require."""
    errors = [ScriptError.from_event(event, attribution.outline) for event in trial.runner_report.errors]
    if uncaught_errors := [error for error in errors if error.context == "uncaught"]:
        return uncaught_errors[:1]
    # Native code that exits, as a Windows fault does, leaves no error.
    if not trial.execution.status.succeeded and not trial.runner_report.coverage_flags:
        return []
    return [error for error in errors if not error.is_expected and error.context != "output"]


def _read_failure(error: ScriptError, attribution: ErrorAttribution) -> ValidationFailure | None:
    if not attribution.is_framework_error(error):
        return None
    message = signatures.read_validation_error(Evidence(error.text, ExitStatus(code=1)))
    if message is None:
        return None
    position = locate_lines(attribution.get_script_lines(error), attribution)
    return ValidationFailure(message=message, position=position, is_caught=error.context != "uncaught")
