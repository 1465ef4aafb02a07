"""Reports a verdict as soon as the reruns and triage steps that follow can no longer change it."""

from dataclasses import replace

from crashlab.domain.result import CRASH_VERDICTS, EarlyVerdict, Result
from crashlab_worker.diagnostics.memory_checkers.selection import is_memory_fault
from crashlab_worker.reproduction.results.builder import build_result
from crashlab_worker.reproduction.state import Reproduction
from crashlab_worker.trials.executor import TrialExecutor


def report_early_verdict(
    reproduction: Reproduction, executor: TrialExecutor, has_diagnostics: bool
) -> Reproduction:
    """Report the verdict, once, if it is final. `has_diagnostics` is whether the diagnostic reruns have run."""
    # A pass may still become a rare crash, a memory error, or the crash of a completed case.
    if (
        reproduction.is_verdict_reported
        or reproduction.is_cancelled
        or not reproduction.deciding_trial.signature
    ):
        return reproduction
    result = build_result(reproduction)
    if not _is_final(result, reproduction, has_diagnostics):
        return reproduction
    executor.progress.report(f"Verdict: {result.verdict.replace('_', ' ')}. {result.summary}")
    executor.on_verdict(EarlyVerdict(verdict=result.verdict, match=result.match, summary=result.summary))
    return replace(reproduction, is_verdict_reported=True)


def _is_final(result: Result, reproduction: Reproduction, has_diagnostics: bool) -> bool:
    reported = reproduction.reported
    if result.verdict not in CRASH_VERDICTS:
        return False
    if reported is None:
        return True
    if not has_diagnostics:
        # Native frames can contradict a status match, and the function at the report's offset any match.
        return result.match in ("exact", "equivalent") and not reported.module
    # The `sanitize` step can still produce a match.
    return bool(result.match or reproduction.memory_check) or not is_memory_fault(
        reproduction.deciding_trial.signature
    )
