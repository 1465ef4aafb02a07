"""Reruns under a memory checker, since an invalid access may be harmless here, or crash the process much later."""

from collections.abc import Iterator
from dataclasses import replace

from crashlab.primitives.errors import CouldNotRunError
from crashlab_worker.diagnostics.memory_checkers.selection import check_memory, is_memory_fault
from crashlab_worker.reproduction.heap_corruption import may_be_heap_corruption
from crashlab_worker.reproduction.reruns.policy import RerunContext, RerunPolicy
from crashlab_worker.reproduction.state import Reproduction
from crashlab_worker.trials.executor import TrialExecutor


def run_memory_check(reproduction: Reproduction, executor: TrialExecutor) -> Reproduction:
    """Return `reproduction` with `memory_check` set, running the checker at most once. Raises `CouldNotRunError`."""
    if reproduction.memory_check:
        return reproduction
    executor.progress.report("Running again under a memory checker")
    memory_check = check_memory(executor, reproduction.submission, reproduction.deciding_trial)
    # This attempt supersedes an earlier one that failed.
    failures = tuple(failure for failure in reproduction.rerun_failures if failure.subject != POLICY.subject)
    reproduction = reproduction.with_rerun(memory_check.trial, "under a memory checker")
    return replace(reproduction, memory_check=memory_check, rerun_failures=failures)


def _needs_memory_check(reproduction: Reproduction, context: RerunContext) -> bool:
    trial = reproduction.deciding_trial
    if reproduction.memory_check:
        return False
    if trial.passed:
        # An invalid access in a script with stubs gives no verdict, since a stub may be its cause.
        if reproduction.resolved_case.provenance == "invented" and trial.submission.case.script:
            return False
        is_requested = context.always_check_memory or trial.submission.case.memory_check
        return is_requested or is_memory_fault(reproduction.reported)
    has_host_checker = (trial.launch_spec.os, trial.launch_spec.device) == ("linux", "cpu")
    if has_host_checker and may_be_heap_corruption(reproduction):
        return True
    return context.always_check_memory and is_memory_fault(trial.signature)


def _rerun_under_checker(reproduction: Reproduction, context: RerunContext) -> Iterator[Reproduction]:
    reproduction = run_memory_check(reproduction, context.executor)
    yield reproduction
    assert reproduction.memory_check
    trial = reproduction.memory_check.trial
    if not (trial.passed or trial.signature):
        raise CouldNotRunError(trial.reason or "the trial timed out")


# The verdict remains valid if the checker is unavailable, and the result then reports the missing check.
POLICY = RerunPolicy(
    subject="the memory checker", applies=_needs_memory_check, run=_rerun_under_checker, is_required=False
)
