"""Reruns with the worker's maximum limits, if a default limit stopped the trial before the reported crash."""

from collections.abc import Iterator
from dataclasses import replace

from crashlab import signatures
from crashlab.domain.signature import OUT_OF_HOST_MEMORY
from crashlab.primitives.units import format_size
from crashlab_worker.reproduction.reruns.loop import apply_rerun_policies
from crashlab_worker.reproduction.reruns.policy import RerunContext, RerunPolicy
from crashlab_worker.reproduction.state import Reproduction
from crashlab_worker.runtimes.limits import TrialLimits
from crashlab_worker.trials.executor import TrialExecutor
from crashlab_worker.trials.trial import Trial


def _find_raised_limits(reproduction: Reproduction, executor: TrialExecutor) -> TrialLimits | None:
    """Return the limits with the exceeded one at its maximum, or None if no default limit was exceeded."""
    trial, reported = reproduction.deciding_trial, reproduction.reported
    case_limits, limits, observed = trial.submission.case.limits, trial.limits, trial.signature
    if reported is None:
        return None
    if trial.timed_out and case_limits.timeout is None:
        return replace(limits, timeout=max(limits.timeout, executor.max_trial_seconds))
    if observed is None:
        return None
    # The CUDA context and library workspaces vary between GPUs, so the reporter's capacity may be too small here.
    is_unreported_device_oom = observed.kind == "device_oom" and reported.kind != "device_oom"
    if is_unreported_device_oom and limits.gpu_memory and reproduction.resolved_case.gpu_memory_reported:
        return replace(limits, gpu_memory=None)
    if observed.kind not in OUT_OF_HOST_MEMORY or reproduction.matches_report(trial):
        return None
    # More memory cannot produce a match for a report that shows only an OOM kill.
    if (
        reported.kind in OUT_OF_HOST_MEMORY
        and signatures.compare_signatures(reported, observed).match == "too_little"
    ):
        return None
    if observed.kind == "heap_oom":
        memory = case_limits.memory or executor.max_memory_bytes
        return None if case_limits.heap else replace(limits, memory=memory, default_heap=memory * 3 // 4)
    return None if case_limits.memory else replace(limits, memory=executor.max_memory_bytes)


def _rerun_with_raised_limits(reproduction: Reproduction, context: RerunContext) -> Iterator[Reproduction]:
    """Rerun with one limit raised at a time, and yield each updated reproduction.

    With a longer timeout the case may reach the default memory limit, and vice versa.
    """
    executor = context.executor
    while not reproduction.is_cancelled and (limits := _find_raised_limits(reproduction, executor)):
        trial = reproduction.deciding_trial
        if limits == trial.limits:
            yield reproduction.with_deciding_trial(trial.to_not_run(_describe_maximum_limit(trial)))
            return
        executor.progress.report("Running again with raised limits, as the trial exceeded a default limit")
        rerun = executor.run_trial(trial.submission, "cold", limits)
        reproduction = reproduction.with_rerun(rerun, "with raised limits").with_deciding_trial(rerun)
        yield reproduction
        reproduction = apply_rerun_policies(context.earlier_policies, reproduction, context)
        yield reproduction


def _describe_maximum_limit(trial: Trial) -> str:
    if trial.signature is None:
        return f"The case had not reached the reported crash after {trial.limits.timeout:g} s. Raise limits.timeout."
    return (
        f"The case ran out of memory ({trial.signature.title}) before it reached the reported crash, even with "
        f"{format_size(trial.limits.memory)}. Use a worker with more memory."
    )


POLICY = RerunPolicy(
    subject="a rerun with raised limits",
    applies=lambda reproduction, context: _find_raised_limits(reproduction, context.executor) is not None,
    run=_rerun_with_raised_limits,
)
