"""Classifies an executed case as crashed, passed, timed out or not run (rules 1 to 3 of docs/verdicts.md)."""

from dataclasses import replace
from functools import reduce

from crashlab import signatures
from crashlab.domain.evidence import Evidence, ExitStatus
from crashlab.domain.signature import OUT_OF_HOST_MEMORY, Signature
from crashlab.primitives.units import format_size
from crashlab_worker.runtimes.wine.exit_status import find_wine_fault
from crashlab_worker.trials.outcomes import Crashed, NotRun, Passed, TimedOut, TrialOutcome
from crashlab_worker.trials.trial import ExecutedCase, Trial
lazy from crashlab_worker.trials.verification.child_faults import extract_child_output, find_child_fault
lazy from crashlab_worker.trials.verification.script_verifier import ERROR_KINDS, ScriptVerifier

_MAX_SENTENCE_CHARACTERS = 1000
_SANDBOX_LIMIT_ERRORS = {
    "processes": "The case was stopped at the sandbox's limit on processes and threads.",
    "disk": "The case was stopped at the sandbox's limit on files written (half of limits.memory, up to 2 GiB).",
    "overload": "The host was too busy to give the case the CPU time of its timeout. Run it again.",
    "output": "The case was stopped at the sandbox's limit on output.",
}


def classify_trial(executed_case: ExecutedCase, reported: Signature | None) -> Trial:
    """Return `executed_case` with its outcome.

    A failure that would otherwise be `NotRun`, such as a missing module, is a crash if it matches `reported`.
    """
    if limit_error := _find_sandbox_limit_error(executed_case):
        return executed_case.to_not_run(limit_error)
    trial = executed_case.with_outcome(
        _classify_exit(executed_case, executed_case.process_evidence, reported)
    )
    has_script_started = (
        executed_case.launch_spec.outline is not None
        and executed_case.phase == "run"
        and not executed_case.runner_report.rejection
    )
    if not has_script_started or trial.is_wine_fault:
        return trial
    trial = _verify_script(trial, reported)
    if trial.signature and signatures.matches_report(reported, trial.signature):
        return trial
    if child_status := find_child_fault(executed_case):
        return _classify_child_fault(executed_case, child_status, reported)
    return trial


def _find_sandbox_limit_error(executed_case: ExecutedCase) -> str | None:
    """Return the reason if a limit of the sandbox itself ended the process, whatever the process printed."""
    execution = executed_case.execution
    if execution.stop_reason in _SANDBOX_LIMIT_ERRORS:
        return _SANDBOX_LIMIT_ERRORS[execution.stop_reason]
    if execution.oom_killed and execution.scratch_bytes > executed_case.limits.memory // 4:
        return (
            f"The case reached the memory limit after writing {format_size(execution.scratch_bytes)} of files, "
            "which the sandbox holds in memory. Raise limits.memory."
        )
    if executed_case.phase == "start" and execution.oom_killed:
        return _describe_startup_oom(executed_case)
    return None


def _classify_exit(
    executed_case: ExecutedCase, evidence: Evidence, reported: Signature | None
) -> TrialOutcome:
    """Return the outcome that the exit status and `evidence` show, without verifying a script's work."""
    case, execution, runner_report = (
        executed_case.submission.case,
        executed_case.execution,
        executed_case.runner_report,
    )
    assert case.subject
    has_succeeded = execution.status.succeeded and not execution.oom_killed
    # A successful exit has no signature, so a passing run does not import the crash rules.
    signature, environment_error = (
        (None, None) if has_succeeded else signatures.classify_failure(evidence, case.subject)
    )
    if executed_case.launch_spec.wine and (
        wine_fault := find_wine_fault(execution, runner_report, signature)
    ):
        return NotRun(_format_sentence(wine_fault), is_wine_fault=True)
    # A JVM can hang while it writes hs_err. DL4J's memory dump does not count: a caught error also writes one.
    has_jvm_faulted = any(name.startswith("hs_err") for name in execution.crash_files)
    if execution.stop_reason == "timeout" and not execution.oom_killed and not has_jvm_faulted:
        if executed_case.phase == "start":
            return NotRun("The trial timed out before the framework had started. Raise limits.timeout.")
        return TimedOut()
    if has_succeeded:
        if runner_report.rejection:
            return NotRun(_format_sentence(runner_report.rejection))
        has_run = executed_case.phase == "run" or (case.action == "load" and executed_case.phase != "start")
        return Passed() if has_run else NotRun("The runner exited before running the case.")
    if signature is None:
        return NotRun(f"The process ended with {execution.status}, and its output shows no cause.")
    setup_error = _find_setup_error(executed_case, signature, environment_error)
    if setup_error and not signatures.matches_report(reported, signature):
        return NotRun(setup_error)
    return Crashed(signature, evidence)


def _find_setup_error(
    executed_case: ExecutedCase, signature: Signature, environment_error: str | None
) -> str | None:
    """Return the reason if `signature` comes from the environment, the framework's start-up or an invalid case."""
    subject, phase, runner_report = (
        executed_case.submission.case.subject,
        executed_case.phase,
        executed_case.runner_report,
    )
    if runner_report.rejection:
        return _format_sentence(runner_report.rejection)
    if phase == "start" and signature.kind in OUT_OF_HOST_MEMORY:
        return _describe_startup_oom(executed_case)
    if environment_error:
        return _format_sentence(environment_error)
    message = _format_sentence(signature.message or signature.title)
    if phase == "start" or signature.kind == "load_error":
        return f"The framework did not load: {message}"
    if phase == "inputs" and signature.kind in ("exception", "native_op_error"):
        return f"inputs: tensor creation failed: {message}"
    if signature.kind == "exception" and phase != "run":
        return f"{subject}: loading failed in this release: {message}"
    # A completed step shows that the inputs passed the model's validation.
    if signature.kind == "exception" and subject == "model" and not runner_report.steps:
        return (
            f"inputs: the model failed in its first step, possibly because the inputs are invalid: {message} "
            "If that error is the crash, give its report."
        )
    return None


def _verify_script(trial: Trial, reported: Signature | None) -> Trial:
    """Correct the outcome of a script, whose exit status shows neither its work nor the origin of its error."""
    verifier = ScriptVerifier(trial, reported)
    is_blocked = trial.timed_out or trial.runner_report.is_blocked
    if trial.signature and (explanation := verifier.explain_failure(trial.signature)):
        trial = _invalidate_script_trial(trial, explanation)
    if trial.signature and not is_blocked and trial.signature.kind not in ERROR_KINDS:
        return trial
    if signatures.matches_report(reported, trial.signature):
        return trial
    has_uncaught_crash = trial.signature and verifier.has_uncaught_error()
    hidden_crash = verifier.find_hidden_crash()
    if hidden_crash and (
        not has_uncaught_crash or signatures.matches_report(reported, hidden_crash.outcome.signature)
    ):
        return trial.with_outcome(hidden_crash.outcome).with_difference(hidden_crash.difference)
    if is_blocked and (explanation := verifier.explain_hang()):
        return _invalidate_script_trial(trial, explanation)
    if not trial.passed:
        return trial
    if explanation := verifier.explain_missing_work() or verifier.explain_provider_fallback():
        return _invalidate_script_trial(trial, explanation)
    return reduce(Trial.with_difference, verifier.describe_differences(), trial)


def _classify_child_fault(
    executed_case: ExecutedCase, status: ExitStatus, reported: Signature | None
) -> Trial:
    """Classify a script by the `status` and the output of its child process that crashed."""
    execution = executed_case.execution
    is_blocked = execution.stop_reason or executed_case.runner_report.is_blocked
    parent_state = "was still running" if is_blocked else f"exited with {execution.status.code}"
    evidence = replace(
        executed_case.process_evidence, output=extract_child_output(executed_case), status=status
    )
    executed_case = replace(executed_case, execution=replace(execution, status=status, stop_reason=None))
    trial = executed_case.with_outcome(_classify_exit(executed_case, evidence, reported))
    return trial.with_difference(
        f"the script {parent_state} after a process that it started had crashed with {status}"
    )


def _invalidate_script_trial(trial: Trial, explanation: str) -> Trial:
    return trial.to_not_run(_format_sentence(f"script: {explanation}"))


def _describe_startup_oom(executed_case: ExecutedCase) -> str:
    memory_limit = format_size(executed_case.limits.memory)
    return (
        f"The framework itself does not start within {memory_limit} of memory, or its heap. Raise the limits."
    )


def _format_sentence(text: str) -> str:
    """Return `text` on one line, truncated, with final punctuation."""
    text = " ".join(text.split())[:_MAX_SENTENCE_CHARACTERS]
    return text if text.endswith((".", "?", "!")) else f"{text}."
