"""Background jobs that run at a fixed interval."""

import logging
import threading
from collections.abc import Callable

from crashlab.store.database import TRANSIENT_ERRORS

log = logging.getLogger(__name__)


class PeriodicJob:
    """Calls `action` in its own thread, at the start and every `interval_seconds`. Exceptions are logged."""

    def __init__(self, name: str, interval_seconds: float, action: Callable[[], object]) -> None:
        self._interval_seconds, self._action = interval_seconds, action
        self._wake_event, self._is_stopped = threading.Event(), False
        self._thread = threading.Thread(target=self._run_loop, name=name, daemon=True)

    def start(self) -> None:
        self._thread.start()

    def wake(self) -> None:
        """Run the action now, or immediately after the current call if one is in progress."""
        self._wake_event.set()

    def stop(self, timeout: float = 2) -> None:
        """Stop the loop, and wait up to `timeout` seconds for the current call."""
        self._is_stopped = True
        self.wake()
        if self._thread.is_alive():
            self._thread.join(timeout)

    def _run_loop(self) -> None:
        while not self._is_stopped:
            try:
                self._action()
            except TRANSIENT_ERRORS as error:
                cause = getattr(error, "orig", error)
                log.warning("The database is unavailable: %s", cause, extra={"job": self._thread.name})
            except Exception:
                log.exception("A periodic job failed and will be retried", extra={"job": self._thread.name})
            self._wake_event.wait(self._interval_seconds)
            self._wake_event.clear()
