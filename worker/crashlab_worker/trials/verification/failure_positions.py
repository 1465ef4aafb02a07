"""Determines how far a case had run when it failed, so that failures on two releases can be ordered."""

import re
from collections.abc import Iterable, Sequence
from pathlib import PurePosixPath
from typing import get_args

from crashlab.domain.rejections import FailurePosition
from crashlab.domain.signature import Signature
from crashlab.signatures.parsers.stacks import ScriptFrame, read_script_frames
from crashlab_worker.runtimes.outlines.outline import Outline, Statement
from crashlab_worker.runtimes.runner_events import Phase
from crashlab_worker.trials.trial import Trial
from crashlab_worker.trials.verification.error_attribution import ErrorAttribution


def create_attribution(trial: Trial) -> ErrorAttribution | None:
    """Return the attribution for the script of `trial`, or None if it has no outline."""
    launch_spec = trial.launch_spec
    if launch_spec.outline is None:
        return None
    return ErrorAttribution(
        launch_spec.outline, trial.submission.case.script or "", launch_spec.framework_module
    )


def locate_crash(trial: Trial) -> FailurePosition:
    """Return the position of the crash of `trial`."""
    if trial.submission.case.script is None:
        return locate_workload_failure(trial)
    attribution = create_attribution(trial)
    if attribution is None or trial.signature is None:
        return ()
    lines = _read_stack_lines(trial.evidence.output, attribution)
    return locate_lines(lines, attribution) or _locate_call(trial.signature, attribution.outline)


def locate_reported_crash(reported: Signature, report_text: str, trial: Trial) -> FailurePosition:
    """Return the position in the script of `trial` of the crash that `report_text` shows."""
    attribution = create_attribution(trial)
    if attribution is None:
        return ()
    frames = read_script_frames(report_text)
    source_lines = (trial.submission.script_text or "").split("\n")
    named_calls = _list_named_calls(reported, attribution.outline)
    # The reporter's file may have had other lines than the script, so its line numbers need confirmation.
    if frames and all(_matches_script(frame, source_lines, attribution) for frame in frames):
        innermost_statement = attribution.find_statements(frames[0].line)[0]
        if not named_calls or innermost_statement in named_calls:
            return locate_lines([frame.line for frame in frames], attribution)
    return _locate_call(reported, attribution.outline)


def locate_workload_failure(trial: Trial) -> FailurePosition:
    """Return the position at which the model or op of `trial` stopped."""
    step_count = max((event.step for event in trial.runner_report.steps), default=0)
    location_count = sum("location" in event for event in trial.execution.events)
    return get_args(Phase).index(trial.phase), step_count, location_count


def locate_lines(lines: Sequence[int], attribution: ErrorAttribution) -> FailurePosition:
    """Return the position of a stack's `lines`, which are innermost first.

    Each becomes its statement's first line, since interpreters attribute a multi-line call to different lines.
    """
    statements = (next(iter(attribution.find_statements(line)), None) for line in reversed(lines))
    return tuple(dict.fromkeys(statement.line for statement in statements if statement))


def _read_stack_lines(output: str, attribution: ErrorAttribution) -> list[int]:
    """Return the script's lines in the last stack of `output`, innermost first."""
    name = PurePosixPath(attribution.script_name).name
    if attribution.module:
        return [frame.line for frame in read_script_frames(output) if frame.file == name]
    pattern = re.compile(rf"\({re.escape(name)}:(\d{{1,9}})\)")
    stacks = (pattern.findall(stack) for stack in re.split(r"\n(?![ \t])", output)[::-1])
    return list(map(int, next(filter(None, stacks), [])))


def _matches_script(frame: ScriptFrame, source_lines: Sequence[str], attribution: ErrorAttribution) -> bool:
    """Return whether the script has a statement at the line of `frame`, with its function and its quoted source."""
    statements = attribution.find_statements(frame.line)
    if not statements or frame.line > len(source_lines) or statements[0].is_definition:
        return False
    function = attribution.outline.get_function(statements[0])
    is_same_source = frame.source in ("", source_lines[frame.line - 1].strip())
    return is_same_source and frame.function == (function.name if function else "<module>")


def _locate_call(crash: Signature, outline: Outline) -> FailurePosition:
    """Return the position of the last statement that calls a function in the stack of `crash`.

    HotSpot's error report has no line numbers. The position is unknown if such a statement is in a helper
    function, since its caller is.
    """
    calls = _list_named_calls(crash, outline)
    functions = filter(None, map(outline.get_function, calls))
    entry_name = "main" if outline.java_packages else None
    if not calls or any(function.name != entry_name for function in functions):
        return ()
    return (calls[-1].line,)


def _list_named_calls(crash: Signature, outline: Outline) -> list[Statement]:
    """Return the statements that use the framework and the name of a frame or of the op of `crash`."""
    names = _get_simple_names(filter(None, [*crash.frames, crash.op]))
    return [
        statement
        for statement in outline.statements
        if statement.uses_framework
        and statement.kind not in ("function", "class", "deferred")
        and not names.isdisjoint(_get_simple_names(statement.used_names))
    ]


def _get_simple_names(qualified_names: Iterable[str]) -> set[str]:
    return {re.split(r"[.:]", name)[-1] for name in qualified_names}
