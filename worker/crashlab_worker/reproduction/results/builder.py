"""Builds the result of a reproduction. Nothing here runs a trial or reads the host."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from crashlab import signatures
from crashlab.domain.findings import Findings, Outcome
from crashlab.domain.result import FinishedRun, Result, TrialSummary
from crashlab.domain.signature import Signature
from crashlab.rendering.findings import describe_memory_error
from crashlab_worker.reproduction.matching import depends_on_invented_values
from crashlab_worker.reproduction.results.conclusion import Conclusion
from crashlab_worker.reproduction.results.crashes import conclude_crash, conclude_memory_error
from crashlab_worker.reproduction.results.differences import list_differences
from crashlab_worker.reproduction.results.environment import build_environment, format_release
from crashlab_worker.reproduction.results.passes import conclude_pass
from crashlab_worker.reproduction.state import Reproduction, TrialRecord
from crashlab_worker.trials.outcomes import Crashed, NotRun, Passed, TimedOut
from crashlab_worker.trials.trial import Trial
lazy from crashlab_worker.reproduction.results.rejections import add_rejection


@dataclass(frozen=True, kw_only=True)
class ReproducedRun(FinishedRun):
    """A finished run with the trials that its verdict rests on."""

    reproduction: Reproduction


def build_result(reproduction: Reproduction, changes: Sequence[str] = ()) -> Result:
    """Return the result. `changes` are clauses that describe how the case was edited before it ran."""
    return build_finished_run(reproduction, changes).result


def build_finished_run(reproduction: Reproduction, changes: Sequence[str] = ()) -> FinishedRun:
    """Return the result of `build_result`, with every trial's logs and the evidence of the crash."""
    reproduction = _promote_control_crash(reproduction)
    differences = list_differences(reproduction, changes)
    conclusion = _add_rerun_details(_conclude_outcome(reproduction, differences), reproduction)
    result = Result(
        verdict=conclusion.verdict,
        match=conclusion.match,
        summary=conclusion.summary,
        signature=conclusion.signature,
        symptom=conclusion.symptom,
        reported=reproduction.enriched_reported or reproduction.reported,
        stack=list(conclusion.stack),
        missing=list(conclusion.missing),
        differences=[*differences, *conclusion.differences],
        inferred=list(reproduction.resolved_case.inferred),
        environment=build_environment(reproduction.deciding_trial),
        trials=[_summarize_trial(record, reproduction.reported) for record in reproduction.trials],
        findings=_build_memory_findings(reproduction),
        stopped=reproduction.is_cancelled,
    )
    if not reproduction.crash_trial.passed:
        result = add_rejection(result, reproduction)
    return ReproducedRun(result, _collect_logs(reproduction), conclusion.evidence, reproduction=reproduction)


def _promote_control_crash(reproduction: Reproduction) -> Reproduction:
    """Replace a pass with a rare crash in the memory checker's control trial, which runs without the checker."""
    check = reproduction.memory_check
    if check and not check.error and check.trial.signature and reproduction.deciding_trial.passed:
        return reproduction.with_deciding_trial(check.trial)
    return reproduction


def _conclude_outcome(reproduction: Reproduction, differences: Sequence[str]) -> Conclusion:
    trial, check = reproduction.deciding_trial, reproduction.memory_check
    match trial.outcome:
        case Crashed():
            return conclude_crash(reproduction)
        case Passed():
            if check and check.error and not depends_on_invented_values(reproduction.resolved_case):
                return conclude_memory_error(reproduction, check.trial)
            return conclude_pass(reproduction, differences)
        case TimedOut():
            return _conclude_timeout(trial)
        case NotRun(reason):
            return Conclusion("could_not_run", f"Could not run on {format_release(trial)}. {reason}")


def _conclude_timeout(trial: Trial) -> Conclusion:
    stack = tuple(signatures.parse_hang_stack(trial.execution.output))
    location = stack[0] if stack else trial.runner_report.location
    summary = f"Timed out after {trial.limits.timeout:g} s on {format_release(trial)}"
    return Conclusion("timed_out", f"{summary}, in {location}." if location else f"{summary}.", stack=stack)


def _add_rerun_details(conclusion: Conclusion, reproduction: Reproduction) -> Conclusion:
    """Append the memory checker's finding, and each failed rerun that might have changed the verdict."""
    sentences = [conclusion.summary]
    if conclusion.signature and reproduction.memory_check:
        sentences += filter(None, [describe_memory_error(reproduction.memory_check.error)])
    sentences += [
        _format_as_sentence(failure.describe())
        for failure in reproduction.rerun_failures
        if failure.is_required and conclusion.verdict not in ("reproduced", "could_not_run")
    ]
    return replace(conclusion, summary=" ".join(sentences))


def _format_as_sentence(clause: str) -> str:
    return f"{clause[0].upper()}{clause[1:]}."


def _build_memory_findings(reproduction: Reproduction) -> Findings:
    check = reproduction.memory_check
    if check and (check.error or check.trial.passed):
        return Findings(memory_error=check.error, memory_checked=True)
    return Findings()


def _summarize_trial(record: TrialRecord, reported: Signature | None) -> TrialSummary:
    trial, execution = record.trial, record.trial.execution
    outcome: Outcome = trial.outcome_name
    if (
        reported
        and trial.signature
        and signatures.compare_signatures(reported, trial.signature).match == "different"
    ):
        outcome = "different_crash"
    return TrialSummary(
        outcome=outcome,
        seconds=round(execution.seconds, 3),
        peak_memory=execution.peak_memory,
        status=None if execution.stop_reason else str(execution.status),
        purpose=record.purpose,
        memory_limit=trial.limits.memory,
        memory=list(execution.memory_samples),
    )


def _collect_logs(reproduction: Reproduction) -> dict[str, str]:
    """Return each trial's output and crash files by artifact name."""
    logs = {}
    for number, record in enumerate(reproduction.trials, 1):
        execution = record.trial.execution
        logs[f"trial-{number}.log"] = execution.output
        logs |= {f"trial-{number}-{name}": text for name, text in execution.crash_files.items()}
    return logs
