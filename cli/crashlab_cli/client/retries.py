"""Retries requests while the service is restarting, overloaded or unreachable."""

import time
from collections.abc import Callable

import httpx
lazy import tenacity

from crashlab_cli.output.terminal import print_progress

# The long timeout applies once the service has responded, since it is then probably restarting. The short timeout
# applies before any response, since the service is then probably not running.
_RESTART_TIMEOUT_SECONDS = 120
_FIRST_CONTACT_TIMEOUT_SECONDS = 2
_DEFAULT_DELAY_SECONDS = 1


class RetryableError(Exception):
    """A transient failure. The request may be retried after `delay_seconds`."""

    def __init__(self, reason: str, delay_seconds: int = _DEFAULT_DELAY_SECONDS) -> None:
        super().__init__(reason)
        self.delay_seconds = delay_seconds


RETRYABLE_ERRORS = (httpx.TransportError, RetryableError)


class RetryPolicy:
    """Retries until the delays between attempts add up to a timeout."""

    def __init__(self) -> None:
        self._timeout: float = _FIRST_CONTACT_TIMEOUT_SECONDS
        self._total_delay = 0.0

    def record_response(self) -> None:
        """Extend the timeout, now that the service is known to exist."""
        self._timeout = _RESTART_TIMEOUT_SECONDS

    def call_with_retries[Value](self, send_request: Callable[[], Value]) -> Value:
        """Return `send_request()`. On timeout, raises the last of its RETRYABLE_ERRORS."""
        self._total_delay = 0
        # The first attempt bypasses tenacity, whose import would slow every `crashlab submit`.
        try:
            return self._run_attempt(send_request)
        except RETRYABLE_ERRORS as error:
            pending_errors = [error]

        def resume_attempts() -> Value:
            if pending_errors:
                raise pending_errors.pop()
            return self._run_attempt(send_request)

        retrying = tenacity.Retrying(
            retry=tenacity.retry_if_exception_type(RETRYABLE_ERRORS),
            wait=_get_delay,
            stop=lambda _: self._total_delay >= self._timeout,
            before_sleep=self._record_retry,
            reraise=True,
        )
        return retrying(resume_attempts)

    def _run_attempt[Value](self, send_request: Callable[[], Value]) -> Value:
        started_at = time.monotonic()
        try:
            return send_request()
        finally:
            # An attempt that lasted longer than `_RESTART_TIMEOUT_SECONDS` was a healthy event stream, so its
            # failure is a new outage and resets `_total_delay`.
            if time.monotonic() - started_at > _RESTART_TIMEOUT_SECONDS:
                self._total_delay = 0

    def _record_retry(self, state: tenacity.RetryCallState) -> None:
        if not self._total_delay:
            print_progress(f"Retrying: {_get_error(state)}")
        self._total_delay += state.upcoming_sleep


def _get_delay(state: tenacity.RetryCallState) -> float:
    error = _get_error(state)
    return error.delay_seconds if isinstance(error, RetryableError) else _DEFAULT_DELAY_SECONDS


def _get_error(state: tenacity.RetryCallState) -> BaseException | None:
    return state.outcome.exception() if state.outcome else None
