"""The first schema."""

import sqlalchemy as sa
from alembic import op

from crashlab.store.schema.column_types import JsonText, SanitizedText, Serial

revision = "0001"
down_revision = None


def upgrade() -> None:
    _create_run_tables()
    _create_crash_tables()
    _create_access_tables()
    _create_tracker_tables()


def _create_run_tables() -> None:
    op.create_table(
        "runs",
        sa.Column("number", Serial, nullable=False),
        sa.Column("id", SanitizedText, nullable=False),
        sa.Column("owner", SanitizedText, nullable=False),
        sa.Column("public", sa.Boolean(), nullable=False),
        sa.Column("state", SanitizedText, nullable=False),
        sa.Column("title", SanitizedText),
        sa.Column("framework", SanitizedText),
        sa.Column("version", SanitizedText),
        sa.Column("source_url", SanitizedText),
        sa.Column("idempotency_key", SanitizedText),
        sa.Column("request_digest", SanitizedText),
        sa.Column("case_digest", SanitizedText),
        sa.Column("device", SanitizedText, nullable=False),
        sa.Column("memory", sa.BigInteger(), nullable=False),
        sa.Column("triage", JsonText),
        sa.Column("turn", sa.Double(), nullable=False),
        sa.Column("attempt", sa.Integer(), server_default="0", nullable=False),
        sa.Column("lost_attempts", sa.Integer(), server_default="0", nullable=False),
        sa.Column("worker", SanitizedText),
        sa.Column("lease_until", sa.Double()),
        sa.Column("created_at", sa.Double(), nullable=False),
        sa.Column("started_at", sa.Double()),
        sa.Column("finished_at", sa.Double()),
        sa.Column("stored_bytes", sa.BigInteger()),
        sa.Column("verdict", SanitizedText),
        sa.Column("result", JsonText),
        sa.PrimaryKeyConstraint("number"),
    )
    op.create_index("runs_by_id", "runs", ["id"], unique=True)
    op.create_index(
        "runs_by_key",
        "runs",
        ["owner", "idempotency_key"],
        unique=True,
        sqlite_where=sa.text("idempotency_key IS NOT NULL"),
        postgresql_where=sa.text("idempotency_key IS NOT NULL"),
    )
    op.create_index("runs_by_owner", "runs", ["owner", "number"])
    op.create_index("runs_by_owners_turn", "runs", ["owner", "state", "turn"])
    op.create_index(
        "runs_by_source",
        "runs",
        ["source_url"],
        sqlite_where=sa.text("source_url IS NOT NULL"),
        postgresql_where=sa.text("source_url IS NOT NULL"),
    )
    op.create_index("runs_by_state", "runs", ["state", "number"])
    op.create_index("runs_by_turn", "runs", ["state", "turn"])
    op.create_index(
        "runs_by_verdict",
        "runs",
        ["verdict", "number"],
        sqlite_where=sa.text("verdict IS NOT NULL"),
        postgresql_where=sa.text("verdict IS NOT NULL"),
    )
    op.create_index(
        "runs_with_files",
        "runs",
        ["finished_at", "stored_bytes"],
        sqlite_where=sa.text("finished_at IS NOT NULL AND stored_bytes IS NOT NULL"),
        postgresql_where=sa.text("finished_at IS NOT NULL AND stored_bytes IS NOT NULL"),
    )
    op.create_table(
        "chunks",
        sa.Column("run_id", SanitizedText, nullable=False),
        sa.Column("shelf", SanitizedText, nullable=False),
        sa.Column("name", SanitizedText, nullable=False),
        sa.Column("position", sa.Integer(), nullable=False),
        sa.Column("data", sa.LargeBinary(), nullable=False),
        sa.PrimaryKeyConstraint("run_id", "shelf", "name", "position"),
    )
    op.create_table(
        "uploads",
        sa.Column("run_id", SanitizedText, nullable=False),
        sa.Column("started_at", sa.Double(), nullable=False),
        sa.PrimaryKeyConstraint("run_id"),
    )
    op.create_table(
        "events",
        sa.Column("number", Serial, nullable=False),
        sa.Column("run_id", SanitizedText, nullable=False),
        sa.Column("at", sa.Double(), nullable=False),
        sa.Column("message", SanitizedText, nullable=False),
        sa.PrimaryKeyConstraint("number"),
    )
    op.create_index("events_by_run", "events", ["run_id", "number"])
    op.create_table(
        "workers",
        sa.Column("name", SanitizedText, nullable=False),
        sa.Column("devices", JsonText, nullable=False),
        sa.Column("memory", sa.BigInteger(), nullable=False),
        sa.Column("seen_at", sa.Double(), nullable=False),
        sa.PrimaryKeyConstraint("name"),
    )
    op.create_table(
        "pauses", sa.Column("paused_by", SanitizedText, nullable=False), sa.PrimaryKeyConstraint("paused_by")
    )


def _create_crash_tables() -> None:
    op.create_table(
        "crashes",
        sa.Column("fingerprint", SanitizedText, nullable=False),
        sa.Column("state", SanitizedText, nullable=False),
        sa.Column("merged_into", SanitizedText),
        sa.Column("fixed_in", SanitizedText),
        sa.Column("kind", SanitizedText, nullable=False),
        sa.Column("framework", SanitizedText),
        sa.Column("count", sa.Integer(), nullable=False),
        sa.Column("runs", sa.Integer(), nullable=False),
        sa.Column("reports", sa.Integer(), nullable=False),
        sa.Column("first_seen", sa.Double(), nullable=False),
        sa.Column("last_seen", sa.Double(), nullable=False),
        sa.Column("latest_run", SanitizedText),
        sa.Column("versions", JsonText, nullable=False),
        sa.Column("signature", JsonText, nullable=False),
        sa.PrimaryKeyConstraint("fingerprint"),
    )
    op.create_index("crashes_by_framework", "crashes", ["framework", "last_seen", "fingerprint"])
    op.create_index("crashes_by_kind", "crashes", ["kind", "last_seen", "fingerprint"])
    op.create_index("crashes_by_state", "crashes", ["state", "last_seen", "fingerprint"])
    op.create_index(
        "crashes_by_target",
        "crashes",
        ["merged_into"],
        sqlite_where=sa.text("merged_into IS NOT NULL"),
        postgresql_where=sa.text("merged_into IS NOT NULL"),
    )
    op.create_index("crashes_by_time", "crashes", ["last_seen", "fingerprint"])
    op.create_index("crashes_by_state_and_kind", "crashes", ["state", "kind", "last_seen", "fingerprint"])
    op.create_index(
        "crashes_by_state_and_framework", "crashes", ["state", "framework", "last_seen", "fingerprint"]
    )
    op.create_index(
        "crashes_by_kind_and_framework", "crashes", ["kind", "framework", "last_seen", "fingerprint"]
    )
    op.create_index(
        "crashes_by_all_filters", "crashes", ["state", "kind", "framework", "last_seen", "fingerprint"]
    )
    op.create_table(
        "crash_keys",
        sa.Column("key", SanitizedText, nullable=False),
        sa.Column("fingerprint", SanitizedText, nullable=False),
        sa.PrimaryKeyConstraint("key", "fingerprint"),
    )
    op.create_index("crash_keys_by_crash", "crash_keys", ["fingerprint", "key"])
    op.create_table(
        "sightings",
        sa.Column("number", Serial, nullable=False),
        sa.Column("origin", SanitizedText, nullable=False),
        sa.Column("role", SanitizedText, nullable=False),
        sa.Column("crash", SanitizedText, nullable=False),
        sa.Column("fingerprint", SanitizedText, nullable=False),
        sa.Column("fingerprint_version", sa.Integer(), nullable=False),
        sa.Column("owner", SanitizedText, nullable=False),
        sa.Column("public", sa.Boolean(), nullable=False),
        sa.Column("run_id", SanitizedText),
        sa.Column("source_url", SanitizedText),
        sa.Column("title", SanitizedText),
        sa.Column("framework", SanitizedText),
        sa.Column("version", SanitizedText),
        sa.Column("os", SanitizedText),
        sa.Column("seen_at", sa.Double(), nullable=False),
        sa.Column("signature", JsonText, nullable=False),
        sa.Column("evidence", sa.LargeBinary()),
        sa.Column("case_digest", SanitizedText),
        sa.PrimaryKeyConstraint("number"),
    )
    op.create_index("sightings_by_case", "sightings", ["crash", "case_digest", "source_url", "number"])
    op.create_index("sightings_by_crash", "sightings", ["crash", "number"])
    op.create_index("sightings_by_origin", "sightings", ["origin", "role"], unique=True)
    op.create_index("sightings_by_owner", "sightings", ["owner", "crash", "number"])
    op.create_index("sightings_by_version", "sightings", ["fingerprint_version"])
    op.create_index("sightings_in_public", "sightings", ["crash", "public", "number"])
    op.create_index("sightings_by_owners_time", "sightings", ["owner", "number"])
    op.create_index(
        "sightings_for_totals",
        "sightings",
        ["crash", "version", "public", "owner", "role", "seen_at", "origin"],
    )


def _create_access_tables() -> None:
    op.create_table(
        "tokens",
        sa.Column("digest", SanitizedText, nullable=False),
        sa.Column("name", SanitizedText, nullable=False),
        sa.Column("role", SanitizedText, nullable=False),
        sa.Column("runs_per_minute", sa.Integer()),
        sa.Column("max_queued", sa.Integer()),
        sa.Column("created_at", sa.Double(), nullable=False),
        sa.PrimaryKeyConstraint("digest"),
    )
    op.create_index("tokens_by_name", "tokens", ["name"], unique=True)
    op.create_table(
        "sessions",
        sa.Column("digest", SanitizedText, primary_key=True),
        sa.Column("token_digest", SanitizedText, nullable=False),
        sa.Column("expires_at", sa.Double(), nullable=False),
    )
    op.create_table(
        "drafts",
        sa.Column("id", SanitizedText, primary_key=True),
        sa.Column("owner", SanitizedText, nullable=False),
        sa.Column("size", sa.BigInteger(), nullable=False),
        sa.Column("created_at", sa.Double(), nullable=False),
    )


def _create_tracker_tables() -> None:
    op.create_table(
        "trackers",
        sa.Column("name", SanitizedText, nullable=False),
        sa.Column("holder", SanitizedText),
        sa.Column("lease_until", sa.Double(), nullable=False),
        sa.Column("resume_at", sa.Double(), nullable=False),
        sa.Column("polled", JsonText, nullable=False),
        sa.PrimaryKeyConstraint("name"),
    )
    op.create_table(
        "hooks",
        sa.Column("number", Serial, nullable=False),
        sa.Column("tracker", SanitizedText, nullable=False),
        sa.Column("digest", SanitizedText, nullable=False),
        sa.Column("thread", SanitizedText, nullable=False),
        sa.Column("sender", SanitizedText, nullable=False),
        sa.Column("due_at", sa.Double(), nullable=False),
        sa.Column("handled", sa.Boolean(), nullable=False),
        sa.Column("payload", JsonText, nullable=False),
        sa.PrimaryKeyConstraint("number"),
    )
    op.create_index("hooks_by_digest", "hooks", ["tracker", "digest"], unique=True)
    op.create_index("hooks_by_sender", "hooks", ["tracker", "sender", "due_at"])
    op.create_index("hooks_by_thread", "hooks", ["tracker", "thread"])
    op.create_table(
        "threads",
        sa.Column("number", Serial, nullable=False),
        sa.Column("tracker", SanitizedText, nullable=False),
        sa.Column("key", SanitizedText, nullable=False),
        sa.Column("project", SanitizedText, nullable=False),
        sa.Column("url", SanitizedText),
        sa.Column("title", SanitizedText),
        sa.Column("public", sa.Boolean(), nullable=False),
        sa.Column("fingerprint", SanitizedText),
        sa.Column("run_id", SanitizedText),
        sa.Column("awaiting_run", sa.Boolean(), nullable=False),
        sa.Column("awaiting_approval", sa.Boolean(), nullable=False),
        sa.Column("read_at", sa.Double()),
        sa.Column("write_at", sa.Double()),
        sa.Column("comment", SanitizedText),
        sa.Column("delivery", SanitizedText, nullable=False),
        sa.Column("problem", SanitizedText),
        sa.Column("updated_at", sa.Double(), nullable=False),
        sa.Column("notes", JsonText, nullable=False),
        sa.PrimaryKeyConstraint("number"),
    )
    op.create_index("threads_awaiting_run", "threads", ["tracker", "awaiting_run"])
    op.create_index("threads_by_crash", "threads", ["fingerprint"])
    op.create_index("threads_by_key", "threads", ["tracker", "key"], unique=True)
    op.create_index("threads_by_project", "threads", ["tracker", "project", "public", "number"])
    op.create_index("threads_by_url", "threads", ["url"])
    op.create_index("threads_to_read", "threads", ["tracker", "read_at"])
    op.create_index("threads_to_write", "threads", ["tracker", "write_at"])
    op.create_table(
        "retests",
        sa.Column("crash", SanitizedText, nullable=False),
        sa.Column("source_url", SanitizedText, nullable=False),
        sa.Column("case_digest", SanitizedText, nullable=False),
        sa.Column("newer", SanitizedText, nullable=False),
        sa.Column("older", SanitizedText, nullable=False),
        sa.Column("newer_run", SanitizedText, nullable=False),
        sa.Column("older_run", SanitizedText),
        sa.Column("outcome", SanitizedText, nullable=False),
        sa.Column("started_at", sa.Double(), nullable=False),
        sa.PrimaryKeyConstraint("crash", "source_url", "case_digest", "newer"),
    )
    op.create_index("retests_by_outcome", "retests", ["outcome"])
    op.create_index("retests_by_time", "retests", ["started_at"])
