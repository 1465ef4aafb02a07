import json

from hypothesis import given
from hypothesis import strategies as st

from crashlab_worker.sandbox.supervisor.capture import OutputCapture

EVENT_PREFIX = b"@@event@@"


@given(st.lists(st.text("ab@\n", max_size=20) | st.integers(0, 99)), st.integers(1, 40))
def test_events_are_extracted_for_any_read_size(chunks, read_size):
    stream = b"".join(
        chunk.encode()
        if isinstance(chunk, str)
        else EVENT_PREFIX + json.dumps({"step": chunk}).encode() + b"\n"
        for chunk in chunks
    )
    capture = OutputCapture(EVENT_PREFIX)
    for start in range(0, len(stream), read_size):
        capture.feed_bytes(stream[start : start + read_size])
    assert capture.get_text() == "".join(chunk for chunk in chunks if isinstance(chunk, str))
    assert [event["step"] for event in capture.get_events() if event] == [
        chunk for chunk in chunks if isinstance(chunk, int)
    ]


def test_phase_and_location_are_retained_beyond_event_limit():
    capture = OutputCapture(EVENT_PREFIX)
    steps = (EVENT_PREFIX + b'{"step": 1}\n') * 5000
    capture.feed_bytes(steps + EVENT_PREFIX + b'{"phase": "run", "location": "conv"}\n' + steps)
    assert capture.get_events()[-2:] == [{"phase": "run"}, {"location": "conv"}]
    assert len(capture.get_events()) < 5000
