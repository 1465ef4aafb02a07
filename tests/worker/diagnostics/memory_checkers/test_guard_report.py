"""Parsing of the guard allocator's runner events, which are untrusted input."""

from hypothesis import given
from hypothesis import strategies as st

from crashlab_worker.diagnostics.memory_checkers.function_names import (
    find_faulting_function,
    list_frame_names,
)
from crashlab_worker.diagnostics.memory_checkers.guard_report import read_guard_report

ERROR = {"type": "heap_buffer_overflow", "access": "read", "detected_by": "access", "size": 40, "offset": 44}
FRAME = {"stack": "access", "thread": 0, "module": "libkernels.so", "offset": 16, "symbol": ""}
JSON_VALUES = st.recursive(
    st.none() | st.integers() | st.floats() | st.text(max_size=20),
    lambda child_values: st.lists(child_values, max_size=2),
)


def create_frame_event(pid=2, **changes):
    return {"guard_pid": pid, "guard_frame": {**FRAME, **changes}}


def read_access_stack(*frame_events):
    return read_guard_report([{"guard_pid": 2, "guard_error": ERROR}, *frame_events]).access_stack


def test_frames_of_another_process_are_ignored():
    stack = read_access_stack(create_frame_event(pid=3, symbol="other"), create_frame_event(symbol="own"))
    assert list_frame_names(stack) == ["own"]


def test_faulting_function_is_found_below_libc_and_inside_its_wrapper():
    wrapper = (
        "std::_Function_handler<void (long), ops::fill<float>(int)::{lambda(long)#1}>::_M_invoke(long&&)"
    )
    stack = read_access_stack(
        create_frame_event(module="libc.so.6"),
        create_frame_event(symbol=wrapper),
        create_frame_event(symbol="samediff::Threads::parallel_for(long)"),
        create_frame_event(),
        create_frame_event(module="python3.11", symbol="cfunction_call"),
        create_frame_event(symbol="outer_caller"),
    )
    assert find_faulting_function(stack) == "ops::fill"
    assert list_frame_names(stack) == ["ops::fill", "libkernels.so+0x10"]


@given(
    st.dictionaries(st.sampled_from(list(ERROR)), JSON_VALUES, max_size=1),
    st.dictionaries(st.sampled_from(list(FRAME)), JSON_VALUES, max_size=1),
)
def test_malformed_events_give_a_bounded_report_or_none(error_changes, frame_changes):
    events = [
        {"guard_pid": 2, "guard_error": {**ERROR, **error_changes}},
        *[create_frame_event(**frame_changes)] * 70,
    ]
    report = read_guard_report(events)
    assert report or error_changes
    if report:
        assert 0 <= report.error.size < 2**63
        assert len(report.access_stack) <= 64
        assert all(name.isprintable() and len(name) <= 200 for name in list_frame_names(report.access_stack))
