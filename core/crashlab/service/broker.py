"""Redis notifications: new runs and cancellations for workers, and run changes for the API.

The database is the source of truth, and is polled, so a dropped message only causes a short delay.
"""

import logging
from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import Any
from urllib.parse import quote, urlsplit

import redis
from celery import Celery
from kombu.exceptions import OperationalError
from redis.backoff import NoBackoff
from redis.retry import Retry

from crashlab.domain.case import Device
from crashlab.primitives.errors import InvalidInputError

TAKE_RUN_TASK = "crashlab.take_run"
CHANGES_CHANNEL = "crashlab:changes"
_CANCELLATIONS_CHANNEL = "crashlab:cancellations"
_CONNECTION_OPTIONS = {"socket_timeout": 2, "socket_connect_timeout": 2, "health_check_interval": 10}

log = logging.getLogger(__name__)


class Broker:
    """A Celery application and a pub/sub client on one Redis server."""

    def __init__(self, url: str | None) -> None:
        if not url or urlsplit(url).scheme not in ("redis", "rediss", "unix"):
            raise InvalidInputError(
                "redis_url", "set CRASHLAB_REDIS_URL to redis://HOST, rediss://HOST or unix:///SOCKET"
            )
        self.url = url
        try:
            self._redis = redis.Redis.from_url(url, retry=Retry(NoBackoff(), 1), **_CONNECTION_OPTIONS)
            # Opens no socket, but rejects an unknown query parameter in `url`.
            pool = self._redis.connection_pool
            pool.connection_class(**pool.connection_kwargs)
            celery_settings = _build_celery_settings(urlsplit(url).scheme, pool.connection_kwargs)
        except (ValueError, TypeError, redis.RedisError) as error:
            raise InvalidInputError("redis_url", f"is not a valid Redis URL: {error}") from None
        self.celery = Celery("crashlab", set_as_current=False, fixups=[])
        self.celery.conf.update(
            **celery_settings,
            broker_transport_options={**_CONNECTION_OPTIONS, "max_retries": 0},
            broker_connection_retry_on_startup=True,
            broker_connection_max_retries=None,
            task_ignore_result=True,
            task_publish_retry=False,
            # A dropped message does not affect its run, so prefetch is unlimited and no message waits behind a
            # long run.
            worker_prefetch_multiplier=0,
            worker_cancel_long_running_tasks_on_connection_loss=False,
            worker_enable_remote_control=False,
            worker_hijack_root_logger=False,
            worker_redirect_stdouts=False,
        )

    def offer_run(self, run_id: str, queue: Device, decline_count: int = 0) -> None:
        """Notify one worker of a queued run.

        `decline_count` is the number of workers that had no capacity for it.
        """
        try:
            self.celery.send_task(TAKE_RUN_TASK, (run_id, queue, decline_count), queue=queue)
        except (OperationalError, redis.RedisError, OSError) as error:
            log.warning(
                "Redis is unreachable; workers will find the run by polling: %s", error, extra={"run": run_id}
            )

    def publish_change(self, run_id: str) -> None:
        """Notify the API's subscribers that the run `run_id` has changed."""
        try:
            self._redis.publish(CHANGES_CHANNEL, run_id)
        except redis.RedisError as error:
            log.debug("Redis is unreachable: %s", error, extra={"run": run_id})

    def publish_cancellation(self) -> None:
        with suppress(redis.RedisError):
            self._redis.publish(_CANCELLATIONS_CHANNEL, "")

    def listen_for_cancellations(self, callback: Callable[[], None]) -> None:
        """Call `callback` for each cancellation, and once on subscribing, since earlier messages are not
        replayed.

        Returns when the connection to Redis fails.
        """
        with suppress(redis.RedisError, OSError), self._redis.pubsub() as subscription:
            subscription.subscribe(_CANCELLATIONS_CHANNEL)
            while True:
                if subscription.get_message(timeout=10):
                    callback()

    def is_reachable(self) -> bool:
        try:
            return bool(self._redis.ping())
        except redis.RedisError:
            return False

    def close(self) -> None:
        self.celery.close()
        self._redis.close()


def _build_celery_settings(scheme: str, options: Mapping[str, Any]) -> dict[str, Any]:
    """Return Celery's broker settings for the server in `options`, which redis-py parsed from the URL.

    kombu parses a URL differently: it rejects `?db=`, and by default verifies no certificate.
    """
    username, password = (quote(options.get(name) or "", safe="") for name in ("username", "password"))
    credentials, database = f"{username}:{password}@" if username or password else "", options.get("db", 0)
    if scheme == "unix":
        if "path" not in options:
            raise ValueError("unix:// must be followed by the path of a socket")
        return {"broker_url": f"redis+socket://{credentials}{quote(options['path'])}?virtual_host={database}"}
    host = options.get("host", "localhost")
    address = f"{f'[{host}]' if ':' in host else host}:{options.get('port', 6379)}"
    settings: dict[str, Any] = {"broker_url": f"{scheme}://{credentials}{address}/{database}"}
    if scheme == "rediss":
        tls_options = {name: value for name, value in options.items() if name.startswith("ssl_")}
        settings["broker_use_ssl"] = {"ssl_cert_reqs": "required", "ssl_check_hostname": True, **tls_options}
    return settings
