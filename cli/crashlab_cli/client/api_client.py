"""A client of the REST API. Requests are retried while the service restarts."""

import json
import secrets
from collections.abc import Callable
from contextlib import ExitStack, suppress
from functools import partial
from typing import Any
from urllib.parse import quote

import httpx
lazy from httpx_sse import connect_sse

from crashlab.domain.submission import Submission
from crashlab.primitives.errors import CouldNotRunError, InvalidInputError, Problem
from crashlab.primitives.files import open_file, validate_file_name
from crashlab.settings.schema import Settings
from crashlab_cli.client import discovery
from crashlab_cli.client.retries import RETRYABLE_ERRORS, RetryableError, RetryPolicy
from crashlab_cli.output.terminal import print_progress

_RETRYABLE_STATUS_CODES = (429, 502, 503, 504)
_LOOPBACK_HOSTS = ("127.0.0.1", "localhost", "::1")


class ApiClient:
    """Connects to `settings.url`, or to the `crashlab serve` that is running in CRASHLAB_HOME."""

    def __init__(self, settings: Settings) -> None:
        local_url = None if settings.url and settings.token else discovery.find_running_service_url()
        base_url = _parse_service_url(settings.url or local_url)
        self.url = str(base_url).rstrip("/")
        # The administrator's token is sent only to the local service that created it.
        is_local_service = self.url.replace("//localhost:", "//127.0.0.1:") == local_url
        token = settings.token or (is_local_service and discovery.read_state_file(discovery.get_token_path()))
        if not token:
            raise InvalidInputError("CRASHLAB_TOKEN", f"must be set to a token for {self.url}")

        def check_local_service(_: httpx.Request) -> None:
            # Once the service exits, another process may bind its port and receive the token.
            if local_url and discovery.find_running_service_url() != local_url:
                raise RetryableError("`crashlab serve` has stopped")

        self._retry_policy = RetryPolicy()
        self._http = httpx.Client(
            base_url=base_url,
            headers={b"Authorization": f"Bearer {token.strip()}".encode(errors="replace")},
            timeout=httpx.Timeout(120, connect=10),
            # Loading certificates is slow, and plain HTTP does not need them. Redirects are not followed.
            verify=base_url.scheme == "https",
            trust_env=base_url.host not in _LOOPBACK_HOSTS,
            event_hooks={"request": [check_local_service]},
        )

    def submit_run(self, submission: Submission, options: dict[str, Any]) -> dict[str, Any]:
        """Create a run and return it. Retries reuse one idempotency key, so they create no duplicate."""
        headers = {"Idempotency-Key": secrets.token_hex(16)}

        def post_run() -> dict[str, Any]:
            with ExitStack() as open_files:
                parts: list[Any] = [("case", (None, json.dumps(submission.case.to_dict())))]
                for name, file in submission.files.items():
                    parts.append(("files", (name, open_files.enter_context(open_file(file)))))
                response = self._http.post("/v1/runs", params=options, files=parts, headers=headers)
            return dict(self._check_response(response).json())

        return self._call_with_retries(post_run)

    def follow_run(self, run_id: str) -> dict[str, Any]:
        """Print the run's progress, and return the run once it has ended."""
        headers: dict[str, str] = {}

        def read_events() -> dict[str, Any]:
            with connect_sse(self._http, "GET", f"/v1/runs/{run_id}/events", headers=headers) as source:
                self._check_response(source.response)
                # httpx-sse yields a keep-alive comment as an event with no data.
                for event in (event for event in source.iter_sse() if event.data):
                    payload = event.json()
                    if event.event == "end":
                        return dict(payload)
                    if event.id:
                        headers["Last-Event-ID"] = event.id
                    print_progress(payload.get("message") or f"The run is {payload.get('state')}")
            raise RetryableError("the service is restarting")

        return self._call_with_retries(read_events)

    def download_artifacts(self, run_id: str) -> dict[str, str]:
        """Return the text of each of the run's artifacts, by name."""
        path = f"/v1/runs/{run_id}/artifacts"

        def fetch_path(request_path: str) -> httpx.Response:
            return self._check_response(self._http.get(request_path))

        items = self._call_with_retries(lambda: fetch_path(path).json())["items"]
        names = [validate_file_name(item["name"], "artifacts") for item in items]
        return {
            name: self._call_with_retries(partial(fetch_path, f"{path}/{quote(name)}")).text for name in names
        }

    def _call_with_retries[Value](self, send_request: Callable[[], Value]) -> Value:
        try:
            return self._retry_policy.call_with_retries(send_request)
        except RETRYABLE_ERRORS as error:
            raise CouldNotRunError(f"The request to {self.url} failed: {error}") from None
        except json.JSONDecodeError:
            raise CouldNotRunError(f"{self.url} returned invalid JSON; is it a crashlab service?") from None

    def _check_response(self, response: httpx.Response) -> httpx.Response:
        """Return `response` if it succeeded, and otherwise raise the error that its status and body describe."""
        self._retry_policy.record_response()
        if response.is_success:
            return response
        response.read()
        error_body = response.json() if "json" in response.headers.get("Content-Type", "") else {}
        reason = error_body.get("error") or response.reason_phrase
        if response.status_code in _RETRYABLE_STATUS_CODES:
            retry_after = response.headers.get("Retry-After", "")
            raise RetryableError(reason, max(1, int(retry_after)) if retry_after.isdecimal() else 1)
        if problems := [Problem(**problem) for problem in error_body.get("problems", [])]:
            raise InvalidInputError(problems[0].field, problems[0].message, *problems[1:])
        raise CouldNotRunError(f"{self.url} returned HTTP {response.status_code}: {reason}")


def _parse_service_url(url: str | None) -> httpx.URL:
    if not url:
        raise InvalidInputError(
            "CRASHLAB_URL", "must be set to a service's URL, unless `crashlab serve` is running"
        )
    with suppress(httpx.InvalidURL):
        if (base_url := httpx.URL(url.strip())).scheme in ("http", "https") and base_url.host:
            return base_url
    raise InvalidInputError(
        "CRASHLAB_URL", f"{url[:80]!r} must be an HTTP or HTTPS URL such as https://crashlab.example.org"
    )
