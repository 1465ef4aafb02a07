"""Concludes the verdict and the summary of a case that passed (rules 6 to 9 of docs/verdicts.md)."""

import math
from collections.abc import Sequence

from crashlab.primitives.formatting import format_count
from crashlab_worker.reproduction.crash_rates import calculate_excluded_rate
from crashlab_worker.reproduction.hardware import describe_hardware_gap
from crashlab_worker.reproduction.matching import depends_on_invented_values
from crashlab_worker.reproduction.results.conclusion import Conclusion
from crashlab_worker.reproduction.results.environment import format_release
from crashlab_worker.reproduction.results.questions import (
    FAILING_CALL_QUESTION,
    HARDWARE_QUESTION,
    VALUES_QUESTION,
    list_package_questions,
    list_version_questions,
)
from crashlab_worker.reproduction.state import Reproduction
lazy from crashlab.intake.snippets.stack_packages import find_absent_package

_MAX_DIFFERENCE_CHARACTERS = 100
# Keeps a rate such as 0.9900000001 from being rounded up to the next percent.
_ROUNDING_TOLERANCE = 1e-9


def conclude_pass(reproduction: Reproduction, differences: Sequence[str]) -> Conclusion:
    """Return the conclusion for a deciding trial that passed.

    The first sentence lists the `differences` from the report, so that a real bug is not closed because of a pass.
    """
    resolved_case, trial, reported = (
        reproduction.resolved_case,
        reproduction.deciding_trial,
        reproduction.reported,
    )
    report = resolved_case.report
    passes = _describe_passes(reproduction, differences)
    if report and report.unsupported_hardware:
        return Conclusion("could_not_run", f"Could not run on {report.unsupported_hardware}. {passes}")
    if reported and reported.kind == "host_oom" and not trial.host.can_fail_allocations:
        reason = f"Allocations never fail in {trial.host.sandbox_backend}, and the report shows one that did."
        return Conclusion("could_not_run", f"Could not run. {reason} {passes}")
    if hardware_gap := describe_hardware_gap(resolved_case, trial):
        return Conclusion(
            "needs_info", f"Inconclusive: {passes} {hardware_gap}", missing=(HARDWARE_QUESTION,)
        )
    if report and resolved_case.is_version_inferred:
        summary = f"Inconclusive: {passes} The reporter's version may still crash."
        return Conclusion("needs_info", summary, missing=list_version_questions(resolved_case))
    if package_questions := list_package_questions(resolved_case):
        summary = f"Inconclusive: {passes} The reporter's package versions, which the report omits, may still crash."
        return Conclusion("needs_info", summary, missing=package_questions)
    if absent_package := _find_absent_package(reproduction):
        summary = (
            f"Inconclusive: {passes} The report's stack is in {absent_package}, which its code does not use."
        )
        return Conclusion("needs_info", summary, missing=(FAILING_CALL_QUESTION,))
    if depends_on_invented_values(resolved_case):
        summary = (
            f"Inconclusive: {passes} The reporter's input values, which the report omits, may still crash."
        )
        return Conclusion("needs_info", summary, missing=(VALUES_QUESTION,))
    excluded_rate = calculate_excluded_rate(reproduction.sample_pass_count or 1)
    percent = math.ceil(100 * excluded_rate - _ROUNDING_TOLERANCE)
    summary = f"No crash: {passes} That rules out a crash in {percent}% of runs or more."
    if reproduction.memory_check and reproduction.memory_check.trial.passed:
        summary += " A memory checker found no invalid access."
    return Conclusion("not_reproduced", summary)


def _find_absent_package(reproduction: Reproduction) -> str | None:
    """Return a package on the reported stack that the reporter's code cannot have called."""
    trial, reported = reproduction.deciding_trial, reproduction.reported
    code = trial.submission.script_text
    if not (reported and code) or reproduction.resolved_case.provenance != "reporter":
        return None
    return find_absent_package(reported.frames, code, trial.launch_spec.packages)


def _describe_passes(reproduction: Reproduction, differences: Sequence[str]) -> str:
    """Return a sentence such as `3 trials passed on PyTorch 2.5.1, but it ran on Linux, not macOS.`"""
    trial_count = format_count(len(reproduction.list_passes()), "trial")
    sentence = f"{trial_count} passed on {format_release(reproduction.deciding_trial)}"
    if differences:
        sentence += f", but {'; '.join(map(_shorten_difference, differences)).rstrip('.')}"
    return f"{sentence}."


def _shorten_difference(difference: str) -> str:
    """Drop the error message that a long `difference` quotes. `Result.differences` keeps it."""
    if len(difference) <= _MAX_DIFFERENCE_CHARACTERS:
        return difference
    head = difference.partition(": ")[0]
    is_inside_parentheses = head.count("(") > head.count(")")
    return head.partition(" (")[0] if is_inside_parentheses else head
