"""Cooperative cancellation of a run."""

import threading
import time
from collections.abc import Callable

from crashlab.primitives.errors import RunCancelledError

_POLL_INTERVAL_SECONDS = 0.05


class CancellationToken:
    """A thread-safe request to stop. It is cancelled after `cancel()`, or while `condition` returns True."""

    def __init__(self, condition: Callable[[], bool] | None = None) -> None:
        self._event = threading.Event()
        self._condition = condition

    @property
    def is_cancelled(self) -> bool:
        return self._event.is_set() or (self._condition is not None and self._condition())

    def cancel(self) -> None:
        self._event.set()

    def raise_if_cancelled(self) -> None:
        if self.is_cancelled:
            raise RunCancelledError

    def wait(self, timeout: float) -> bool:
        """Block until the token is cancelled or `timeout` seconds elapse. Return whether it is cancelled."""
        if self._condition is None:
            return self._event.wait(timeout)
        deadline = time.monotonic() + timeout
        while not self.is_cancelled and (remaining_seconds := deadline - time.monotonic()) > 0:
            self._event.wait(min(remaining_seconds, _POLL_INTERVAL_SECONDS))
        return self.is_cancelled

    def with_condition(self, condition: Callable[[], bool]) -> CancellationToken:
        """Return a child token that is also cancelled while `condition` is true. It never cancels its parent."""
        return CancellationToken(lambda: self.is_cancelled or condition())
