"""Caches the results of package index queries, so that a cached toolchain needs no network."""

import hashlib
import json
import math
import tempfile
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

from crashlab.primitives.errors import CouldNotRunError
from crashlab_worker.toolchains.installer import Installer

ONE_DAY_SECONDS = 24 * 3600.0
NO_EXPIRY = math.inf


def get_cached_value(installer: Installer, key: Any, fetch_value: Callable[[], tuple[Any, float]]) -> Any:
    """Return the cached value for `key`, or call `fetch_value`, which returns a value and its TTL in seconds.

    The key and the value must be JSON-serializable. If the indexes are unreachable, an expired value is used for
    another day.
    """
    try:
        entry = json.loads(_get_entry_path(installer, key).read_bytes())
    except OSError, ValueError:
        entry = None
    if entry and entry["until"] > time.time():
        return entry["answer"]
    try:
        value, ttl_seconds = fetch_value()
    except CouldNotRunError:
        if not entry:
            raise
        value, ttl_seconds = entry["answer"], ONE_DAY_SECONDS
    store_value(installer, key, value, ttl_seconds)
    return value


def store_value(installer: Installer, key: Any, value: Any, ttl_seconds: float) -> None:
    path = _get_entry_path(installer, key)
    # If the disk is full, the only cost is that the query is repeated.
    with suppress(OSError), tempfile.TemporaryDirectory(dir=path.parent) as directory:
        staged_path = Path(directory, path.name)
        staged_path.write_text(json.dumps({"answer": value, "until": time.time() + ttl_seconds}))
        staged_path.replace(path)


def _get_entry_path(installer: Installer, key: Any) -> Path:
    digest = hashlib.sha256(json.dumps(key, sort_keys=True).encode()).hexdigest()
    # The names "answers", "answer" and "until" are persisted in existing caches.
    return installer.get_download_directory("answers") / f"{digest[:32]}.json"
