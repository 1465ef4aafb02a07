"""Runs one trial under the guard-page allocator, and reads its report."""

from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from crashlab.domain.submission import Submission
from crashlab.primitives.units import GiB
from crashlab_worker.diagnostics.memory_checkers.framework_rules import merge_framework_rules
from crashlab_worker.diagnostics.memory_checkers.guard_configurations import GuardConfiguration
from crashlab_worker.diagnostics.memory_checkers.guard_library import install_guard_library
from crashlab_worker.diagnostics.memory_checkers.guard_report import (
    GuardReport,
    GuardViolation,
    read_guard_report,
)
from crashlab_worker.frameworks.registry import get_adapter
from crashlab_worker.runtimes.launch_spec import LaunchSpec
from crashlab_worker.runtimes.limits import TrialLimits
from crashlab_worker.trials.executor import ProcessReuse, TrialExecutor
from crashlab_worker.trials.trial import Trial

_MEMORY_OVERHEAD_BYTES = GiB
_TIMEOUT_FACTOR = 3
_MALLOC_ALIGNMENT = 16


@dataclass(frozen=True)
class GuardedTrial:
    trial: Trial
    report: GuardReport | None
    configuration: GuardConfiguration

    @property
    def has_unexplained_failure(self) -> bool:
        return not (self.report or self.trial.passed)


def run_guarded_trial(
    executor: TrialExecutor,
    submission: Submission,
    limits: TrialLimits,
    configuration: GuardConfiguration,
    reuse: ProcessReuse,
) -> GuardedTrial:
    """Run `submission` once, with more memory and time than `limits`. Raises as `TrialExecutor.run_trial` does."""
    library = install_guard_library(executor.installer)
    extended_limits = replace(
        limits,
        memory=max(limits.memory, min(limits.memory + _MEMORY_OVERHEAD_BYTES, executor.max_memory_bytes)),
        timeout=limits.timeout * _TIMEOUT_FACTOR,
        default_heap=limits.java_heap,
    )
    trial = executor.run_trial(
        submission,
        # The allocator's quotas and its check at exit need a process that has run no other job.
        "cold" if reuse == "cold" else "warm",
        extended_limits,
        transform_spec=partial(_preload_library, library, submission, configuration),
    )
    report = read_guard_report(trial.execution.events)
    if report and not _is_reliable(report.error, trial, configuration):
        report = None
    if trial.passed and not trial.runner_report.is_guard_started:
        trial, report = trial.to_not_run("The memory checker did not start in the framework's process."), None
    elif trial.passed and trial.runner_report.is_guard_exhausted:
        trial = trial.with_difference(
            "the memory checker ran out of mappings, and left some buffers unguarded"
        )
    return GuardedTrial(trial, report, configuration)


def disable_memory_pools(submission: Submission, launch_spec: LaunchSpec) -> LaunchSpec:
    """Return `launch_spec` without memory pools, inside which an overrun reaches no guard page."""
    return get_adapter(submission.case).disable_memory_pools(submission, _disable_mkl_pool(launch_spec))


def _disable_mkl_pool(launch_spec: LaunchSpec) -> LaunchSpec:
    # Any framework may link MKL, and no case calls its pool's API.
    return launch_spec.with_variables(MKL_DISABLE_FAST_MM="1")


def _preload_library(
    library: Path, submission: Submission, configuration: GuardConfiguration, launch_spec: LaunchSpec
) -> LaunchSpec:
    if configuration.keeps_pools:
        launch_spec = _disable_mkl_pool(launch_spec)
    else:
        launch_spec = disable_memory_pools(submission, launch_spec)
    if launch_spec.forks:
        # The runner's command stays the same, so one import serves every configuration.
        launch_spec = launch_spec.with_job_options(variables=configuration.variables)
    else:
        launch_spec = launch_spec.with_variables(**configuration.variables)
    preloads = f"{library} {launch_spec.runner.env.get('LD_PRELOAD', '')}".strip()
    exact_modules = ":".join(merge_framework_rules().exact_read_modules)
    return replace(launch_spec, mounts=(*launch_spec.mounts, library.parent)).with_variables(
        LD_PRELOAD=preloads, CRASHLAB_GUARD_EXACT_MODULES=exact_modules
    )


def _is_reliable(violation: GuardViolation, trial: Trial, configuration: GuardConfiguration) -> bool:
    """Return whether `violation` can be attributed to the case rather than to the checker."""
    if configuration.relax_alignment:
        # Code that relies on malloc's alignment may compute any address, so only a read of the removed padding counts.
        padded_size = violation.size + -violation.size % _MALLOC_ALIGNMENT
        is_overread = (violation.type, violation.access) == ("heap_buffer_overflow", "read")
        return is_overread and violation.offset < padded_size
    if violation.size:
        return True
    # A library may detect CPU features in a child that is expected to fault. A system call that fails on a watched
    # page, or because mappings are exhausted, may result in a null pointer.
    is_fatal = bool(trial.execution.status.signal)
    return is_fatal and not configuration.can_break_valid_code and not trial.runner_report.is_guard_exhausted
