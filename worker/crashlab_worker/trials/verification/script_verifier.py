"""Checks a script's exit status against its outline and its runner's report."""

import re
from dataclasses import dataclass, replace
from functools import cached_property

from crashlab import signatures
from crashlab.domain.evidence import ExitStatus
from crashlab.domain.signature import Signature
from crashlab.primitives.files import read_text
from crashlab_worker.runtimes.runner_events import MAX_ERROR_CHARACTERS, ErrorContext
from crashlab_worker.trials.outcomes import Crashed
from crashlab_worker.trials.trial import ExecutedCase
from crashlab_worker.trials.verification.coverage import Coverage
from crashlab_worker.trials.verification.error_attribution import ErrorAttribution
from crashlab_worker.trials.verification.error_impact import ErrorImpact
from crashlab_worker.trials.verification.execution_providers import describe_fallback, invalidates_pass
from crashlab_worker.trials.verification.report_evidence import shows_error_at_statement, shows_import_crash
from crashlab_worker.trials.verification.script_errors import ScriptError
from crashlab_worker.trials.verification.work_verifier import WorkVerifier

# The signature kinds that are a crash only if the framework raised the error, or the report shows it.
ERROR_KINDS = frozenset({"exception", "native_op_error", "stack_overflow"})

_CONCURRENT_CONTEXTS: dict[ErrorContext, str] = {
    "thread": "a thread",
    "future": "a future",
    "child": "a child process",
    "test": "a test",
}
_TRACEBACK_HEADER = "Traceback (most recent call last):"


@dataclass(frozen=True)
class HiddenCrash:
    """A crash that did not end the script's main thread. `difference` describes where it occurred."""

    outcome: Crashed
    difference: str


class ScriptVerifier:
    """Verifies one execution of a script. Each `explain_*` method returns a clause, or None if it does not apply."""

    def __init__(self, executed_case: ExecutedCase, reported: Signature | None) -> None:
        launch_spec, runner_report = executed_case.launch_spec, executed_case.runner_report
        assert launch_spec.outline
        self._executed_case, self._reported = executed_case, reported
        self._execution, self._runner_report, self._outline = (
            executed_case.execution,
            runner_report,
            launch_spec.outline,
        )
        self._case = executed_case.submission.case
        self._attribution = ErrorAttribution(
            self._outline, self._case.script or "", launch_spec.framework_module
        )
        self._coverage = Coverage.from_flags(self._outline, runner_report.coverage_flags)
        self._errors = [ScriptError.from_event(event, self._outline) for event in runner_report.errors]
        self._errors += self._parse_subprocess_errors()
        self._impact = ErrorImpact(self._coverage, self._errors, self._attribution)

    def find_hidden_crash(self) -> HiddenCrash | None:
        """Return the hidden crash that matches the report, or else the first one."""
        crashes = [crash for error in self._errors if (crash := self._find_crash_in_error(error))]
        reported_crashes = (
            crash for crash in crashes if signatures.matches_report(self._reported, crash.outcome.signature)
        )
        return next(reported_crashes, None) or next(iter(crashes), None)

    def has_uncaught_error(self) -> bool:
        return self._find_error("uncaught") is not None

    def explain_failure(self, signature: Signature) -> str | None:
        """Explain why the failure with `signature`, which ended the script, is not the framework's."""
        status = self._execution.status
        if timeout := self._find_expired_timer():
            return f"the script's faulthandler.dump_traceback_later timer terminated it after {timeout:g} s"
        if signature.kind not in ERROR_KINDS or not str(status).startswith("exit"):
            return None
        if error := self._find_error("uncaught") or self._find_error("thread") or self._find_error("test"):
            if self._is_crash(error, signature):
                return None
            return f"{self._impact.describe_error(error)}. That error is not the framework's"
        line = self._find_exit_line()
        if line is None:
            return None
        cause = self._impact.format_cause([error for error in self._errors if error.context != "output"])
        return f"the script exited with {status}{f' at line {line}' if line else ''}{cause}"

    def explain_hang(self) -> str | None:
        """Explain a hang in which the script waited for a thread, a future or a child that had failed."""
        for error in self._errors:
            if error.context in _CONCURRENT_CONTEXTS and not self._impact.is_anticipated(error):
                cause = self._impact.describe_error(error)
                return f"the script was still waiting after {cause}, in {_CONCURRENT_CONTEXTS[error.context]}"
        if self._runner_report.is_blocked:
            return "the script was blocked after a child process or a future had failed"
        return None

    def explain_missing_work(self) -> str | None:
        """Explain why an exit status of 0 is not a pass."""
        runner_report, module = self._runner_report, self._attribution.module
        if error := self._find_error("test"):
            return self._impact.describe_error(error)
        if self._outline.launches_code and runner_report.child_exit_code is not None:
            error = self._find_error("child")
            cause = f", as {self._impact.describe_error(error)}" if error else ""
            return f"a child process exited with {runner_report.child_exit_code}{cause}"
        work_verifier = WorkVerifier(self._impact, has_exit_event=runner_report.exit_line is not None)
        if explanation := work_verifier.find_prevented_work():
            return explanation
        is_imported = runner_report.is_framework_imported or not module
        if explanation := work_verifier.find_missing_work():
            return None if is_imported and self._is_reported_work() else explanation
        return None if is_imported or self._outline.launches_code else f"the script never imported {module}"

    def explain_provider_fallback(self) -> str | None:
        """Explain that the work ran on an execution provider that the report is not about."""
        for fallback in self._runner_report.provider_fallbacks:
            if invalidates_pass(
                fallback, self._report_text, self._read_case_file(self._case.script, "script")
            ):
                needs_cuda = fallback.requested.startswith("CUDA") and self._case.device != "cuda"
                return describe_fallback(fallback) + (". Set device to cuda" if needs_cuda else "")
        return None

    def describe_differences(self) -> list[str]:
        """Return the provider fallbacks and the first caught framework error of a trial that passed."""
        differences = list(map(describe_fallback, self._runner_report.provider_fallbacks))
        handled_errors = (error for error in self._errors if error.context == "handled")
        if error := next(filter(self._attribution.is_framework_error, handled_errors), None):
            differences.append(f"the script caught a framework error: {self._impact.describe_error(error)}")
        return differences

    def _is_reported_work(self) -> bool:
        """Return whether the report's crash is in the import, or in a called function that is not a computation."""
        if shows_import_crash(self._reported, self._report_text):
            return True
        frames = self._reported.frames if self._reported else []
        called_names = {
            name.lstrip(".")
            for statement in self._outline.statements
            if statement.uses_framework
            for name in statement.used_names
        }
        has_work = any(statement.own_work for statement in self._outline.statements)
        return not has_work and any(re.split(r"[.:]", frame)[-1] in called_names for frame in frames)

    @cached_property
    def _report_text(self) -> str:
        return self._read_case_file(self._case.report, "report")

    def _read_case_file(self, name: str | None, field: str) -> str:
        file = self._executed_case.launch_spec.files.get(name or "")
        return read_text(file, field) if file else ""

    def _find_error(self, context: ErrorContext) -> ScriptError | None:
        return next((error for error in self._errors if error.context == context), None)

    def _find_expired_timer(self) -> float | None:
        """Return the timeout of faulthandler's exit timer, in seconds, if that timer ended the script."""
        execution, timeout = self._execution, self._runner_report.exit_timer_seconds
        # The timer exits with code 1, and skips the exit handler that reports the import.
        has_exit_handler_run = self._runner_report.is_framework_imported is not None
        if (
            execution.status.code != 1
            or execution.oom_killed
            or has_exit_handler_run
            or self.has_uncaught_error()
        ):
            return None
        return timeout if timeout and timeout <= execution.seconds else None

    def _find_exit_line(self) -> int | None:
        """Return the line of the script's exit: 0 if a library made it, None if native code ended the process."""
        if self._runner_report.exit_line is not None:
            return self._runner_report.exit_line
        exits = self._coverage.list_reached_exits()
        return exits[-1].line if exits else None

    def _parse_subprocess_errors(self) -> list[ScriptError]:
        """Return the errors in the output of a failed child interpreter, which has no probes."""
        if self._runner_report.child_exit_code is None:
            return []
        outputs = [error.text for error in self._errors if error.context == "output"]
        if not outputs and _TRACEBACK_HEADER in (output := self._execution.output):
            outputs = [_TRACEBACK_HEADER + output.split(_TRACEBACK_HEADER, 2)[1][:MAX_ERROR_CHARACTERS]]
        return [ScriptError("child", output) for output in outputs if _TRACEBACK_HEADER in output]

    def _is_crash(self, error: ScriptError, signature: Signature) -> bool:
        return (
            signature.kind not in ERROR_KINDS
            or self._attribution.is_framework_error(error)
            or shows_error_at_statement(self._reported, self._report_text, signature, error)
        )

    def _find_crash_in_error(self, error: ScriptError) -> HiddenCrash | None:
        # A script's own exception hook may exit with 0.
        is_caught = error.context == "handled" or (
            error.context == "uncaught" and self._execution.status.succeeded
        )
        if not is_caught and error.context not in _CONCURRENT_CONTEXTS:
            return None
        evidence = replace(
            self._executed_case.process_evidence, output=error.text, status=ExitStatus(code=1), crash_files={}
        )
        signature, environment_error = signatures.classify_failure(evidence, "script")
        if signature is None or not self._is_crash(error, signature):
            return None
        is_reported = signatures.matches_report(self._reported, signature)
        if not is_reported and (
            environment_error or signature.kind == "load_error" or self._impact.is_anticipated(error)
        ):
            return None
        outcome = Crashed(signature, evidence)
        if not is_caught:
            return HiddenCrash(outcome, f"the error was raised in {_CONCURRENT_CONTEXTS[error.context]}")
        is_framework_error = self._attribution.is_framework_error(error)
        # A script that catches an error and then exits with a failure code propagates that error.
        is_propagated = error.context == "uncaught" or (
            bool(self._execution.status.code) and self._find_exit_line() is not None
        )
        if signature.kind not in ERROR_KINDS or (is_framework_error and (is_reported or is_propagated)):
            return HiddenCrash(outcome, "the script caught the error")
        return None
