"""The tables of issue trackers and retests. Every change needs a migration."""

from sqlalchemy import Boolean, Column, Double, Index, Table

from crashlab.store.schema.column_types import JsonText, SanitizedText, Serial
from crashlab.store.schema.tables import metadata

trackers = Table(
    "trackers",
    metadata,
    Column("name", SanitizedText, primary_key=True),
    # The process that has the lease. Only one process at a time sends requests to a tracker.
    Column("lease_owner", SanitizedText),
    Column("lease_until", Double, nullable=False),
    # The tracker's rate limit allows no request before this time.
    Column("resume_at", Double, nullable=False),
    # For each project, the time up to which its changes have been polled.
    Column("poll_cursors", JsonText, nullable=False),
)

webhooks = Table(
    "webhooks",
    metadata,
    Column("number", Serial, primary_key=True),
    Column("tracker", SanitizedText, nullable=False),
    Column("digest", SanitizedText, nullable=False),
    Column("thread", SanitizedText, nullable=False),
    Column("sender", SanitizedText, nullable=False),
    Column("due_at", Double, nullable=False),
    Column("handled", Boolean, nullable=False),
    Column("payload", JsonText, nullable=False),
    Index("webhooks_by_digest", "tracker", "digest", unique=True),
    Index("webhooks_by_thread", "tracker", "thread"),
    Index("webhooks_by_sender", "tracker", "sender", "due_at"),
)

threads = Table(
    "threads",
    metadata,
    Column("number", Serial, primary_key=True),
    Column("tracker", SanitizedText, nullable=False),
    Column("key", SanitizedText, nullable=False),
    Column("project", SanitizedText, nullable=False),
    Column("url", SanitizedText),
    Column("title", SanitizedText),
    Column("public", Boolean, nullable=False),
    Column("fingerprint", SanitizedText),
    Column("run_id", SanitizedText),
    Column("awaiting_run", Boolean, nullable=False),
    Column("awaiting_approval", Boolean, nullable=False),
    # When the thread is next due to be read, and its comment to be written. `write_at` is the outbox.
    Column("read_at", Double),
    Column("write_at", Double),
    Column("comment", SanitizedText),
    Column("delivery", SanitizedText, nullable=False),
    Column("error", SanitizedText),
    Column("updated_at", Double, nullable=False),
    Column("state", JsonText, nullable=False),
    Index("threads_by_key", "tracker", "key", unique=True),
    Index("threads_by_url", "url"),
    Index("threads_by_project", "tracker", "project", "public", "number"),
    Index("threads_by_crash", "fingerprint"),
    Index("threads_to_read", "tracker", "read_at"),
    Index("threads_to_write", "tracker", "write_at"),
    Index("threads_awaiting_run", "tracker", "awaiting_run"),
)

retests = Table(
    "retests",
    metadata,
    Column("crash", SanitizedText, primary_key=True),
    # The URL of the retested report, or the digest of a case that was submitted directly. The other is "".
    Column("source_url", SanitizedText, primary_key=True),
    Column("case_digest", SanitizedText, primary_key=True),
    Column("newer_version", SanitizedText, primary_key=True),
    Column("older_version", SanitizedText, nullable=False),
    Column("newer_run_id", SanitizedText, nullable=False),
    Column("older_run_id", SanitizedText),
    Column("outcome", SanitizedText, nullable=False),
    Column("started_at", Double, nullable=False),
    Index("retests_by_outcome", "outcome"),
    Index("retests_by_time", "started_at"),
)
