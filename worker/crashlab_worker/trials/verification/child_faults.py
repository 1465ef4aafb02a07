"""Extracts the status and the output of a script's child process that crashed."""

import re

from crashlab.domain.evidence import ExitStatus
from crashlab_worker.runtimes.python.runner.signals import WINDOWS_FAULT_STATUSES
from crashlab_worker.trials.trial import ExecutedCase

_FATAL_ERROR = re.compile(r"Fatal Python error: |Windows fatal exception: ")
_NEXT_FAILURE = re.compile(r"^.*(?:Traceback \(most recent call last\)|Fatal Python error: )", re.MULTILINE)


def find_child_fault(executed_case: ExecutedCase) -> ExitStatus | None:
    """Return the status of the first child that crashed, unless the parent itself faulted or was OOM-killed."""
    execution = executed_case.execution
    has_parent_faulted = execution.status.signal or str(execution.status) in WINDOWS_FAULT_STATUSES
    if execution.oom_killed or (has_parent_faulted and not execution.stop_reason):
        return None
    return executed_case.runner_report.child_fault


def extract_child_output(executed_case: ExecutedCase) -> str:
    """Return the output up to the parent's own traceback, which would otherwise be classified as the failure."""
    captured_outputs = [
        error.text for error in executed_case.runner_report.errors if error.context == "output"
    ]
    output = "\n".join([executed_case.execution.output, *captured_outputs])
    fatal_match = _FATAL_ERROR.search(output)
    next_match = _NEXT_FAILURE.search(output, fatal_match.end()) if fatal_match else None
    return output[: next_match.start()] if next_match else output
