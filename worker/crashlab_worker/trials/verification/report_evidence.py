"""Finds evidence in a report about a script's imports and statements."""

import re
from itertools import product, starmap

from crashlab import signatures
from crashlab.domain.signature import Signature
from crashlab_worker.trials.verification.error_attribution import is_generic_message
from crashlab_worker.trials.verification.script_errors import ScriptError
from crashlab_worker.trials.verification.tracebacks import TracebackFrame, parse_sections

_CHAIN_MARKER = re.compile(r"During handling of the above exception|The above exception was the direct cause")
_CRASH = (
    r"(?:crash|segfault|segmentation fault|abort|core dump|illegal instruction|bus error|fatal|dies|0xC0000)"
)
_IMPORT_CRASH = re.compile(
    rf"(?im){_CRASH}[^\n.]{{0,60}}\b(?:on|at|upon|during|when|while|after)[ `]+(?:\w+ )?import"
    rf"|\bimport(?:ing)?\b[^\n]{{0,60}}\b{_CRASH}"
    rf"|^(?:>>> |.{{0,80}}-c ['\"])import [\w., ;]+['\"]?\s*\n(?:.*\n){{0,3}}?.{{0,80}}{_CRASH}"
)


def shows_import_crash(reported: Signature | None, report_text: str) -> bool:
    """Return whether the report shows a crash during an import."""
    if reported is None:
        return False
    is_importing = any("/" in frame and frame.endswith(":<module>") for frame in reported.frames)
    return is_importing or reported.kind == "load_error" or bool(_IMPORT_CRASH.search(report_text))


def shows_error_at_statement(
    reported: Signature | None, report_text: str, observed: Signature, error: ScriptError
) -> bool:
    """Return whether the report shows `error`, which the framework did not raise, at the same statement."""
    if not (reported and error.sections):
        return False
    if not (
        signatures.matches_report(reported, observed)
        or (reported.message and reported.message == observed.message)
    ):
        return False
    if not reported.frames:
        # Without frames only the message can identify the statement, and an op's message identifies none.
        return observed.kind != "native_op_error" and not is_generic_message(error.summary)
    root_cause = error.sections[0]
    if root_cause.is_java or not root_cause.frames:
        return reported.frames[:1] == observed.frames[:1]
    # A report may quote only the last traceback of a chain. If it quotes the chain, the root cause must match,
    # since one handler may wrap the errors of several statements.
    sections = [root_cause] if _CHAIN_MARKER.search(report_text) else error.sections
    observed_frames = [section.frames[0] for section in sections if section.frames]
    # A notebook marks the failing line of each frame with an arrow, the innermost last.
    if marked_lines := re.findall(r"(?m)^-+> *\d+ (.+)", report_text):
        return any(
            _split_statement(marked_lines[-1]) == _split_statement(frame.source) for frame in observed_frames
        )
    reported_frames = (section.frames[0] for section in parse_sections(report_text) if section.frames)
    return any(starmap(_is_same_statement, product(reported_frames, observed_frames)))


def _split_statement(source: str) -> list[str]:
    """Return the words of `source` without a branch's or a return's keyword, which a traceback's draft omits."""
    return re.sub(r"^(?:if|elif|while|return) ", "", source.strip()).removesuffix(":").split()


def _is_same_statement(reported: TracebackFrame, observed: TracebackFrame) -> bool:
    if reported.source and observed.source:
        return _split_statement(reported.source) == _split_statement(observed.source)
    return (reported.line, reported.function) == (observed.line, observed.function)
