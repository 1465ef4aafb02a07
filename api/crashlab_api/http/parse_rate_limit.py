"""Limits how often a token may have a case or report parsed.

The run quota does not cover this, because previews and invalid submissions create no run.
"""

import threading
import time
from collections import defaultdict, deque

from crashlab.store.access import Caller
from crashlab.store.runs.quotas import QuotaExceededError

# The site requests a preview at each pause in typing, at most twice a second.
_EXTRA_PARSES_PER_MINUTE = 120


class ParseRateLimiter:
    """Sliding one-minute window per caller. Each API process counts separately."""

    def __init__(self) -> None:
        self._timestamps: defaultdict[str, deque[float]] = defaultdict(deque)
        self._lock = threading.Lock()

    def record_parse(self, caller: Caller) -> None:
        """Count one parse. Raises `QuotaExceededError` above `runs_per_minute` + `_EXTRA_PARSES_PER_MINUTE`."""
        if not caller.runs_per_minute:
            return
        max_parses, now = caller.runs_per_minute + _EXTRA_PARSES_PER_MINUTE, time.monotonic()
        with self._lock:
            timestamps = self._timestamps[caller.name]
            while timestamps and timestamps[0] <= now - 60:
                timestamps.popleft()
            if len(timestamps) >= max_parses:
                raise QuotaExceededError(
                    f"this token is limited to {max_parses} parsed cases or reports per minute",
                    timestamps[0] + 60 - now,
                )
            timestamps.append(now)
