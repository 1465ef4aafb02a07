"""Reproduces and triages a runnable case."""

from dataclasses import replace

from crashlab.cases.resolution import ResolvedCase
from crashlab.domain.findings import TriagePlan
from crashlab.domain.result import FinishedRun
from crashlab.primitives.errors import CouldNotRunError
from crashlab_worker.pipeline.cpu_fallback import wrap_cpu_run
from crashlab_worker.pipeline.unexecuted_runs import build_could_not_run
from crashlab_worker.reproduction.early_verdict import report_early_verdict
from crashlab_worker.reproduction.host_case import HostCase
from crashlab_worker.reproduction.reproduce import add_diagnostics, reproduce_case
from crashlab_worker.reproduction.results.builder import build_finished_run
from crashlab_worker.reproduction.source_links import find_source_link
from crashlab_worker.reproduction.state import Reproduction
from crashlab_worker.trials.executor import TrialExecutor
from crashlab_worker.trials.trial import Trial
lazy from crashlab_worker.triage.pipeline import attach_triage, run_triage


def reproduce_host_case(
    host_case: HostCase, executor: TrialExecutor, first_trial: Trial | None = None
) -> Reproduction:
    """Call `reproduce_case`. A CPU fallback always gets the memory checker, and its verdict is not the run's."""
    is_cpu_fallback = host_case.is_cpu_fallback
    return reproduce_case(
        host_case.resolved_case, executor, is_cpu_fallback, first_trial, reports_verdict=not is_cpu_fallback
    )


def investigate_crash(
    host_case: HostCase, reproduction: Reproduction, executor: TrialExecutor, plan: TriagePlan | None
) -> FinishedRun:
    """Return the finished run of `reproduction`, after triage if there is a `plan`."""
    if plan is None or reproduction.is_cancelled:
        return _build_linked_run(host_case, reproduction, executor)
    if not host_case.is_cpu_fallback:
        reproduction = report_early_verdict(reproduction, executor, has_diagnostics=True)
    triage_outcome = run_triage(reproduction, executor, plan)
    triaged_reproduction = triage_outcome.reproduction
    if triaged_reproduction.deciding_trial is not reproduction.deciding_trial:
        triaged_reproduction = add_diagnostics(triaged_reproduction, executor, host_case.is_cpu_fallback)
    return attach_triage(_build_linked_run(host_case, triaged_reproduction, executor), triage_outcome)


def _build_linked_run(
    host_case: HostCase, reproduction: Reproduction, executor: TrialExecutor
) -> FinishedRun:
    """Return the finished run of `reproduction`, with the source link of its crash."""
    finished_run = build_finished_run(reproduction, host_case.changes)
    source = find_source_link(reproduction, executor) if finished_run.result.signature else None
    return replace(finished_run, result=finished_run.result.model_copy(update={"source": source}))


def build_host_run(host_case: HostCase, finished_run: FinishedRun) -> FinishedRun:
    """Return `finished_run`, as the `cpu_result` of another run if `host_case` is a CPU fallback."""
    return wrap_cpu_run(host_case.resolved_case, finished_run) if host_case.is_cpu_fallback else finished_run


def build_failed_run(
    resolved_case: ResolvedCase, error: CouldNotRunError, executor: TrialExecutor
) -> FinishedRun:
    """Return the run that `error` ended. For a device that the host lacks, the error is the CPU fallback's."""
    finished_run = build_could_not_run(resolved_case, error)
    has_device = resolved_case.submission.case.device in executor.devices
    return finished_run if has_device else wrap_cpu_run(resolved_case, finished_run)
