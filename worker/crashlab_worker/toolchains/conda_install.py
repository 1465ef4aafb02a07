"""Solves and installs one conda environment. Runs as a subprocess, with a JSON request on stdin."""

import asyncio
import json
import os
import sys
from pathlib import Path

import rattler
import yaml

CHANNEL = "conda-forge"


def get_channel() -> str:
    """Return the conda-forge channel, at the mirror in the user's conda configuration if there is one."""
    settings: dict[str, object] = {}
    for path in ("/etc/conda/.condarc", "~/.config/conda/.condarc", "~/.condarc", os.environ.get("CONDARC")):
        if path and (file := Path(path).expanduser()).is_file():
            settings |= yaml.safe_load(file.read_bytes()) or {}
    custom_channels = settings.get("custom_channels")
    base_url = (
        (custom_channels.get(CHANNEL) if isinstance(custom_channels, dict) else None)
        or os.environ.get("CONDA_CHANNEL_ALIAS")
        or settings.get("channel_alias")
    )
    return f"{str(base_url).rstrip('/')}/{CHANNEL}" if base_url else CHANNEL


async def install_environment(specs: list[str], platform: str | None, prefix: str, cache: str) -> None:
    target = rattler.Subdir(platform) if platform else rattler.Subdir.current()
    records = await rattler.solve(
        [get_channel()],
        specs,
        gateway=rattler.Gateway(cache_dir=Path(cache, "repodata")),
        platforms=[target, rattler.Subdir("noarch")],
        virtual_packages=_detect_virtual_packages(platform),
    )
    await rattler.install(
        records,
        Path(prefix),
        cache_dir=Path(cache, "packages"),
        platform=target,
        show_progress=False,
        execute_link_scripts=False,
    )


def _detect_virtual_packages(platform: str | None) -> list[rattler.GenericVirtualPackage]:
    if platform and platform.startswith("win"):
        name, version = rattler.PackageName("__win"), rattler.Version("10")
        return [rattler.GenericVirtualPackage(name, version, rattler.BuildString("0"))]
    return [package.into_generic() for package in rattler.VirtualPackage.detect()]


if __name__ == "__main__":
    try:
        asyncio.run(install_environment(**json.load(sys.stdin)))
    except Exception as error:
        sys.exit(str(error))
    # rattler's threads can crash the interpreter while it shuts down.
    os._exit(0)
