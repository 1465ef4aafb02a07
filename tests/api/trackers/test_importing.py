"""Tests the retries of `import_project`."""

import time

import pytest

from crashlab.primitives.progress import Progress
from crashlab_api.trackers.client import TrackerError
from crashlab_api.trackers.importing import import_project
from tests.api.trackers.fakes.http import FakeResponse

RATE_LIMITED = FakeResponse(429, headers={"Retry-After": "7"})


@pytest.fixture
def delays(monkeypatch):
    """The durations passed to `time.sleep`, which returns immediately."""
    recorded_delays = []
    monkeypatch.setattr(time, "sleep", recorded_delays.append)
    return recorded_delays


def run_import(tracker, provider, responses):
    """Import an empty project from a tracker that first sends `responses`."""
    remaining_responses = iter(responses)
    tracker.handle_request = lambda _: next(remaining_responses, [])
    # An empty project needs no database.
    return list(import_project(None, provider, tracker.project, Progress()))


def test_rate_limits_do_not_count_as_attempts(tracker, provider, delays):
    assert run_import(tracker, provider, [FakeResponse(500), RATE_LIMITED, RATE_LIMITED] * 3) == []
    assert delays == [2, 7, 7, 4, 7, 7, 8, 7, 7]


@pytest.mark.parametrize(("status", "expected_delays"), [(500, [2, 4, 8]), (404, [])])
def test_persistent_error_is_raised_after_last_attempt(tracker, provider, delays, status, expected_delays):
    with pytest.raises(TrackerError, match=f"returned {status}"):
        run_import(tracker, provider, [FakeResponse(status)] * 10)
    assert delays == expected_delays
