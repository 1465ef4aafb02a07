"""The default locations of crashlab's data and cache."""

import os
from pathlib import Path


def get_home_directory() -> Path:
    """Return the directory of `crashlab.toml`, the SQLite database and the local service's state files."""
    home = os.environ.get("CRASHLAB_HOME") or _get_xdg_directory("XDG_DATA_HOME", ".local/share")
    return Path(home).absolute()


def get_default_cache_directory() -> Path:
    return _get_xdg_directory("XDG_CACHE_HOME", ".cache")


def _get_xdg_directory(variable: str, default_subpath: str) -> Path:
    return Path(os.environ.get(variable) or Path.home() / default_subpath) / "crashlab"
