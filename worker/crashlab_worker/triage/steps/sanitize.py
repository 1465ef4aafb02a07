"""The `sanitize` step: runs the case under a memory checker, even if it did not crash."""

from collections.abc import Generator, Iterator
from contextlib import suppress

from crashlab.primitives.errors import CouldNotRunError
from crashlab_worker.diagnostics.memory_checkers.selection import is_memory_fault
from crashlab_worker.reproduction.reruns.memory_check import run_memory_check
from crashlab_worker.triage.context import StepResult, StepSkippedError, TriageContext


def run_sanitize_step(context: TriageContext) -> Iterator[StepResult]:
    """Add the memory check to the reproduction, from which the result takes `findings.memory_error`."""
    signature, reproduction = context.deciding_trial.signature, context.reproduction
    if not context.deciding_trial.passed and not is_memory_fault(signature):
        raise StepSkippedError("the crash is not a memory fault" if signature else "the case timed out")
    if reproduction.memory_check is None:
        context.budget.check_deadline()
        reproduction = run_memory_check(reproduction, context.executor)
        yield StepResult(reproduction=reproduction)
    assert reproduction.memory_check
    trial = reproduction.memory_check.trial
    if reproduction.memory_check.error is None and not trial.passed:
        failure = trial.signature.title if trial.signature else trial.reason or "the trial timed out"
        raise StepSkippedError(
            f"the checker found no invalid access, and the trial did not pass: {failure.rstrip('.')}"
        )


def check_memory_fault(context: TriageContext) -> Generator[StepResult, None, TriageContext]:
    """Check a memory fault even if the `sanitize` step was not requested, and return the updated context.

    A step that varies the case starts with this, since a variant may hide an invalid access and still make it.
    """
    if context.reproduction.memory_check is None and is_memory_fault(context.deciding_trial.signature):
        with suppress(StepSkippedError, CouldNotRunError):
            for result in run_sanitize_step(context):
                context = context.with_result(result)
                yield result
    return context
