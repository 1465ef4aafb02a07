"""Collects a thread's attachments: uploads, gists and other linked files."""

import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path, PurePosixPath

lazy import httpx

from crashlab.primitives.files import File
from crashlab_api.trackers import markdown
from crashlab_api.trackers.client import MALFORMED_DATA_ERRORS, RequestRejectedError, TrackerError
from crashlab_api.trackers.conversation import Post, TrackerUpload, parse_timestamp
from crashlab_api.trackers.downloads import Downloader, DownloadError, get_origin
from crashlab_api.trackers.tracker import Tracker

MAX_ATTACHMENTS = 40

_MEDIA_SUFFIXES = (".png", ".jpg", ".jpeg", ".gif", ".svg", ".webp", ".bmp", ".mp4", ".mov", ".webm")
_GIST_URL = re.compile(r"https://gist\.github\.com/(?:[\w-]+/)?([0-9a-f]{5,40}(?:/[0-9a-f]{40})?)/?(?:#.*)?")
_GITHUB_UPLOAD_PATH = re.compile(r"/(?:user-attachments|[\w.-]+/[\w.-]+)/files/\d+/[^/]+")
# Links to other threads, commits, images and source lines are cross-references, not attachments.
_CROSS_REFERENCE_URL = re.compile(
    r"/(?:issues|pull|merge_requests|work_items|discussions|commit|t|browse|assets)/|#L\d|/(?:-/)?tags?/"
)


@dataclass(frozen=True)
class Attachment:
    name: str
    file: File
    post_id: str
    # The substring of the post's text that refers to the file.
    reference: str
    # Unlike an upload, a gist or a web file can change at the same URL. Only a gist has a `changed_at`.
    is_mutable: bool = False
    changed_at: float | None = None


class AttachmentCollector:
    """Downloads the files of posts into `attachments`, and describes each failure in `missing`.

    With `raise_on_transient_error`, a transient failure raises `TrackerError` instead.
    """

    def __init__(self, tracker: Tracker, directory: Path, raise_on_transient_error: bool) -> None:
        self.attachments: list[Attachment] = []
        self.missing: list[str] = []
        self._tracker, self._raise_on_transient_error = tracker, raise_on_transient_error
        self._downloader = Downloader(tracker, directory)
        self._attempted_keys: set[str] = set()
        self._fetch_count = 0

    def collect_from_post(self, post: Post) -> None:
        for upload in post.uploads:
            if not upload.name.lower().endswith(_MEDIA_SUFFIXES):
                self._collect_once(upload.path, upload.name, partial(self._fetch_upload, post, upload))
        # Uploads count inside code blocks too, because a fence above them is often left unclosed.
        upload_links = [link for link in markdown.find_urls(post.text) if _GITHUB_UPLOAD_PATH.search(link)]
        for link in [*upload_links, *markdown.find_prose_urls(post.text)]:
            if not any(upload.reference and upload.reference in link for upload in post.uploads):
                self._collect_once(link, link, partial(self._fetch_link, post, link))

    def _collect_once(self, key: str, display_name: str, fetch: Callable[[], Iterable[Attachment]]) -> None:
        if key in self._attempted_keys:
            return
        self._attempted_keys.add(key)
        try:
            self.attachments.extend(fetch())
        except DownloadError as error:
            if error.is_transient and self._raise_on_transient_error:
                raise TrackerError(f"{display_name[:200]} was not fetched: {error}") from error
            if len(self.missing) < MAX_ATTACHMENTS:
                self.missing.append(f"`{display_name[:200].replace('`', '')}` was not fetched: {error}.")

    def _count_fetch(self) -> None:
        self._fetch_count += 1
        if self._fetch_count > MAX_ATTACHMENTS:
            raise DownloadError(f"a report may have at most {MAX_ATTACHMENTS} files")

    def _fetch_upload(self, post: Post, upload: TrackerUpload) -> Iterator[Attachment]:
        self._count_fetch()
        client = self._tracker.client
        file = self._downloader.download_file(
            client.url + upload.path, client.auth_headers if upload.needs_token else {}
        )
        yield Attachment(_sanitize_file_name(upload.name), file, post.id, upload.reference)

    def _fetch_link(self, post: Post, link: str) -> Iterator[Attachment]:
        try:
            url = httpx.URL(link)
            path, is_allowed = url.path, self._downloader.is_url_allowed(url)
        except httpx.InvalidURL, UnicodeError:
            return
        is_tracker_host = url.host == "github.com" or get_origin(url) == get_origin(self._tracker.site_url)
        is_upload = is_tracker_host and _GITHUB_UPLOAD_PATH.fullmatch(path)
        if path.lower().endswith(_MEDIA_SUFFIXES) or (
            is_tracker_host and _CROSS_REFERENCE_URL.search(link) and not is_upload
        ):
            return
        if not is_allowed:
            raise DownloadError("crashlab does not fetch from that host, so please attach the file")
        if (
            is_tracker_host
            and (not PurePosixPath(path).suffix or "/blob/" in path)
            and not path.endswith("/raw")
        ):
            raise DownloadError("the URL is a web page, so please attach the file")
        self._count_fetch()
        if gist := _GIST_URL.fullmatch(link):
            yield from self._fetch_gist(post, link, gist[1])
        else:
            yield Attachment(
                _sanitize_file_name(path), self._downloader.download_file(link), post.id, link, not is_upload
            )

    def _fetch_gist(self, post: Post, link: str, gist_id: str) -> Iterator[Attachment]:
        client, settings = self._tracker.client, self._tracker.settings
        # The gists of a GitHub Enterprise Server are separate from those of gist.github.com.
        is_dotcom = settings.kind == "github" and not client.url.endswith("/api/v3")
        api_url = settings.gist_api_url or (client.url if is_dotcom else "https://api.github.com")
        try:
            gist = client.request_json(
                "GET", f"/gists/{gist_id}", base_url=api_url, is_anonymous=api_url != client.url
            )
            changed_at = parse_timestamp(gist["updated_at"]) if gist.get("updated_at") else None
            for index, (name, entry) in enumerate(gist["files"].items()):
                if index:
                    self._count_fetch()
                file: File
                if entry.get("truncated"):
                    file = self._downloader.download_file(entry["raw_url"])
                else:
                    file = entry["content"].encode(errors="replace")
                    self._downloader.reserve_bytes(len(file))
                yield Attachment(_sanitize_file_name(name), file, post.id, link, True, changed_at)
        except (RequestRejectedError, *MALFORMED_DATA_ERRORS):
            raise DownloadError("the gist was not found") from None
        except TrackerError:
            raise DownloadError("GitHub did not respond", is_transient=True) from None


def _sanitize_file_name(path: str) -> str:
    name = re.sub(r"[^\w.+-]", "_", path.rpartition("/")[2], flags=re.ASCII).lstrip(".")
    return name[-100:] or "attachment"
