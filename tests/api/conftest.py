from contextlib import ExitStack

import pytest

from crashlab.settings.trackers import TrackerSettings
from crashlab_api.trackers.providers.registry import create_tracker
from tests.api.trackers.fakes.http import LocalServer
from tests.api.trackers.harness import FAKE_TRACKERS, TrackerHarness


@pytest.fixture
def kind():
    """The default provider. `parametrize_trackers` overrides it."""
    return "github"


@pytest.fixture
def tracker(kind):
    with FAKE_TRACKERS[kind]() as fake:
        yield fake


@pytest.fixture
def foreign_server():
    """A local server that is not the tracker."""
    with LocalServer() as server:
        yield server


@pytest.fixture
def start_harness(tracker, tmp_path, redis_server):
    with ExitStack() as stack:
        yield lambda **settings: stack.enter_context(
            TrackerHarness(tracker, tmp_path, redis_server.url, **settings)
        ).start()


@pytest.fixture
def harness(start_harness):
    return start_harness()


@pytest.fixture
def provider(tracker, monkeypatch):
    """crashlab's `Tracker` for the fake tracker, without a running service."""
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    tracker_provider = create_tracker(
        "upstream", TrackerSettings(**tracker.get_settings(), attachment_hosts=[])
    )
    with tracker_provider.client.http:
        yield tracker_provider


@pytest.fixture
def gist_server():
    with FAKE_TRACKERS["github"]() as fake:
        yield fake
