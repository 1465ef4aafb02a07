"""Downloads files, only from the hosts allowed for a tracker."""

import time
from collections.abc import Mapping
from pathlib import Path

lazy import httpx

from crashlab.primitives.units import format_size
from crashlab_api.trackers.client import is_transient_status
from crashlab_api.trackers.tracker import Tracker

GIST_HOSTS = ("https://gist.github.com", "https://gist.githubusercontent.com")
_MAX_REDIRECTS = 5
_TIMEOUT_SECONDS = 120


class DownloadError(Exception):
    """A download failed. The message is a clause for the tracker comment; `is_transient` if a retry may succeed."""

    def __init__(self, reason: str, is_transient: bool = False) -> None:
        super().__init__(reason)
        self.is_transient = is_transient


def get_origin(url: httpx.URL | str) -> tuple[str, str, int | None]:
    url = httpx.URL(url)
    return url.scheme, url.host, url.port


class Downloader:
    """Downloads the files of one thread, which share one size limit and one deadline."""

    def __init__(self, tracker: Tracker, directory: Path) -> None:
        settings = tracker.settings
        hosts = settings.attachment_hosts
        hosts = (*tracker.attachment_hosts, *GIST_HOSTS) if hosts is None else hosts
        self._tracker, self._directory = tracker, directory
        self._allowed_origins = {get_origin(host) for host in (tracker.site_url, *hosts)}
        self._remaining_bytes, self._file_count = settings.attachment_size, 0
        self._deadline = time.monotonic() + _TIMEOUT_SECONDS

    def is_url_allowed(self, url: httpx.URL) -> bool:
        return get_origin(url) in self._allowed_origins and not url.userinfo

    def download_file(self, initial_url: str, auth_headers: Mapping[str, str] | None = None) -> Path:
        """Return the path of the downloaded file. Raises `DownloadError`.

        `auth_headers` are sent with the first request only, not after a redirect.
        """
        try:
            url = httpx.URL(initial_url)
            for _ in range(_MAX_REDIRECTS):
                if not self.is_url_allowed(url):
                    raise DownloadError("crashlab does not fetch from the redirect's target host")
                with self._tracker.client.http.stream("GET", url, headers=auth_headers) as response:
                    if not response.has_redirect_location:
                        return self._save_response(response)
                    url, auth_headers = url.join(response.headers["location"]), None
        except httpx.InvalidURL, UnicodeError:
            raise DownloadError("the URL is invalid") from None
        except httpx.HTTPError:
            raise DownloadError("the host did not respond", is_transient=True) from None
        raise DownloadError(f"the URL redirects {_MAX_REDIRECTS} or more times")

    def reserve_bytes(self, size: int) -> None:
        """Deduct `size` from the thread's remaining bytes. Raises `DownloadError` if it does not fit."""
        if size > self._remaining_bytes:
            limit = format_size(self._tracker.settings.attachment_size)
            raise DownloadError(f"a report's files may total at most {limit}")
        self._remaining_bytes -= size

    def _save_response(self, response: httpx.Response) -> Path:
        if not response.is_success:
            status = response.status_code
            raise DownloadError(f"the host returned {status}", is_transient=is_transient_status(status))
        if response.headers.get("content-type", "").startswith("text/html"):
            raise DownloadError("the URL is a web page")
        self._file_count += 1
        path, previous_remaining_bytes = self._directory / str(self._file_count), self._remaining_bytes
        try:
            with path.open("wb") as file:
                for chunk in response.iter_bytes():
                    self.reserve_bytes(len(chunk))
                    if time.monotonic() > self._deadline:
                        raise DownloadError("the download timed out")
                    file.write(chunk)
        except DownloadError:
            path.unlink()
            self._remaining_bytes = previous_remaining_bytes
            raise
        return path
