"""Lists a distribution's wheels on the package indexes."""

import platform
import re
import ssl
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import date
from html.parser import HTMLParser
from pathlib import Path
from typing import Any
from urllib.parse import unquote, urljoin, urlsplit

import httpx
from packaging.specifiers import InvalidSpecifier, SpecifierSet
from packaging.tags import Tag
from packaging.utils import canonicalize_name, parse_wheel_filename
from packaging.version import Version

from crashlab.domain.case import System
from crashlab.primitives.errors import CouldNotRunError
from crashlab_worker.toolchains.indexes import PackageIndexes

# The newest glibc 2.x that a wheel may require: 2.35 is Ubuntu 22.04's, and older than Debian 12's.
GLIBC_MINOR = 35
_TIMEOUT_SECONDS = 60.0
_ACCEPT_HEADER = "application/vnd.pypi.simple.v1+json, text/html;q=0.5"


@dataclass(frozen=True)
class Wheel:
    version: Version
    tags: frozenset[Tag]
    upload_date: date | None = None
    requires_python: str = ""
    yanked: bool = False
    # The URL has no credentials.
    url: str = field(default="", compare=False)
    size: int | None = field(default=None, compare=False)

    def get_python_minors(self, system: System) -> set[int]:
        """Return the minor versions of CPython 3 that the wheel was built for."""
        return {
            int(tag.interpreter[3:])
            for tag in self.tags
            if re.fullmatch(r"cp3\d+", tag.interpreter) and _matches_platform(tag, system)
        }

    def is_compatible(self, python_minor: int, system: System) -> bool:
        with suppress(InvalidSpecifier):
            if f"3.{python_minor}.99" not in SpecifierSet(self.requires_python):
                return False
        return any(_matches_platform(tag, system) and _matches_python(tag, python_minor) for tag in self.tags)


def _matches_platform(tag: Tag, system: System) -> bool:
    if tag.abi.endswith("t"):
        return False
    if system == "windows" or tag.platform == "any":
        return tag.platform in ("any", "win_amd64")
    match = re.fullmatch(rf"(?:linux|manylinux\d+|manylinux_2_(\d+))_{platform.machine()}", tag.platform)
    return match is not None and int(match[1] or 0) <= GLIBC_MINOR


def _matches_python(tag: Tag, python_minor: int) -> bool:
    match = re.fullmatch(r"(py|cp)3(\d*)", tag.interpreter)
    if not match:
        return False
    minor = int(match[2] or 0)
    return minor <= python_minor if match[1] == "py" or tag.abi == "abi3" else minor == python_minor


def list_wheels(indexes: PackageIndexes, name: str) -> list[Wheel]:
    """Return the wheels of `name`.

    Raises `CouldNotRunError` if any index is unreachable, as the list may be incomplete.
    """
    name = canonicalize_name(name)
    index_urls, links = indexes.locations
    page_urls = [*(f"{index_url.rstrip('/')}/{name}/" for index_url in index_urls), *links]
    return [wheel for page_url in page_urls for wheel in list_page_wheels(indexes, name, page_url)]


def list_page_wheels(
    indexes: PackageIndexes, name: str, page_url: str, timeout: float = _TIMEOUT_SECONDS
) -> list[Wheel]:
    """Return the wheels of `name` on one page. Raises `CouldNotRunError` if it is unreachable."""
    return list(_parse_wheels(name, _fetch_file_list(indexes, page_url, timeout)))


def probe_download(indexes: PackageIndexes, url: str, timeout: float) -> None:
    """Raise `CouldNotRunError` unless the host of `url` responds. A request for credentials is a response."""
    try:
        with (
            create_index_client(indexes, url, timeout) as client,
            client.stream("GET", url, headers={"Range": "bytes=0-0"}) as response,
        ):
            if response.status_code != httpx.codes.UNAUTHORIZED:
                response.raise_for_status()
    except (httpx.HTTPError, OSError) as error:
        raise CouldNotRunError(f"{url} could not be downloaded: {error}.") from error


def _parse_wheels(name: str, files: list[dict[str, Any]]) -> Iterator[Wheel]:
    for file in files:
        with suppress(ValueError):
            distribution, version, _, tags = parse_wheel_filename(file["filename"])
            upload_date = date.fromisoformat(file["upload-time"][:10]) if file.get("upload-time") else None
            if distribution == name:
                yield Wheel(
                    version,
                    tags,
                    upload_date,
                    file.get("requires-python") or "",
                    bool(file.get("yanked")),
                    _normalize_file_url(file["page-url"], file.get("url", "")),
                    int(file["size"]) if file.get("size") else None,
                )


def _normalize_file_url(page_url: str, link: str) -> str:
    url_parts = urlsplit(urljoin(page_url, link))
    return url_parts._replace(netloc=url_parts.netloc.rpartition("@")[2], fragment="").geturl()


def create_index_client(indexes: PackageIndexes, url: str, timeout: float = _TIMEOUT_SECONDS) -> httpx.Client:
    """Return a client for the host of `url`, with the credentials of the index on that host, if it has any."""
    url_parts = urlsplit(url)
    host = url_parts.netloc.rpartition("@")[2]
    is_trusted = not {host, url_parts.hostname}.isdisjoint(indexes.trusted_hosts)
    index_urls, links = indexes.locations
    credentials = (
        httpx.BasicAuth(unquote(parts.username), unquote(parts.password or ""))
        for parts in map(urlsplit, [url, *index_urls, *links])
        if parts.username and (parts.scheme, parts.netloc.rpartition("@")[2]) == (url_parts.scheme, host)
    )
    return httpx.Client(
        verify=False if is_trusted else _create_ssl_context(indexes),
        auth=next(credentials, None) or _get_netrc_auth(),
        follow_redirects=True,
        timeout=timeout,
        proxy=indexes.proxy if url_parts.scheme == "https" else None,
    )


def _fetch_file_list(indexes: PackageIndexes, page_url: str, timeout: float) -> list[dict[str, Any]]:
    url_parts = urlsplit(page_url)
    if url_parts.scheme in ("", "file"):
        paths = Path(unquote(url_parts.path)).absolute().glob("*.whl")
        return [{"filename": path.name, "page-url": "", "url": path.as_uri()} for path in paths]
    host = url_parts.netloc.rpartition("@")[2]
    try:
        with create_index_client(indexes, page_url, timeout) as client:
            response = client.get(page_url, headers={"Accept": _ACCEPT_HEADER})
        # Some indexes, such as PyTorch's, return 403 for an unknown name.
        if response.status_code in (403, 404):
            return []
        if response.is_error:
            raise CouldNotRunError(f"The package index at {host} returned HTTP {response.status_code}.")
        is_json = "json" in response.headers.get("content-type", "")
        files = response.json()["files"] if is_json else _parse_links(response.text)
    except (httpx.RequestError, OSError, ValueError, KeyError) as error:
        raise CouldNotRunError(f"The package index at {host} could not be read: {error}.") from error
    return [{**file, "page-url": str(response.url)} for file in files]


def _parse_links(page: str) -> list[dict[str, Any]]:
    parser = _LinkParser()
    parser.feed(page)
    return parser.files


def _create_ssl_context(indexes: PackageIndexes) -> ssl.SSLContext:
    context = ssl.create_default_context()
    if indexes.certificates:
        context.load_verify_locations(indexes.certificates)
    return context


def _get_netrc_auth() -> httpx.Auth | None:
    return httpx.NetRCAuth() if (Path.home() / ".netrc").is_file() else None


class _LinkParser(HTMLParser):
    """Converts an index's HTML page to the file records of the JSON API."""

    def __init__(self) -> None:
        super().__init__()
        self.files: list[dict[str, Any]] = []

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        attributes = {name.removeprefix("data-"): value for name, value in attrs}
        if tag == "a" and (link := attributes.get("href")):
            filename = unquote(urlsplit(link).path.rpartition("/")[2])
            self.files.append(
                {**attributes, "filename": filename, "url": link, "yanked": "yanked" in attributes}
            )
