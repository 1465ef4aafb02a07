"""Parses a runner's events into a typed `RunnerReport`. docs/runners.md describes the protocol.

Events come from a sandbox and are untrusted. An event whose value has the wrong type is ignored.
"""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal, TypeIs, get_args

from crashlab.domain.evidence import ExitStatus
from crashlab_worker.runtimes.python.runner.signals import FAULT_SIGNALS, WINDOWS_FAULT_STATUSES

Phase = Literal["start", "load", "inputs", "run"]
# The context in which an exception was recorded. For `skip` the text is a skipped test's reason, and for `output`
# it is the output that the script captured from a failed child process.
ErrorContext = Literal[
    "uncaught", "thread", "future", "child", "test", "handled", "expected", "skip", "output"
]
type _Events = Sequence[Mapping[str, Any]]

MAX_ERROR_CHARACTERS = 16_000
_MAX_ERROR_COUNT = 200
_MAX_DIFFERENCE_CHARACTERS = 300
_MAX_FALLBACK_COUNT = 10
_MAX_MAGNITUDE = 2**62
_PROVIDER_NAME = re.compile(r"\w{1,60}")


@dataclass(frozen=True)
class InputEvent:
    """An input tensor as the runner created it."""

    shape: tuple[int, ...]
    dtype: str | None
    range: tuple[float, float] | None


@dataclass(frozen=True)
class StepEvent:
    """The bytes in use after `step` steps had finished."""

    step: int
    memory: int | None
    gpu_memory: int | None


@dataclass(frozen=True)
class LoopEvent:
    """The bytes in use after `iterations` iterations of the script's loop at `line`."""

    line: int
    iterations: int
    # A reading of the runner's monotonic clock.
    seconds: float
    memory: int | None
    gpu_memory: int | None


@dataclass(frozen=True)
class ErrorEvent:
    """An exception raised while a script ran. `text` is its traceback."""

    context: ErrorContext
    text: str
    # The outline's number for the handler that caught it. It is not checked against the outline.
    handler_number: int | None = None
    # The line and the column at which the failing expression ends.
    expression_end: tuple[int, int] | None = None


@dataclass(frozen=True)
class ProviderFallback:
    """An ONNX Runtime session did not use the first execution provider that the script requested."""

    requested: str
    used: str
    # Whether `used` is also in the script's list of providers.
    is_listed: bool


@dataclass(frozen=True, kw_only=True)
class RunnerReport:
    """Everything that a runner reported about one job."""

    phase: Phase = "start"
    # Whether the runner reported any phase. It can return to `start` to import another package.
    has_started: bool = False
    # The layer or op that was entered last.
    location: str | None = None
    # Why the case is invalid, starting with the name of the field.
    rejection: str | None = None
    # How the trial differed from the case, as clauses.
    differences: tuple[str, ...] = ()
    inputs: tuple[InputEvent, ...] = ()
    steps: tuple[StepEvent, ...] = ()
    loops: tuple[LoopEvent, ...] = ()

    # Scripts only. Statement `n` sets flag `2n` when it is reached, and `2n + 1` when it has completed.
    coverage_flags: frozenset[int] = frozenset()
    # The flags that a JVM runner emitted one by one. Unlike `coverage_flags`, they are known after a fatal signal.
    incremental_flags: frozenset[int] = frozenset()
    errors: tuple[ErrorEvent, ...] = ()
    # None unless a Python runner's exit handler ran.
    is_framework_imported: bool | None = None
    # The line that raised SystemExit, or 0 if a test runner or a library did.
    exit_line: int | None = None
    # The timeout of faulthandler's exit timer, if that was still armed.
    exit_timer_seconds: float | None = None
    # The status of the first child process that crashed.
    child_fault: ExitStatus | None = None
    # The exit code of a failed Python interpreter that the script started.
    child_exit_code: int | None = None
    # Whether the runner ended a script that was waiting for a failed thread, future or child.
    is_blocked: bool = False
    # Distinct fallbacks, unlisted providers first.
    provider_fallbacks: tuple[ProviderFallback, ...] = ()

    has_native_stack: bool = False
    # Whether the guard-page allocator started, and whether it ran out of memory mappings.
    is_guard_started: bool = False
    is_guard_exhausted: bool = False
    # Under Wine only: all 32 bits of the exit status, and whether the runner's last exit handler ran.
    windows_status: int | None = None
    is_exiting: bool = False


def parse_runner_events(events: _Events) -> RunnerReport:
    """Return the report for one job's `events`. Never raises on malformed values."""
    latest_values = {key: value for event in events for key, value in event.items()}
    phases = [event["phase"] for event in events if event.get("phase") in get_args(Phase)]
    windows_status = _parse_integer(latest_values.get("windows_status"))
    exit_timer = latest_values.get("exit_timer")
    return RunnerReport(
        phase=phases[-1] if phases else "start",
        has_started=bool(phases),
        location=_parse_text(latest_values.get("location")),
        rejection=next(reversed(_list_texts(events, "rejection")), None),
        differences=tuple(text[:_MAX_DIFFERENCE_CHARACTERS] for text in _list_texts(events, "difference")),
        inputs=tuple(_parse_inputs(events)),
        steps=tuple(_parse_steps(events)),
        loops=tuple(_parse_loops(events)),
        coverage_flags=frozenset(_parse_coverage_flags(events)),
        incremental_flags=frozenset(
            flag for event in events if (flag := _parse_integer(event.get("flag"))) is not None
        ),
        errors=_limit_errors(list(_parse_errors(events))),
        is_framework_imported=latest_values["imported"] is True if "imported" in latest_values else None,
        exit_line=_parse_integer(latest_values.get("exit_line")),
        exit_timer_seconds=exit_timer if _is_number(exit_timer) and exit_timer > 0 else None,
        child_fault=next(_parse_child_faults(events), None),
        child_exit_code=_parse_integer(latest_values.get("child_exit")),
        is_blocked=latest_values.get("blocked") is True,
        provider_fallbacks=_parse_provider_fallbacks(events),
        has_native_stack=latest_values.get("native_stack") is True,
        is_guard_started=latest_values.get("guard_started") is True,
        is_guard_exhausted=latest_values.get("guard_exhausted") is True,
        windows_status=None if windows_status is None else windows_status & 0xFFFFFFFF,
        is_exiting=latest_values.get("exiting") is True,
    )


def _is_number(value: object) -> TypeIs[int | float]:
    """Return whether `value` is a number of bounded magnitude. NaN and booleans are not."""
    return isinstance(value, int | float) and not isinstance(value, bool) and abs(value) < _MAX_MAGNITUDE


def _parse_integer(value: object) -> int | None:
    return value if isinstance(value, int) and _is_number(value) else None


def _parse_text(value: object) -> str | None:
    return value if isinstance(value, str) and value else None


def _list_texts(events: _Events, key: str) -> list[str]:
    return [text for event in events if (text := _parse_text(event.get(key)))]


def _parse_memory(event: Mapping[str, Any]) -> tuple[int | None, int | None]:
    """Return the bytes in use on the host and on the GPU."""
    return _parse_integer(event.get("memory")), _parse_integer(event.get("gpu_memory"))


def _parse_inputs(events: _Events) -> Iterator[InputEvent]:
    for event in events:
        match event.get("input"):
            case {"shape": [*shape], **fields} if None not in map(_parse_integer, shape):
                yield InputEvent(
                    tuple(shape), _parse_text(fields.get("dtype")), _parse_range(fields.get("range"))
                )


def _parse_range(value: object) -> tuple[float, float] | None:
    match value:
        case [int() | float() as low, int() | float() as high]:
            return low, high
    return None


def _parse_steps(events: _Events) -> Iterator[StepEvent]:
    for event in events:
        if (step := _parse_integer(event.get("step"))) is not None:
            yield StepEvent(step, *_parse_memory(event))


def _parse_loops(events: _Events) -> Iterator[LoopEvent]:
    for event in events:
        match event:
            case {"loop": int(line), "iterations": int(iterations), "seconds": seconds}:
                if all(map(_is_number, (line, iterations, seconds))):
                    yield LoopEvent(line, iterations, seconds, *_parse_memory(event))


def _parse_coverage_flags(events: _Events) -> Iterator[int]:
    for event in events:
        match event.get("coverage"):
            case [int(offset), str(digits)]:
                yield from (offset + index for index, digit in enumerate(digits) if digit == "1")


def _parse_errors(events: _Events) -> Iterator[ErrorEvent]:
    """Join each error's `text` chunks. The event with its `context` is the last one of an error."""
    chunks: defaultdict[str, list[str]] = defaultdict(list)
    for event in events:
        match event:
            case {"error": str(identifier), "text": str(chunk)}:
                chunks[identifier].append(chunk)
            case {"error": str(identifier), "context": context} if context in get_args(ErrorContext):
                text = "".join(chunks.pop(identifier, ()))[:MAX_ERROR_CHARACTERS]
                handler_number = _parse_integer(event.get("statement"))
                yield ErrorEvent(context, text, handler_number, _parse_position(event.get("end")))


def _parse_position(value: object) -> tuple[int, int] | None:
    match value:
        case [int(line), int(column)]:
            return line, column
    return None


def _limit_errors(errors: list[ErrorEvent]) -> tuple[ErrorEvent, ...]:
    """Keep the first `_MAX_ERROR_COUNT` errors, and a later one that ended the script."""
    uncaught_errors = [error for error in errors[_MAX_ERROR_COUNT:] if error.context == "uncaught"]
    return (*errors[:_MAX_ERROR_COUNT], *uncaught_errors[:1])


def _parse_child_faults(events: _Events) -> Iterator[ExitStatus]:
    for fault in _list_texts(events, "child_fault"):
        if fault in FAULT_SIGNALS:
            yield ExitStatus(signal=fault)
        elif fault in WINDOWS_FAULT_STATUSES:
            yield ExitStatus(code=int(fault, 16))


def _parse_provider_fallbacks(events: _Events) -> tuple[ProviderFallback, ...]:
    fallbacks: dict[ProviderFallback, None] = {}
    for event in events:
        match event.get("provider_fallback"):
            case [str(requested), str(used), bool(is_listed)]:
                if _PROVIDER_NAME.fullmatch(requested) and _PROVIDER_NAME.fullmatch(used):
                    fallbacks[ProviderFallback(requested, used, is_listed)] = None
    return tuple(sorted(fallbacks, key=lambda fallback: fallback.is_listed)[:_MAX_FALLBACK_COUNT])
