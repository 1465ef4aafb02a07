"""The client's retries and event stream, against a stub service on a loopback port."""

import json
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from crashlab.primitives.errors import CouldNotRunError
from crashlab.settings.schema import Settings
from crashlab_cli.client.api_client import ApiClient

EVENT_STREAM_HEADERS = {"Content-Type": "text/event-stream"}
END_EVENT = 'event: end\ndata: {"state": "done"}\n\n'


class StubHandler(BaseHTTPRequestHandler):
    """Sends `server.responses` in order, and then repeats the last. None closes the connection."""

    def do_GET(self):
        responses = self.server.responses
        self.server.last_event_ids.append(self.headers.get("Last-Event-ID"))
        if response := responses.pop(0) if len(responses) > 1 else responses[0]:
            status, headers, body = response
            self.send_response(status)
            for name, value in headers.items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(body.encode())

    def log_message(self, *_):
        pass


@pytest.fixture
def server():
    with HTTPServer(("127.0.0.1", 0), StubHandler) as server:
        server.last_event_ids = []
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture
def client(server):
    return ApiClient(Settings(url=f"http://127.0.0.1:{server.server_port}", token="test-token"))


@pytest.fixture
def retry_delays(monkeypatch):
    """Records the delays between attempts, and skips them."""
    delays = []
    monkeypatch.setattr("tenacity.nap.time.sleep", delays.append)
    return delays


def format_progress_event(number):
    return f"id: {number}\nevent: progress\ndata: {json.dumps({'message': f'step {number}'})}\n\n"


def test_interrupted_stream_resumes_after_last_event(server, client, retry_delays, capsys):
    server.responses = [
        (200, EVENT_STREAM_HEADERS, format_progress_event(1) + ": keep-alive\n\n"),
        (503, {"Retry-After": "7"}, ""),
        (200, EVENT_STREAM_HEADERS, format_progress_event(2) + END_EVENT),
    ]
    assert client.follow_run("run") == {"state": "done"}
    assert (server.last_event_ids, retry_delays) == ([None, "1", "1"], [1, 7])
    assert capsys.readouterr().err.splitlines() == ["step 1", "Retrying: the service is restarting", "step 2"]


@pytest.mark.parametrize(
    ("response", "expected_delay"), [(None, 2), ((503, {}, ""), 120)], ids=["never responded", "responded"]
)
def test_retry_timeout_depends_on_whether_service_responded(
    server, client, retry_delays, response, expected_delay
):
    server.responses = [response]
    with pytest.raises(CouldNotRunError, match=r"The request to .* failed"):
        client.follow_run("run")
    assert sum(retry_delays) == expected_delay


@pytest.mark.parametrize(
    ("response", "expected_message"),
    [((403, {}, ""), "returned HTTP 403"), ((200, {}, "<html>"), "returned invalid JSON")],
)
def test_permanent_error_is_not_retried(server, client, retry_delays, response, expected_message):
    server.responses = [response]
    with pytest.raises(CouldNotRunError, match=expected_message):
        client.download_artifacts("run")
    assert retry_delays == []
