"""Limits how many runs a token may have queued, and how many it may submit per minute."""

import math
import time

from sqlalchemy import Connection, bindparam, func, select

from crashlab.primitives.files import MAX_UPLOAD_BYTES
from crashlab.primitives.formatting import format_count
from crashlab.primitives.units import format_size
from crashlab.store.access import Caller
from crashlab.store.database import acquire_lock
from crashlab.store.schema.tables import runs

_QUEUE_FULL_RETRY_SECONDS = 10
_MAX_QUEUED_BYTES = 4 * MAX_UPLOAD_BYTES

_HAS_OWNER = runs.c.owner == bindparam("caller_name")
_SELECT_QUEUED_TOTALS = select(func.count(), func.coalesce(func.sum(runs.c.stored_bytes), 0)).where(
    _HAS_OWNER, runs.c.state == "queued"
)
_SELECT_RECENT_CREATION = (
    select(runs.c.created_at)
    .where(_HAS_OWNER)
    .order_by(runs.c.number.desc())
    .offset(bindparam("offset"))
    .limit(1)
)


class QuotaExceededError(Exception):
    """A token has reached a quota. `retry_after` is in seconds."""

    def __init__(self, message: str, retry_after: float) -> None:
        super().__init__(message)
        self.retry_after = max(1, math.ceil(retry_after))


def enforce_quotas(connection: Connection, caller: Caller, size: int) -> None:
    """Raise `QuotaExceededError` unless `caller` may queue another run with `size` bytes of files.

    Inside a transaction, this locks the caller's quotas until the transaction ends.
    """
    if caller.max_queued or caller.runs_per_minute:
        acquire_lock(connection, f"limits of {caller.name}")
    if caller.max_queued:
        queued_count, queued_bytes = connection.execute(
            _SELECT_QUEUED_TOTALS, {"caller_name": caller.name}
        ).one()
        if queued_count >= caller.max_queued or queued_bytes + size > _MAX_QUEUED_BYTES:
            raise QuotaExceededError(
                f"this token may have {format_count(caller.max_queued, 'run')} waiting, "
                f"with {format_size(_MAX_QUEUED_BYTES)} of files; wait for one to start",
                _QUEUE_FULL_RETRY_SECONDS,
            )
    if caller.runs_per_minute:
        window_start = connection.scalar(
            _SELECT_RECENT_CREATION, {"caller_name": caller.name, "offset": caller.runs_per_minute - 1}
        )
        if window_start and (retry_after := window_start + 60 - time.time()) > 0:
            raise QuotaExceededError(
                f"this token may submit {format_count(caller.runs_per_minute, 'run')} a minute", retry_after
            )
