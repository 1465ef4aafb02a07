"""Converts the outcome of a candidate's trial to the `Failure` that completers repair."""

import re
from pathlib import PurePosixPath

from crashlab.patterns.normalization import remove_color_codes
from crashlab.primitives.errors import CouldNotRunError
from crashlab_worker.completion.fault_lines import list_running_statements, read_coverage, read_stack_lines
from crashlab_worker.runtimes.completion import Failure, FailurePhase
from crashlab_worker.trials.trial import Trial
from crashlab_worker.trials.verification.tracebacks import parse_sections

COMPILE_ERROR = "CompileError"

_MAX_OUTPUT_CHARACTERS = 16_000
_COMPILER_DIAGNOSTIC = re.compile(r"^\S+\.java:(\d{1,9}): error: ", re.M)
# The contexts of a script's exceptions, by how likely each is to have stopped it.
_ERROR_CONTEXTS = ("uncaught", "test", "thread", "future", "child", "output", "handled")
_MESSAGE_END = re.compile(r"\n\s+at \S+\(|\n\s*\n(?:During handling|The above exception)")
_MISSING_API = re.compile(
    r"module '[\w.]+' has no attribute|cannot import name|No module named '\w+\.|unexpected keyword argument"
    r"|cannot find symbol|no suitable (?:method|constructor)|cannot be applied to|package \S+ does not exist"
    r"|NoSuchMethodError|NoSuchFieldError|NoClassDefFoundError|(?:removed|not available) in "
)


def read_failure(outcome: Trial | CouldNotRunError) -> Failure:
    """Return the failure of a trial, or of a case that did not start."""
    if isinstance(outcome, CouldNotRunError):
        return _read_compile_failure(outcome.log, None) or Failure(
            outcome="could_not_run", phase="setup", message=str(outcome), output=outcome.log
        )
    if outcome.runner_report.rejection and (
        failure := _read_compile_failure(outcome.execution.output, outcome.launch_spec.version)
    ):
        return failure
    return _read_trial_failure(outcome)


def is_missing_api(failure: Failure) -> bool:
    """Return whether another release may define what the code refers to."""
    return bool(_MISSING_API.search(f"{failure.error_type}: {failure.message}"))


def _read_compile_failure(output: str, version: str | None) -> Failure | None:
    diagnostics = list(_COMPILER_DIAGNOSTIC.finditer(output))
    if not diagnostics:
        return None
    return Failure(
        outcome="could_not_run",
        phase="start",
        error_type=COMPILE_ERROR,
        message=output[diagnostics[0].start() :].strip(),
        output=output,
        script_lines=tuple(int(diagnostic[1]) for diagnostic in diagnostics),
        version=version,
    )


def _read_trial_failure(trial: Trial) -> Failure:
    signature, execution, coverage = trial.signature, trial.execution, read_coverage(trial)
    traceback = None if trial.passed or trial.timed_out else _find_traceback(trial)
    output = traceback or trial.evidence.output[-_MAX_OUTPUT_CHARACTERS:]
    error_type, message = _read_exception(traceback or "")
    script_name = PurePosixPath(trial.submission.case.script or "").name
    script_lines = () if trial.passed else read_stack_lines(traceback or trial.evidence.output, script_name)
    if not (script_lines or trial.passed) and coverage:
        script_lines = tuple(statement.line for statement in reversed(list_running_statements(coverage)))
    phase: FailurePhase = "start" if trial.phase == "start" else "run"
    return Failure(
        outcome=trial.outcome_name,
        phase=phase,
        error_type=error_type,
        message=message or trial.reason or (signature and (signature.message or signature.title)) or "",
        output=_prepend_native_output(output, trial) if traceback else output,
        script_lines=script_lines,
        completed_statement_count=len(coverage.completed) if coverage else 0,
        signature=signature,
        version=trial.launch_spec.version,
        seconds=execution.seconds,
        peak_memory=execution.peak_memory,
    )


def _find_traceback(trial: Trial) -> str | None:
    """Return the exception that terminated `trial`, or None if it ended normally or by a signal."""
    execution = trial.execution
    if execution.status.signal or execution.crash_files or execution.oom_killed:
        return None
    texts = (
        error.text
        for context in _ERROR_CONTEXTS
        for error in trial.runner_report.errors
        if error.context == context and (context != "handled" or trial.has_skipped_work)
    )
    output = execution.output[-_MAX_OUTPUT_CHARACTERS:]
    has_stack = any(section.frames for section in parse_sections(output))
    return next(texts, output if has_stack else None)


def _prepend_native_output(traceback: str, trial: Trial) -> str:
    """Return `traceback` after what the process printed, since native code prints the reason for its error."""
    output = trial.execution.output[-_MAX_OUTPUT_CHARACTERS:]
    return output if traceback.strip() in output else f"{output}\n{traceback}"


def _read_exception(traceback: str) -> tuple[str | None, str]:
    """Return the root cause's simple type name, and its message with all of its lines."""
    section = next((section for section in parse_sections(traceback) if section.summary), None)
    if section is None:
        return None, ""
    text = _MESSAGE_END.split(traceback[max(traceback.find(section.summary), 0) :])[0]
    message = remove_color_codes(text).removeprefix(section.type_name).removeprefix(":").strip()
    return re.split(r"[.$]", section.type_name)[-1], message
