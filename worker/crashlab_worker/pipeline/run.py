"""Takes one submission to its result. The Celery task and `crashlab run` both call `run_case`."""

from collections.abc import Callable
from dataclasses import replace

from crashlab.cases.resolution import ResolvedCase, parse_submission_report, resolve_case
from crashlab.domain.completion_budget import DEFAULT_COMPLETION_BUDGET
from crashlab.domain.findings import TriagePlan
from crashlab.domain.result import EarlyVerdict, FinishedRun
from crashlab.domain.submission import Submission
from crashlab.primitives.errors import CouldNotRunError
from crashlab.primitives.progress import Progress
from crashlab_worker.host.host import Host
from crashlab_worker.pipeline.archives.extraction import extract_archives
from crashlab_worker.pipeline.completion_policy import (
    is_completable,
    lacks_prerequisite,
    may_crash_if_completed,
)
from crashlab_worker.pipeline.investigation import (
    build_failed_run,
    build_host_run,
    investigate_crash,
    reproduce_host_case,
)
from crashlab_worker.pipeline.unexecuted_runs import build_could_not_run, build_needs_info
from crashlab_worker.reproduction.host_case import adapt_to_host
from crashlab_worker.reproduction.sampling import run_first_trial
from crashlab_worker.trials.executor import TrialExecutor
from crashlab_worker.trials.trial import Trial
lazy from crashlab_worker.completion.engine import CompletionRequest
lazy from crashlab_worker.pipeline.report_completion import ReportCompletion


def run_case(
    submission: Submission,
    host: Host,
    progress: Progress,
    triage: TriagePlan | None = None,
    completion_budget: float = DEFAULT_COMPLETION_BUDGET,
    on_verdict: Callable[[EarlyVerdict], None] = lambda _: None,
) -> FinishedRun:
    """Reproduce `submission` and, given a `triage` plan, investigate its crash.

    An incomplete report is completed for up to `completion_budget` seconds. Raises `InvalidInputError`, or
    `RunCancelledError` before there is a verdict. A later cancellation sets `result.stopped`.
    `on_verdict` is called at most once, with a crash verdict that reruns or triage will only add detail to.
    """
    try:
        submission, unread_files = extract_archives(submission, host, progress)
    except CouldNotRunError as error:
        return build_could_not_run(ResolvedCase(submission, parse_submission_report(submission)), error)
    finished_run = _resolve_and_run(submission, host, progress, triage, completion_budget, on_verdict)
    missing = [*finished_run.result.missing, *unread_files]
    return replace(finished_run, result=finished_run.result.model_copy(update={"missing": missing}))


def _resolve_and_run(
    submission: Submission,
    host: Host,
    progress: Progress,
    plan: TriagePlan | None,
    completion_budget: float,
    on_verdict: Callable[[EarlyVerdict], None],
) -> FinishedRun:
    report = parse_submission_report(submission)
    resolved_case = ResolvedCase(submission, report)
    try:
        resolved_case = resolve_case(submission, report)
        if report and report.unsupported_hardware and not submission.case.subject:
            raise CouldNotRunError(
                f"The report is from {report.unsupported_hardware}, which crashlab does not support."
            )
    except CouldNotRunError as error:
        return build_could_not_run(resolved_case, error)
    if not is_completable(submission, resolved_case, plan is not None):
        completion_budget = 0
    if resolved_case.submission.case.subject is None and not completion_budget:
        return build_needs_info(resolved_case)
    with TrialExecutor(host, progress, resolved_case.reported, resolved_case.gpu_requirement) as executor:
        executor.on_verdict = on_verdict
        try:
            return _run_resolved_case(submission, resolved_case, executor, plan, completion_budget)
        except CouldNotRunError as error:
            return build_failed_run(resolved_case, error, executor)


def _run_resolved_case(
    submission: Submission,
    resolved_case: ResolvedCase,
    executor: TrialExecutor,
    plan: TriagePlan | None,
    completion_budget: float,
) -> FinishedRun:
    def create_completion() -> ReportCompletion:
        return ReportCompletion(
            CompletionRequest(submission, resolved_case, completion_budget), executor, plan
        )

    case = resolved_case.submission.case
    lacks_version = resolved_case.is_version_inferred or resolved_case.unversioned_packages
    if completion_budget and (case.subject is None or lacks_version):
        return create_completion().run_before_verdict()
    if case.device not in executor.devices:
        executor.progress.report("This worker has no GPU, so the case runs on the CPU")
    host_case = adapt_to_host(resolved_case, executor.host)
    first_trial: Trial | None = None
    if completion_budget:
        try:
            first_trial = run_first_trial(host_case.resolved_case, executor)
        except CouldNotRunError as error:
            return create_completion().run_before_verdict(host_case, error)
        if lacks_prerequisite(resolved_case, first_trial):
            return create_completion().run_before_verdict(host_case, first_trial)
    reproduction = reproduce_host_case(host_case, executor, first_trial)
    if completion_budget and may_crash_if_completed(submission, reproduction):
        return create_completion().run_after_verdict(host_case, reproduction)
    return build_host_run(host_case, investigate_crash(host_case, reproduction, executor, plan))
