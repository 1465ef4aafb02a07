"""The state files that `crashlab serve` writes to CRASHLAB_HOME, so that `crashlab submit` needs no settings."""

import sys
from pathlib import Path
lazy import fcntl

from crashlab.settings.directories import get_home_directory


def get_url_path() -> Path:
    return get_home_directory() / "url"


def get_lock_path() -> Path:
    return get_home_directory() / "serve.lock"


def find_running_service_url() -> str | None:
    """Return the URL of the running local service, or None.

    The URL file remains after a service is killed, so the lock determines whether the service is running.
    """
    if sys.platform == "win32":
        return None
    try:
        with get_lock_path().open() as lock_file:
            fcntl.flock(lock_file, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except BlockingIOError:
        return read_state_file(get_url_path())
    except FileNotFoundError:
        return None
    return None


def get_token_path() -> Path:
    return get_home_directory() / "admin-token"


def read_state_file(path: Path) -> str | None:
    try:
        return path.read_text().strip() or None
    except FileNotFoundError:
        return None
