"""Runs uv against the package indexes in pip's, uv's and crashlab's settings."""

import configparser
import os
import sys
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path

# Lazy: scripts/gpu-bundle omits uv, since a registered interpreter needs no install.
lazy from uv import find_uv_bin

from crashlab.primitives.errors import CouldNotRunError
from crashlab.settings.schema import Settings
from crashlab_worker.toolchains.installer import Installer


def read_pip_options() -> dict[str, str]:
    """Return the configuration that `pip install` would use, keyed by option name."""
    config_directory = Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config")
    explicit_file = os.environ.get("PIP_CONFIG_FILE", "")
    system_files = ["/etc/xdg/pip/pip.conf", "/etc/pip.conf"]
    user_files = [Path.home() / ".pip/pip.conf", config_directory / "pip/pip.conf"]
    parser = configparser.RawConfigParser()
    try:
        parser.read(
            []
            if explicit_file == os.devnull
            else [*system_files, *user_files, Path(sys.prefix, "pip.conf"), explicit_file]
        )
    except configparser.Error as error:
        # The parser's message quotes the line, which may contain a password.
        raise CouldNotRunError(
            "pip's configuration file is not valid; check it with `pip config list`."
        ) from error
    options = [item for name in ("global", "install") if name in parser for item in parser[name].items()]
    options += [(name[4:], value) for name, value in os.environ.items() if name.startswith("PIP_")]
    return {name.lower().replace("_", "-"): value for name, value in options if value}


class PackageIndexes:
    def __init__(self, installer: Installer, extra_links: Sequence[str] = ()) -> None:
        """`extra_links` are find-links locations in addition to the configured ones."""
        self.installer, self._extra_links = installer, extra_links
        self._pip_options = read_pip_options()
        self.certificates = self._pip_options.get("cert") or os.environ.get("REQUESTS_CA_BUNDLE")
        self.proxy = None if os.environ.get("HTTPS_PROXY") else self._pip_options.get("proxy")
        self.trusted_hosts = os.environ.get(
            "UV_INSECURE_HOST", self._pip_options.get("trusted-host", "")
        ).split()
        self.is_offline = self._pip_options.get("no-index", "").lower() in ("1", "true", "yes", "on")

    def run_uv_pip(self, *arguments: str | Path, stdin: str = "") -> str:
        """Run `uv pip`, and return its output.

        It is given crashlab's own interpreter, so that it never executes one with a submitter's packages.
        """
        fixed_options = ["--python", sys.executable, "--no-python-downloads", "--color", "never", "--quiet"]
        policy_options = ["--only-binary", ":all:", "--index-strategy", "unsafe-best-match"]
        if self.is_offline:
            policy_options.append("--no-index")
        return self.installer.run_on_host(
            [find_uv_bin(), "pip", *arguments, *fixed_options, *policy_options], self._uv_environment, stdin
        )

    @cached_property
    def locations(self) -> tuple[list[str], list[str]]:
        """The index URLs and the find-links locations, as uv reports them after reading its configuration."""
        lines = self.run_uv_pip(
            "compile", "-", "--emit-index-url", "--emit-find-links", "--no-header"
        ).splitlines()
        options = [line.split(maxsplit=1) for line in lines if line.startswith("--") and " " in line]
        indexes = [value for name, value in options if name.endswith("index-url") and not self.is_offline]
        return indexes, [value for name, value in options if name == "--find-links"]

    @cached_property
    def _uv_environment(self) -> dict[str, str]:
        # URLs may contain passwords, so they are passed in environment variables and never as arguments.
        links = [
            link
            for link in self._pip_options.get("find-links", "").split()
            if "://" in link or Path(link).exists()
        ]
        defaults = {
            "UV_SYSTEM_CERTS": "1",
            "SSL_CERT_FILE": self.certificates,
            "UV_INDEX_URL": self._pip_options.get("index-url"),
            "UV_INSECURE_HOST": " ".join(self.trusted_hosts),
            "UV_HTTP_TIMEOUT": "300",
            "HTTPS_PROXY": self.proxy,
        }
        extra_index_urls = os.environ.get("UV_EXTRA_INDEX_URL") or self._pip_options.get(
            "extra-index-url", ""
        )
        all_links = ",".join(
            filter(None, [os.environ.get("UV_FIND_LINKS") or ",".join(links), *self._extra_links])
        )
        return {
            **{name: value for name, value in defaults.items() if value and not os.environ.get(name)},
            **({"UV_FIND_LINKS": all_links} if all_links else {}),
            "UV_EXTRA_INDEX_URL": " ".join([*extra_index_urls.split(), *Settings.load().python_indexes]),
            "UV_CACHE_DIR": str(self.installer.get_download_directory("uv")),
            "UV_COMPILE_BYTECODE": "0",
            # A symlink would point outside the directory that is mounted in the sandbox.
            "UV_LINK_MODE": "hardlink",
        }
