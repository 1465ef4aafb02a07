"""Delivers workers' run-change notifications from Redis to waiting requests and listeners."""

import asyncio
from collections import defaultdict
from collections.abc import AsyncGenerator, Callable, Iterator
from contextlib import contextmanager, suppress

import redis.asyncio
lazy import tenacity

from crashlab.service.broker import CHANGES_CHANNEL

# Notifications are not delivered while Redis is down, so waiters also poll at this interval.
_POLL_INTERVAL_SECONDS = 1
_RECONNECT_DELAY_SECONDS = 1


class RunNotifier:
    def __init__(self, redis_url: str) -> None:
        self._redis_url = redis_url
        self._waiters: defaultdict[str, set[asyncio.Event]] = defaultdict(set)
        # Each callback receives the id of every run that changes, and must not block.
        self.listeners: list[Callable[[str], None]] = []
        # Set at server shutdown, so that waiting requests end with a response.
        self.closing = False

    async def listen(self) -> None:
        """Dispatch notifications until cancelled, reconnecting whenever Redis fails."""
        reconnect = tenacity.AsyncRetrying(
            retry=tenacity.retry_if_exception_type((redis.RedisError, OSError)),
            wait=tenacity.wait_fixed(_RECONNECT_DELAY_SECONDS),
        )
        await reconnect(self._dispatch_notifications)

    async def watch_run(
        self, run_id: str, timeout: float, initial_timeout: float = 0
    ) -> AsyncGenerator[None]:
        """Yield within `initial_timeout`, then whenever run `run_id` may have changed, and last at `timeout`."""
        clock = asyncio.get_running_loop().time
        deadline, wait_timeout = clock() + timeout, min(timeout, initial_timeout)
        with self._register_waiter(run_id) as change_event:
            while True:
                if wait_timeout:
                    with suppress(TimeoutError):
                        async with asyncio.timeout(wait_timeout):
                            await change_event.wait()
                change_event.clear()
                yield
                wait_timeout = min(deadline - clock(), _POLL_INTERVAL_SECONDS)
                if wait_timeout <= 0 or self.closing:
                    return

    async def _dispatch_notifications(self) -> None:
        client = redis.asyncio.Redis.from_url(self._redis_url, health_check_interval=10)
        async with client, client.pubsub(ignore_subscribe_messages=True) as subscription:
            await subscription.subscribe(CHANGES_CHANNEL)
            while True:
                if message := await subscription.get_message(timeout=10):
                    self._notify_subscribers(message["data"].decode(errors="replace"))

    def _notify_subscribers(self, run_id: str) -> None:
        for listener in self.listeners:
            listener(run_id)
        for waiter in self._waiters.get(run_id, ()):
            waiter.set()

    @contextmanager
    def _register_waiter(self, run_id: str) -> Iterator[asyncio.Event]:
        change_event = asyncio.Event()
        self._waiters[run_id].add(change_event)
        try:
            yield change_event
        finally:
            self._waiters[run_id].remove(change_event)
            if not self._waiters[run_id]:
                del self._waiters[run_id]
