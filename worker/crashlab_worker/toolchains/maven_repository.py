"""Locates jars on Maven Central, or on its mirror in the user's settings.xml, without running Maven."""

import os
import re
import ssl
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import unquote, urlsplit
from xml.etree import ElementTree

lazy import httpx

from crashlab.primitives.errors import CouldNotRunError
from crashlab_worker.toolchains.installer import Installer
from crashlab_worker.toolchains.maven import Artifact
from crashlab_worker.toolchains.remote_archives import ArchiveLocation

CENTRAL_URL = "https://repo.maven.apache.org/maven2"


@dataclass(frozen=True)
class MavenRepository:
    url: str = CENTRAL_URL
    credentials: tuple[str, str] | None = field(default=None, repr=False)
    proxy_url: str | None = None
    proxy_credentials: tuple[str, str] | None = field(default=None, repr=False)
    is_offline: bool = False

    def locate_jar(self, installer: Installer, artifact: Artifact) -> ArchiveLocation:
        group, name, version, _ = artifact
        relative_path = f"{group.replace('.', '/')}/{name}/{version}/{name}-{version}.jar"
        url_parts = urlsplit(self.url)
        is_local = url_parts.scheme == "file"
        root = Path(unquote(url_parts.path)) if is_local else installer.get_download_directory("maven")
        return ArchiveLocation(f"{self.url}/{relative_path}", path=root / relative_path)

    def create_http_client(self) -> httpx.Client:
        """Return an HTTP client for the repository. Raises `ConnectionError` if the settings forbid network
        access.
        """
        if self.is_offline:
            raise ConnectionError("settings.xml has offline=true")
        proxy = httpx.Proxy(self.proxy_url, auth=self.proxy_credentials) if self.proxy_url else None
        return httpx.Client(
            verify=ssl.create_default_context(), auth=self.credentials, proxy=proxy, follow_redirects=True
        )


def read_maven_repository(settings_path: Path) -> MavenRepository:
    """Return the repository that Maven would use for Central. Raises `CouldNotRunError` for invalid XML."""
    if not settings_path.is_file():
        return MavenRepository()
    try:
        settings = ElementTree.parse(settings_path).getroot()
    except (ElementTree.ParseError, OSError) as error:
        raise CouldNotRunError(f"Maven's settings.xml could not be read: {error}.") from error
    mirrors = settings.findall("{*}mirrors/{*}mirror")
    # Maven prefers a mirror that names the repository to one that matches it by a pattern.
    mirrors.sort(key=lambda mirror: _get_text(mirror, "mirrorOf") != "central")
    mirror = next(filter(_is_mirror_of_central, mirrors), None)
    url_parts = urlsplit(_get_text(mirror, "url").rstrip("/") or CENTRAL_URL)
    servers = {_get_text(server, "id"): server for server in settings.findall("{*}servers/{*}server")}
    credentials = _get_credentials(servers.get(_get_text(mirror, "id") or "central"))
    if url_parts.username:
        credentials = unquote(url_parts.username), unquote(url_parts.password or "")
    proxies = settings.findall("{*}proxies/{*}proxy")
    proxy = next((proxy for proxy in proxies if _is_proxy_for(proxy, url_parts.hostname or "")), None)
    return MavenRepository(
        url_parts._replace(netloc=url_parts.netloc.rpartition("@")[2]).geturl(),
        credentials,
        None if proxy is None else f"http://{_get_text(proxy, 'host')}:{_get_text(proxy, 'port') or 8080}",
        _get_credentials(proxy),
        is_offline=_get_text(settings, "offline") == "true",
    )


def _get_text(element: ElementTree.Element | None, tag: str) -> str:
    text = "" if element is None else element.findtext(f"{{*}}{tag}", "").strip()
    return re.sub(r"\$\{env\.(\w+)\}", lambda match: os.environ.get(match[1], ""), text)


def _get_credentials(element: ElementTree.Element | None) -> tuple[str, str] | None:
    username = _get_text(element, "username")
    return (username, _get_text(element, "password")) if username else None


def _is_mirror_of_central(mirror: ElementTree.Element) -> bool:
    patterns = {pattern.strip() for pattern in _get_text(mirror, "mirrorOf").split(",")}
    return "!central" not in patterns and not patterns.isdisjoint({"central", "*", "external:*"})


def _is_proxy_for(proxy: ElementTree.Element, host: str) -> bool:
    excluded_hosts = _get_text(proxy, "nonProxyHosts").split("|")
    return _get_text(proxy, "active") != "false" and not any(
        re.fullmatch(re.escape(pattern.strip()).replace(r"\*", ".*"), host) for pattern in excluded_hosts
    )
