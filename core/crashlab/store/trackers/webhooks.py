"""Webhook deliveries from trackers, each stored once."""

import time
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from sqlalchemy import case, func, select

from crashlab.store.database import Database, acquire_lock, build_upsert
from crashlab.store.schema.tracker_tables import threads as thread_rows
from crashlab.store.schema.tracker_tables import webhooks
from crashlab.store.trackers import threads

_RETENTION_SECONDS = 7 * 86400
_MAX_WEBHOOKS_PER_THREAD = 50


@dataclass(frozen=True)
class Webhook:
    tracker: str
    # A hash of the body. Most trackers do not sign the delivery id, and one changes it on each retry.
    digest: str
    thread: str
    project: str
    sender: str
    payload: Any


@dataclass(frozen=True)
class StoredWebhook:
    number: int
    handled: bool
    payload: Any


def store_webhook(database: Database, webhook: Webhook, max_per_minute: int) -> bool:
    """Store `webhook` and schedule a read of its thread. Return False for a redelivery.

    The read is delayed if the sender has exceeded `max_per_minute`.
    """
    sender_query = select(webhooks.c.due_at).where(
        webhooks.c.tracker == webhook.tracker, webhooks.c.sender == webhook.sender
    )
    fields = {name: value for name, value in vars(webhook).items() if name != "project"}
    with database.begin_transaction() as connection:
        acquire_lock(connection, f"webhooks of {webhook.tracker}")
        window_start = connection.scalar(
            sender_query.order_by(webhooks.c.due_at.desc()).offset(max_per_minute - 1).limit(1)
        )
        due_at = max(time.time(), (window_start or 0) + 60)
        insert = build_upsert(connection, webhooks).values(**fields, due_at=due_at, handled=False)
        if connection.scalar(insert.on_conflict_do_nothing().returning(webhooks.c.number)) is None:
            return False
        threads.ensure_thread(connection, webhook.tracker, webhook.thread, webhook.project)
        read_at = case((thread_rows.c.read_at < due_at, thread_rows.c.read_at), else_=due_at)
        thread_filter = (thread_rows.c.tracker == webhook.tracker, thread_rows.c.key == webhook.thread)
        connection.execute(thread_rows.update().where(*thread_filter).values(read_at=read_at))
    return True


def list_webhooks(database: Database, thread: threads.TrackerThread) -> list[StoredWebhook]:
    """Return the thread's latest webhooks, oldest first."""
    query = select(webhooks.c.number, webhooks.c.handled, webhooks.c.payload).where(
        *_build_thread_filters(thread)
    )
    with database.connect() as connection:
        rows = connection.execute(
            query.order_by(webhooks.c.number.desc()).limit(_MAX_WEBHOOKS_PER_THREAD)
        ).all()
    return [StoredWebhook(*row) for row in reversed(rows)]


def mark_webhooks_handled(
    database: Database, thread: threads.TrackerThread, known_webhooks: Sequence[StoredWebhook]
) -> None:
    """Mark `known_webhooks` as handled. The thread stays due only for webhooks that arrived after them."""
    pending_filters = (*_build_thread_filters(thread), ~webhooks.c.handled)
    latest_number = known_webhooks[-1].number if known_webhooks else 0
    next_due = select(func.min(webhooks.c.due_at)).where(*pending_filters).scalar_subquery()
    with database.begin_transaction() as connection:
        acquire_lock(connection, f"webhooks of {thread.tracker}")
        connection.execute(
            webhooks.update().where(*pending_filters, webhooks.c.number <= latest_number).values(handled=True)
        )
        thread_filter = thread_rows.c.number == thread.number
        connection.execute(thread_rows.update().where(thread_filter).values(read_at=next_due))


def delete_old_webhooks(database: Database, tracker: str) -> None:
    filters = (webhooks.c.tracker == tracker, webhooks.c.due_at < time.time() - _RETENTION_SECONDS)
    with database.begin_transaction() as connection:
        connection.execute(webhooks.delete().where(*filters))


def _build_thread_filters(thread: threads.TrackerThread) -> tuple[Any, ...]:
    return webhooks.c.tracker == thread.tracker, webhooks.c.thread == thread.key
