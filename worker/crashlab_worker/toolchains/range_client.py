"""Reads byte ranges of remote files, within limits on bytes, requests and time."""

import re
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass
from urllib.parse import urlsplit

import httpx

from crashlab.primitives.errors import CouldNotRunError
from crashlab.primitives.progress import Progress
from crashlab.primitives.units import MiB

_REQUEST_TIMEOUT_SECONDS = 10.0
_CONTENT_RANGE = re.compile(r"bytes (\d{1,15})-(\d{1,15})/(\d{1,15})")


class RangeUnavailableError(CouldNotRunError):
    """The server is unreachable or ignores ranges, or the request would exceed a limit."""


@dataclass(frozen=True)
class RangeLimits:
    """The limits on all requests of one `RangeClient`."""

    max_bytes: int = 96 * MiB
    max_request_count: int = 1000
    timeout_seconds: float = 60.0


class RangeClient:
    """A thread-safe client for HTTP range requests. A host that fails or ignores a range receives no further
    request.
    """

    def __init__(
        self, create_http_client: Callable[[str], httpx.Client], progress: Progress, limits: RangeLimits
    ) -> None:
        """`create_http_client` returns a client with the credentials and certificates for a URL's host."""
        self._create_http_client, self._progress, self._limits = create_http_client, progress, limits
        self._deadline = time.monotonic() + limits.timeout_seconds
        self._lock = threading.Lock()
        self._clients: dict[str, httpx.Client] = {}
        self._failed_hosts: set[str] = set()
        self.byte_count = self.request_count = 0

    def close(self) -> None:
        for client in self._clients.values():
            client.close()

    def read_range(self, url: str, offset: int, length: int) -> tuple[bytes, int]:
        """Return up to `length` bytes of `url` from `offset`, and the size of the whole file.

        Raises `FileNotFoundError` for HTTP 404, `RangeUnavailableError` or `RunCancelledError`.
        """
        host = urlsplit(url).netloc
        headers = {"Range": f"bytes={offset}-{offset + length - 1}", "Accept-Encoding": "identity"}
        try:
            client = self._reserve_request(url, host, length)
            with client.stream("GET", url, headers=headers, timeout=_REQUEST_TIMEOUT_SECONDS) as response:
                return self._read_response(response, host, offset, length)
        except FileNotFoundError:
            raise
        except (httpx.HTTPError, httpx.InvalidURL, OSError) as error:
            self._failed_hosts.add(host)
            raise RangeUnavailableError(f"The request to {host} failed: {type(error).__name__}.") from error

    def _reserve_request(self, url: str, host: str, length: int) -> httpx.Client:
        self._check_deadline()
        with self._lock:
            if host in self._failed_hosts:
                raise RangeUnavailableError(f"An earlier request to {host} failed.")
            if (
                self.byte_count + length > self._limits.max_bytes
                or self.request_count >= self._limits.max_request_count
            ):
                raise RangeUnavailableError(f"A request with length={length} would exceed {self._limits}.")
            self.byte_count += length
            self.request_count += 1
            if host not in self._clients:
                self._clients[host] = self._create_http_client(url)
            return self._clients[host]

    def _read_response(
        self, response: httpx.Response, host: str, offset: int, length: int
    ) -> tuple[bytes, int]:
        if response.status_code == httpx.codes.NOT_FOUND:
            raise FileNotFoundError(response.url.path)
        content_range = _CONTENT_RANGE.fullmatch(response.headers.get("content-range", ""))
        if response.status_code != httpx.codes.PARTIAL_CONTENT or not content_range:
            # The body may be the whole file, so the connection is closed without reading it.
            self._failed_hosts.add(host)
            raise RangeUnavailableError(f"{host} answered a range request with HTTP {response.status_code}.")
        first, last, file_size = map(int, content_range.groups())
        if (first, last) != (offset, min(offset + length, file_size) - 1):
            self._failed_hosts.add(host)
            raise RangeUnavailableError(
                f"{host} sent bytes {first}-{last} for offset={offset}, length={length}."
            )
        body = bytearray()
        for chunk in response.iter_raw():
            self._check_deadline()
            body += chunk
            if len(body) > length:
                raise RangeUnavailableError(f"{host} sent more than length={length} bytes.")
        return bytes(body), file_size

    def _check_deadline(self) -> None:
        self._progress.raise_if_cancelled()
        if time.monotonic() > self._deadline:
            raise RangeUnavailableError(
                f"The requests exceeded timeout_seconds={self._limits.timeout_seconds:g}."
            )
