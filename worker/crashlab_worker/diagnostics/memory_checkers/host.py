"""Checks a CPU case with the guard-page allocator. docs/memory-errors.md lists the errors that it detects."""

import platform
from collections.abc import Callable
from dataclasses import replace
from functools import partial

from crashlab import signatures
from crashlab.domain.signature import OUT_OF_HOST_MEMORY
from crashlab.domain.submission import Submission
from crashlab.primitives.errors import CouldNotRunError
from crashlab_worker.diagnostics.memory_checkers.checked_trial import CheckedTrial
from crashlab_worker.diagnostics.memory_checkers.guard_configurations import (
    ALIGNED_TO_END,
    ALIGNED_TO_START,
    WITH_POOLS,
    WITHOUT_PADDING,
    GuardConfiguration,
)
from crashlab_worker.diagnostics.memory_checkers.guarded_trial import GuardedTrial, run_guarded_trial
from crashlab_worker.diagnostics.memory_checkers.host_findings import build_crash
from crashlab_worker.frameworks.registry import get_adapter
from crashlab_worker.runtimes.limits import TrialLimits
from crashlab_worker.trials.executor import ProcessReuse, TrialExecutor
from crashlab_worker.trials.trial import Trial

_GuardedTrialRunner = Callable[[GuardConfiguration, ProcessReuse], GuardedTrial]

_MIN_TIMEOUT_SECONDS = 10


def check_host_memory(executor: TrialExecutor, submission: Submission, limits: TrialLimits) -> CheckedTrial:
    """Run `submission` under each allocator configuration until one reports an error. `limits` omit the overhead.

    Without a memory error, the trial is `crashed` only if the same crash occurs without the checker. Raises
    CouldNotRunError if the checker does not support the case or this machine.
    """
    _require_supported_platform(submission)
    run_trial = partial(run_guarded_trial, executor, submission, limits)
    # Only a new process shuts down as the user's does. The other configurations share one import.
    result = run_trial(ALIGNED_TO_END, "cold")
    short_limits = replace(
        limits, timeout=min(limits.timeout, _MIN_TIMEOUT_SECONDS + result.trial.execution.seconds)
    )
    has_pools = get_adapter(submission.case).has_pool_dependent_errors
    for configuration in (WITH_POOLS, ALIGNED_TO_START) if has_pools else (ALIGNED_TO_START,):
        if result.trial.passed and not result.report:
            result = run_trial(configuration, "warm")
            if result.has_unexplained_failure and (
                result.trial.is_warm or configuration.can_break_valid_code
            ):
                result = run_trial(configuration.to_transparent(), "cold")
        elif configuration.watch_padding and _may_hide_overread(result):
            result = _prefer_heap_error(run_trial(configuration, "warm"), result)
    if _may_hide_overread(result):
        # Valid code may crash or hang in this configuration, so only a report counts.
        unpadded_result = run_guarded_trial(executor, submission, short_limits, WITHOUT_PADDING, "warm")
        result = _prefer_heap_error(unpadded_result, result)
    if result.has_unexplained_failure:
        return CheckedTrial(_confirm_failure(executor, submission, limits, result.trial), None, limits)
    return _build_checked_trial(run_trial, result, limits)


def repeat_host_check(
    executor: TrialExecutor,
    submission: Submission,
    limits: TrialLimits,
    configuration: GuardConfiguration,
    reuse: ProcessReuse,
) -> CheckedTrial:
    """Run `submission` under `configuration` only. A failure without an error is not repeated without the checker."""
    _require_supported_platform(submission)
    run_trial = partial(run_guarded_trial, executor, submission, limits)
    result = run_trial(configuration, reuse)
    if result.has_unexplained_failure and configuration.can_break_valid_code:
        result = run_trial(configuration.to_transparent(), reuse)
    if result.has_unexplained_failure:
        return CheckedTrial(_discard_out_of_memory(result.trial), None, limits)
    return _build_checked_trial(run_trial, result, limits)


def _require_supported_platform(submission: Submission) -> None:
    if submission.case.os == "windows":
        raise CouldNotRunError(
            "os: the memory checker cannot replace a Windows build's allocator under Wine."
        )
    if platform.machine() != "x86_64":
        raise CouldNotRunError(
            f"The memory checker needs an x86-64 machine, and this is {platform.machine()}."
        )


def _may_hide_overread(result: GuardedTrial) -> bool:
    """Return whether an undetected read of a buffer's padding may have preceded, or caused, the end of `result`."""
    if result.report:
        return result.report.error.type == "wild_access" and not result.report.error.size
    signature = result.trial.signature
    return result.trial.passed or (signature is not None and signature.kind not in OUT_OF_HOST_MEMORY)


def _prefer_heap_error(candidate: GuardedTrial, previous_result: GuardedTrial) -> GuardedTrial:
    return candidate if candidate.report and candidate.report.error.size else previous_result


def _build_checked_trial(
    run_trial: _GuardedTrialRunner, result: GuardedTrial, limits: TrialLimits
) -> CheckedTrial:
    """Convert a `result` that passed or has a report."""
    if result.report is None:
        return CheckedTrial(result.trial, None, limits)
    trial, report = result.trial, result.report
    if report.error.detected_by == "padding":
        # Rerun the case, single-stepping the writes to the page whose padding was modified.
        watch_configuration = replace(
            result.configuration,
            watched_size=report.error.size,
            watched_offset=report.error.offset,
            watch_padding=False,
        )
        rerun = run_trial(watch_configuration, "warm" if trial.is_warm else "cold")
        if rerun.report and rerun.report.error.detected_by == "access":
            trial, report = rerun.trial, rerun.report
    return CheckedTrial(*build_crash(trial, report), limits, result.configuration)


def _discard_out_of_memory(trial: Trial) -> Trial:
    if trial.signature and trial.signature.kind in OUT_OF_HOST_MEMORY:
        return trial.to_not_run("The case ran out of memory under the memory checker. Raise limits.memory.")
    return trial


def _confirm_failure(
    executor: TrialExecutor, submission: Submission, limits: TrialLimits, trial: Trial
) -> Trial:
    """Rerun without the checker, which may have caused a crash that has no guard report.

    Return the rerun if it crashes as `trial` did, and otherwise `trial` with the outcome `NotRun`.
    """
    trial = _discard_out_of_memory(trial)
    if trial.signature is None:
        return trial
    unchecked_trial = executor.run_trial(submission, "cold", limits)
    if unchecked_trial.signature and signatures.is_same_crash(trial.signature, unchecked_trial.signature):
        return unchecked_trial
    return trial.to_not_run(f"The failure occurred only under the memory checker: {trial.signature.title}.")
