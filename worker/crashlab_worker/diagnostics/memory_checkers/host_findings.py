"""Converts the guard allocator's report to a finding, and to evidence for a signature."""

import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import PurePosixPath

from crashlab import signatures
from crashlab.domain.evidence import ExitStatus
from crashlab.domain.findings import MemoryAccessError
from crashlab_worker.diagnostics.memory_checkers.framework_rules import merge_framework_rules
from crashlab_worker.diagnostics.memory_checkers.function_names import (
    find_faulting_function,
    list_allocation_frames,
    list_frame_names,
    list_kernel_frames,
)
from crashlab_worker.diagnostics.memory_checkers.guard_report import GuardFrame, GuardReport
from crashlab_worker.trials.outcomes import Crashed
from crashlab_worker.trials.trial import Trial

TOOL_NAME = "guard-page allocator"
_MAX_OP_LENGTH = 100


def build_crash(trial: Trial, report: GuardReport) -> tuple[Trial, MemoryAccessError]:
    """Return `trial` as a crash at the access in `report`, regardless of how the process ended, and the finding."""
    case = trial.submission.case
    is_located = report.error.detected_by == "access"
    stack = report.access_stack if is_located else ()
    # A thread pool worker has no frame of the op, but the thread that waits for it does.
    callers = (stack, *report.other_stacks) if is_located else ()
    op_stack = next(filter(_find_op, callers), stack)
    error = MemoryAccessError(
        type=report.error.type,
        access=report.error.access or None,
        function=find_faulting_function(stack),
        frames=list_frame_names(stack),
        op=_find_op(op_stack),
        script_line=_find_script_line(trial.execution.output, case.script) if is_located else None,
        allocation_size=report.error.size or None,
        offset=report.error.offset if report.error.size else None,
        allocated_at=list_allocation_frames(report.allocation_stack),
        freed_at=list_allocation_frames(report.free_stack),
        tool=TOOL_NAME,
    )
    frames = list(dict.fromkeys([*list_kernel_frames(stack), *list_kernel_frames(op_stack)]))
    backtrace = _format_backtrace(error, frames, trial.execution.output)
    crashed_trial = _mark_crashed(trial, f"{trial.execution.output}\n{backtrace}")
    assert crashed_trial.signature
    has_function = not frames or crashed_trial.signature.frames[:1] == [frames[0][0]]
    if crashed_trial.signature.kind != "access_violation" or not has_function:
        # The script's output, such as another backtrace, determined the signature, so classify without it.
        crashed_trial = _mark_crashed(trial, backtrace)
    assert crashed_trial.signature
    return crashed_trial, error.model_copy(update={"op": error.op or crashed_trial.signature.op})


def _mark_crashed(trial: Trial, output: str) -> Trial:
    execution = replace(
        trial.execution,
        status=ExitStatus(signal="SIGSEGV"),
        output=output,
        oom_killed=False,
        stop_reason=None,
        crash_files={},
    )
    trial = replace(trial, execution=execution)
    signature = signatures.classify_crash(trial.process_evidence)
    assert signature
    return trial.with_outcome(Crashed(signature, trial.process_evidence))


def _format_backtrace(error: MemoryAccessError, frames: Sequence[tuple[str, str]], output: str) -> str:
    """Format native frames as gdb does and Java frames as HotSpot does. crashlab.signatures parses both."""
    heading = f"crashlab's {TOOL_NAME} found a {error.type} ({error.access or 'access'})"
    if error.allocation_size:
        heading += f" at offset {error.offset} of a buffer of {error.allocation_size} bytes"
    lines = [heading, *(f"#{index} {name} () from /{module}" for index, (name, module) in enumerate(frames))]
    if "Full thread dump" in output:
        # The name of a hidden class is its address.
        methods = (method for method in signatures.parse_hang_stack(output) if not method.startswith("0x"))
        lines += ["Java frames:", *(f"j  {method}()" for method in methods)]
    return "\n".join(lines) + "\n"


def _find_op(stack: Sequence[GuardFrame]) -> str | None:
    for pattern, name_format in merge_framework_rules().op_symbols:
        for frame in stack:
            if match := re.search(pattern, frame.symbol):
                return name_format.format(match[1])[:_MAX_OP_LENGTH]
    return None


def _find_script_line(output: str, script: str | None) -> int | None:
    """Return the script's line in faulthandler's dump, preferring the faulting thread, or in a JVM thread dump."""
    if script is None:
        return None
    name = re.escape(PurePosixPath(script).name)
    if script.endswith(".java"):
        pattern, sections = rf"\({name}:(\d{{1,9}})\)", [output.rpartition("Full thread dump")[2]]
    else:
        dump = output.rpartition("Fatal Python error")[2]
        pattern = rf'File "(?:[^"\n]{{0,400}}/)?{name}", line (\d{{1,9}}) in '
        sections = [dump.partition("Current thread")[2].partition("\n\n")[0], dump]
    return next((int(match[1]) for section in sections if (match := re.search(pattern, section))), None)
