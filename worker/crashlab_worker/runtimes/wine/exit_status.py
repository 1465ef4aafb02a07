"""Determines a Windows program's exit status, and whether Wine caused its failure."""

import re
from dataclasses import replace

from crashlab.domain.evidence import ExitStatus
from crashlab.domain.signature import Signature
from crashlab_worker.runtimes.runner_events import RunnerReport
from crashlab_worker.sandbox.protocol import Execution

# Output patterns and their descriptions. Each invalidates a trial, even if the program caught the error.
_WINE_LIMITATIONS = (
    (r"to unimplemented function ([\w.@?$-]{1,200})", "Wine does not implement {}"),
    (r"\b(MMAP failed)", "Wine cannot map a workspace's file ({})"),
    (
        r"(\[WinError 120\]|\[WinError -2147467263\])",
        "Wine does not implement an API that the program called ({})",
    ),
    (r"virtual_setup_exception (stack overflow)", "Wine terminated a thread after a {}"),
    (r"wine: (failed to map the shared user data)", "Wine {}, which can happen without its preloader"),
    (r"(?m)^wine client error:\w+: (.{1,200})", "Wine's server failed ({})"),
)
# EXCEPTION_WINE_STUB and EXCEPTION_WINE_ASSERTION.
_WINE_INTERNAL_STATUSES = (0x80000100, 0x80000101)
_MISSING_LIBRARY = r"err:module:import_dll Library (\S{1,100}) .{0,400}not found"
_IMPORT_FRAME = r'site-packages\\(\w{1,100})[^"\n]{0,400}", line \d+,? in <module>'
_MAX_TAIL_CHARACTERS = 20_000


def apply_windows_status(execution: Execution, report: RunnerReport) -> Execution:
    """Return `execution` with the 32-bit status that its Windows parent reported. Wine's exit code has 8 bits."""
    if report.windows_status is None:
        return execution
    return replace(execution, status=ExitStatus(code=report.windows_status))


def find_wine_fault(execution: Execution, report: RunnerReport, signature: Signature | None) -> str | None:
    """Return a clause that describes Wine's fault, if the program might behave differently on Windows."""
    text = "\n".join([execution.output, *execution.crash_files.values()])
    for pattern, template in _WINE_LIMITATIONS:
        if match := re.search(pattern, text):
            return template.format(match[1])
    if execution.oom_killed:
        return None
    if execution.stop_reason:
        return None if report.has_started else "the program timed out during start-up under Wine"
    status = report.windows_status
    # If Wine terminates a process abnormally, its parent reads exit status 0.
    if status is None or (status == 0 and not report.is_exiting):
        return "the program ended under Wine with no exit status"
    if status in _WINE_INTERNAL_STATUSES:
        return f"Wine aborted with {execution.status}"
    return _find_load_failure(execution, report, signature) if signature else None


def _find_load_failure(execution: Execution, report: RunnerReport, signature: Signature) -> str | None:
    if missing_function := re.search(r"function '(\w+)' not found", signature.message or ""):
        return f"Wine does not implement {missing_function[1]}"
    if signature.kind == "load_error":
        missing_libraries = re.findall(_MISSING_LIBRARY, execution.output)
        cause = missing_libraries[-1] if missing_libraries else signature.title
        return f"a library did not load under Wine ({cause})"
    if match := re.search(_IMPORT_FRAME, _get_last_stack(execution.output)):
        return f"{match[1]} could not be imported under Wine ({signature.title})"
    if not report.has_started and not report.rejection:
        return f"the framework did not start under Wine ({signature.title})"
    return None


def _get_last_stack(output: str) -> str:
    return output[-_MAX_TAIL_CHARACTERS:].rpartition("(most recent call ")[2]
