"""HTTP client for a tracker's API. The token is sent only to the configured URL, even after a redirect."""

import time
from collections.abc import Iterator, Mapping
from contextlib import suppress
from email.utils import parsedate_to_datetime
from http.cookiejar import CookieJar, DefaultCookiePolicy
from itertools import count
from typing import Any

lazy import httpx

PAGE_SIZE = 100
_DEFAULT_RETRY_AFTER_SECONDS = 60
_MAX_RETRY_AFTER_SECONDS = 3600
_MAX_REDIRECTS = 3


class TrackerError(Exception):
    """A request to the tracker failed. A retry may succeed."""


class RateLimitError(TrackerError):
    """The tracker requires a delay of `retry_after` seconds before the next request."""

    def __init__(self, retry_after: float) -> None:
        self.retry_after = min(max(retry_after, 1), _MAX_RETRY_AFTER_SECONDS)
        super().__init__(f"the tracker's rate limit requires a delay of {self.retry_after:.0f} s")


class RequestRejectedError(TrackerError):
    """The resource does not exist, or the token has no access to it."""

    def __init__(self, message: str, status: int) -> None:
        super().__init__(message)
        self.status = status


# The exceptions that a webhook payload or a response with an unexpected structure causes.
MALFORMED_DATA_ERRORS = (LookupError, TypeError, ValueError, AttributeError, RecursionError)


class TrackerClient:
    def __init__(self, url: str, auth_headers: Mapping[str, str], follow_redirects: bool = False) -> None:
        self.url, self.auth_headers, self._follow_redirects = url, auth_headers, follow_redirects
        # A session cookie would authenticate the requests that must be anonymous.
        rejecting_cookie_jar = CookieJar(DefaultCookiePolicy(allowed_domains=[]))
        self.http = httpx.Client(headers={"User-Agent": "crashlab"}, cookies=rejecting_cookie_jar, timeout=30)

    def get_json(self, path: str, **query: Any) -> Any:
        return self.request_json("GET", path, query=query)

    def iterate_pages(self, path: str, **query: Any) -> Iterator[Any]:
        """Yield the items of a paginated list. Pages are requested by number, never by a URL from a response."""
        for page in count(1):
            response = self._send_request(
                "GET", self.url + path, {**query, "per_page": PAGE_SIZE, "page": page}
            )
            items = _parse_json(response)
            yield from items
            if len(items) < PAGE_SIZE and "next" not in response.links:
                return

    def request_json(
        self,
        method: str,
        path: str,
        body: Any = None,
        query: Mapping[str, Any] | None = None,
        *,
        base_url: str | None = None,
        is_anonymous: bool = False,
    ) -> Any:
        return _parse_json(
            self._send_request(method, (base_url or self.url) + path, query, body, is_anonymous)
        )

    def _send_request(
        self,
        method: str,
        url: str,
        query: Mapping[str, Any] | None,
        body: Any = None,
        is_anonymous: bool = False,
    ) -> httpx.Response:
        headers = {"Accept": "application/json", **({} if is_anonymous else self.auth_headers)}
        try:
            response = self.http.request(method, url, params=query or None, json=body, headers=headers)
            for _ in range(_MAX_REDIRECTS):
                redirect = response.next_request
                # httpx changes POST to GET after a 301 or 302, and that response would look like a successful
                # write.
                if not (redirect and redirect.method == method and self._may_follow(redirect.url)):
                    break
                response = self.http.send(redirect)
        except httpx.HTTPError as error:
            raise TrackerError(f"{method} {httpx.URL(url).path} failed: {error}") from error
        if response.is_success:
            return response
        if (retry_after := _get_retry_after(response)) is not None:
            raise RateLimitError(retry_after)
        status = response.status_code
        message = f"{method} {response.url.path} returned {status}: {response.text[:200].strip()}"
        raise TrackerError(message) if is_transient_status(status) else RequestRejectedError(message, status)

    def _may_follow(self, url: httpx.URL) -> bool:
        return self._follow_redirects and str(url).startswith(str(httpx.URL(f"{self.url}/")))


def is_transient_status(status: int) -> bool:
    return status >= 500 or status in (408, 429)


def _parse_json(response: httpx.Response) -> Any:
    try:
        return response.json()
    except ValueError:
        message = f"{response.url.path} did not return JSON; check api_url"
        raise RequestRejectedError(message, response.status_code) from None


def _get_retry_after(response: httpx.Response) -> float | None:
    """Return the delay in seconds that a rate-limit `response` requires, or None for any other response."""
    headers = response.headers
    if header_value := headers.get("retry-after"):
        with suppress(ValueError):
            return (
                float(header_value)
                if header_value.isdigit()
                else parsedate_to_datetime(header_value).timestamp() - time.time()
            )
    # GitHub signals rate limits with 403 as well as 429.
    if response.status_code in (403, 429):
        if headers.get("x-ratelimit-remaining") == "0" and headers.get("x-ratelimit-reset", "").isdigit():
            return int(headers["x-ratelimit-reset"]) - time.time()
        if response.status_code == 429 or "rate limit" in response.text.lower():
            return _DEFAULT_RETRY_AFTER_SECONDS
    return None
