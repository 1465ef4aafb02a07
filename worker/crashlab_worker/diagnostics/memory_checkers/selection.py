"""Determines which crashes a memory checker can explain, and selects the checker for a case."""

import re
from dataclasses import replace

from crashlab.domain.signature import MEMORY_CORRUPTION, Signature
from crashlab.domain.submission import Submission
from crashlab_worker.diagnostics.memory_checkers.checked_trial import CheckedTrial
from crashlab_worker.runtimes.limits import TrialLimits
from crashlab_worker.trials.executor import ProcessReuse, TrialExecutor
from crashlab_worker.trials.trial import Trial
lazy from crashlab_worker.diagnostics.memory_checkers.cuda import check_cuda_memory
lazy from crashlab_worker.diagnostics.memory_checkers.host import check_host_memory, repeat_host_check
lazy from crashlab_worker.diagnostics.memory_checkers.operands import identify_buffer

_INVALID_DEVICE_ACCESS = re.compile(
    r"illegal.?(?:memory|address)|misaligned|launch.?fail|execution.failed|invalid __\w+__", re.IGNORECASE
)
_MAX_SLOWDOWN = 20


def is_memory_fault(signature: Signature | None) -> bool:
    """Return whether an invalid access may have caused the crash. An abort with a message is a failed check."""
    if signature is None:
        return False
    if signature.kind == "device_fault":
        return bool(_INVALID_DEVICE_ACCESS.search(signature.message or ""))
    return signature.kind in MEMORY_CORRUPTION and not (
        signature.kind in ("abort", "fail_fast") and signature.message
    )


def check_memory(executor: TrialExecutor, submission: Submission, unchecked_trial: Trial) -> CheckedTrial:
    """Repeat `unchecked_trial` under the checker for its device. Raises CouldNotRunError if the checker cannot run.

    A result that crashed without an error also crashes without the checker.
    """
    slowed_seconds = min(_MAX_SLOWDOWN * unchecked_trial.execution.seconds, executor.max_trial_seconds)
    limits = replace(unchecked_trial.limits, timeout=max(unchecked_trial.limits.timeout, slowed_seconds))
    check = check_cuda_memory if submission.case.device == "cuda" else check_host_memory
    return identify_buffer(check(executor, submission, limits))


def repeat_memory_check(
    executor: TrialExecutor,
    variant: Submission,
    original: CheckedTrial,
    reuse: ProcessReuse = "warm",
    limits: TrialLimits | None = None,
) -> CheckedTrial:
    """Run `variant` with only the checker configuration that found the error in `original`.

    This is for searches: only `check_memory` confirms a pass, or a failure without an error. `limits` omit the
    checker's overhead, and default to those of `original` unless `variant` changes the case's. Raises
    CouldNotRunError.
    """
    if limits is None:
        has_same_limits = variant.case.limits == original.trial.submission.case.limits
        limits = original.base_limits if has_same_limits else executor.resolve_limits(variant)
    if variant.case.device == "cuda":
        return check_cuda_memory(executor, variant, limits)
    if original.configuration is None:
        return check_host_memory(executor, variant, limits)
    return repeat_host_check(executor, variant, limits, original.configuration, reuse)
