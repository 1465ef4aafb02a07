"""Builds the results of runs that have no deciding trial."""

from dataclasses import replace

from crashlab.cases.resolution import ResolvedCase
from crashlab.domain.result import Environment, FinishedRun, Result, Verdict
from crashlab.primitives.errors import CouldNotRunError


def build_needs_info(resolved_case: ResolvedCase) -> FinishedRun:
    """Return the run of a report that contains no model, op or script."""
    reported = resolved_case.reported
    crash = f"Reported: {reported.title.rstrip('.')}." if reported else "It shows no crash."
    return FinishedRun(
        _build_result(resolved_case, "needs_info", f"The report contains no runnable case. {crash}")
    )


def build_could_not_run(resolved_case: ResolvedCase, error: CouldNotRunError) -> FinishedRun:
    """Return the run that `error` ended, with its log as the artifact `setup.log`."""
    result = _build_result(resolved_case, "could_not_run", f"Could not run. {error}")
    return FinishedRun(result, {"setup.log": error.log} if error.log else {})


def append_to_summary(finished_run: FinishedRun, sentence: str) -> FinishedRun:
    summary = f"{finished_run.result.summary} {sentence}".rstrip()
    return replace(finished_run, result=finished_run.result.model_copy(update={"summary": summary}))


def _build_result(resolved_case: ResolvedCase, verdict: Verdict, summary: str) -> Result:
    case, report = resolved_case.submission.case, resolved_case.report
    return Result(
        verdict=verdict,
        summary=summary,
        reported=resolved_case.reported,
        missing=report.missing if report and case.subject is None else [],
        inferred=list(resolved_case.inferred),
        environment=Environment(
            framework=case.framework or (report.framework if report else None),
            version=case.version or (report.version if report else None),
        ),
    )
