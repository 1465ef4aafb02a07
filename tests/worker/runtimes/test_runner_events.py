import math

import pytest
from hypothesis import given
from hypothesis import strategies as st

from crashlab.domain.evidence import ExitStatus
from crashlab_worker.runtimes.runner_events import (
    ErrorEvent,
    InputEvent,
    LoopEvent,
    RunnerReport,
    StepEvent,
    parse_runner_events,
)

EVENT_KEYS = """
    phase location rejection difference input shape dtype range step loop iterations seconds memory gpu_memory coverage
    error text context statement end imported exit_line exit_timer child_fault child_exit blocked provider_fallback
    native_stack guard_started guard_exhausted windows_status exiting
""".split()  # noqa: SIM905
JSON_VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.sampled_from(["", "1", "run", "handled"]),
    lambda values: (
        st.lists(values, max_size=3) | st.dictionaries(st.sampled_from(EVENT_KEYS), values, max_size=3)
    ),
    max_leaves=5,
)


def test_valid_events_are_parsed():
    report = parse_runner_events(
        [
            {"phase": "inputs"},
            {"input": {"shape": [2, 3], "dtype": "int64", "range": [0, 9]}},
            {"phase": "run"},
            {"step": 1, "memory": 100},
            {"loop": 4, "iterations": 2, "seconds": 0.5, "memory": 200, "gpu_memory": 300},
            {"coverage": [2, "101"]},
            {"child_fault": "0xC0000005"},
            {"child_fault": "SIGABRT"},
            {"windows_status": -1},
            {"location": "conv"},
        ]
    )
    assert report == RunnerReport(
        phase="run",
        has_started=True,
        location="conv",
        inputs=(InputEvent((2, 3), "int64", (0, 9)),),
        steps=(StepEvent(1, 100, None),),
        loops=(LoopEvent(4, 2, 0.5, 200, 300),),
        coverage_flags=frozenset({2, 4}),
        child_fault=ExitStatus(code=0xC0000005),
        windows_status=0xFFFFFFFF,
    )


def test_interleaved_error_chunks_are_joined_by_identifier():
    report = parse_runner_events(
        [
            {"error": "a", "text": "Key"},
            {"error": "b", "text": "OSError"},
            {"error": "a", "text": "Error"},
            {"error": "a", "context": "handled", "statement": 3, "end": [7, 12]},
            {"error": "b", "context": "thread", "statement": None},
        ]
    )
    assert report.errors == (ErrorEvent("handled", "KeyError", 3, (7, 12)), ErrorEvent("thread", "OSError"))


def test_uncaught_error_is_retained_beyond_error_limit():
    events = [{"error": "a", "context": "handled"}] * 1000 + [{"error": "b", "context": "uncaught"}]
    errors = parse_runner_events(events).errors
    assert (len(errors), errors[-1].context) == (201, "uncaught")


def test_cancelled_exit_timer_is_not_reported():
    assert parse_runner_events([{"exit_timer": 5.0}, {"exit_timer": 0}]).exit_timer_seconds is None


@pytest.mark.parametrize(
    "event",
    [
        {"phase": "finished"},
        {"phase": ["run"]},
        {"rejection": 1},
        {"step": True},
        {"step": 2**70},
        {"loop": 1, "iterations": 1, "seconds": math.nan},
        {"input": {"shape": ["2"]}},
        {"error": "a", "context": "other"},
        {"child_fault": "SIGKILL"},
        {"provider_fallback": ["a b", "c", True]},
        {"blocked": "false"},
    ],
    ids=str,
)
def test_malformed_event_is_ignored(event):
    assert parse_runner_events([event]) == RunnerReport()


@given(st.lists(st.dictionaries(st.sampled_from(EVENT_KEYS), JSON_VALUES, max_size=5), max_size=5))
def test_arbitrary_json_values_never_raise(events):
    assert parse_runner_events(events).phase in ("start", "run")
