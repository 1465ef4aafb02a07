"""The tables of runs, workers, tokens and crashes. Times are Unix times. Every change needs a migration."""

from sqlalchemy import (
    BigInteger,
    Boolean,
    Column,
    Double,
    Index,
    Integer,
    LargeBinary,
    MetaData,
    Table,
    false,
    text,
    true,
)

from crashlab.store.schema.column_types import JsonText, SanitizedText, Serial

metadata = MetaData()


def _build_partial_index(name: str, *columns: str, where: str, unique: bool = False) -> Index:
    """Return an index of only the rows that match `where`, which most inserts then need not update."""
    return Index(name, *columns, unique=unique, sqlite_where=text(where), postgresql_where=text(where))


runs = Table(
    "runs",
    metadata,
    Column("number", Serial, primary_key=True),
    Column("id", SanitizedText, nullable=False),
    Column("owner", SanitizedText, nullable=False),
    Column("public", Boolean, nullable=False),
    Column("state", SanitizedText, nullable=False),
    Column("title", SanitizedText),
    Column("framework", SanitizedText),
    Column("version", SanitizedText),
    Column("source_url", SanitizedText),
    Column("idempotency_key", SanitizedText),
    Column("request_digest", SanitizedText),
    # Identifies a case that came from no report. It is the same for that case on every release.
    Column("case_digest", SanitizedText),
    Column("device", SanitizedText, nullable=False),
    # The memory limit that the case requests, or 0.
    Column("memory", BigInteger, nullable=False),
    Column("triage", JsonText),
    # Queued runs are claimed in ascending order of this value.
    Column("queue_order", Double, nullable=False),
    Column("attempt", Integer, nullable=False, server_default="0"),
    Column("lost_attempts", Integer, nullable=False, server_default="0"),
    Column("worker", SanitizedText),
    Column("lease_until", Double),
    Column("created_at", Double, nullable=False),
    Column("started_at", Double),
    Column("finished_at", Double),
    # The total size of the run's files and artifacts; null after retention has deleted them.
    Column("stored_bytes", BigInteger),
    Column("verdict", SanitizedText),
    Column("result", JsonText),
    # The GPU that a CUDA run should have, or 0 for any. Architecture 86 is compute capability 8.6.
    Column("gpu_memory", BigInteger, nullable=False, server_default="0"),
    Column("gpu_memory_required", Boolean, nullable=False, server_default=false()),
    Column("gpu_architecture", Integer, nullable=False, server_default="0"),
    # The verdict of the current attempt, until the run has a result.
    Column("early_verdict", JsonText),
    Index("runs_by_id", "id", unique=True),
    Index("runs_by_owner", "owner", "number"),
    Index("runs_by_state", "state", "number"),
    Index("runs_by_queue_order", "state", "queue_order"),
    Index("runs_by_owner_and_queue_order", "owner", "state", "queue_order"),
    _build_partial_index("runs_by_verdict", "verdict", "number", where="verdict IS NOT NULL"),
    _build_partial_index("runs_by_source", "source_url", where="source_url IS NOT NULL"),
    _build_partial_index(
        "runs_by_key", "owner", "idempotency_key", where="idempotency_key IS NOT NULL", unique=True
    ),
    _build_partial_index(
        "runs_with_files",
        "finished_at",
        "stored_bytes",
        where="finished_at IS NOT NULL AND stored_bytes IS NOT NULL",
    ),
)

chunks = Table(
    "chunks",
    metadata,
    Column("run_id", SanitizedText, primary_key=True),
    Column("category", SanitizedText, primary_key=True),
    Column("name", SanitizedText, primary_key=True),
    Column("position", Integer, primary_key=True),
    Column("data", LargeBinary, nullable=False),
)

# Large files are written before their run exists. A row that remains here marks orphaned chunks.
uploads = Table(
    "uploads",
    metadata,
    Column("run_id", SanitizedText, primary_key=True),
    Column("started_at", Double, nullable=False),
)

events = Table(
    "events",
    metadata,
    Column("number", Serial, primary_key=True),
    Column("run_id", SanitizedText, nullable=False),
    Column("at", Double, nullable=False),
    Column("message", SanitizedText, nullable=False),
    Index("events_by_run", "run_id", "number"),
)

workers = Table(
    "workers",
    metadata,
    Column("name", SanitizedText, primary_key=True),
    Column("devices", JsonText, nullable=False),
    Column("memory", BigInteger, nullable=False),
    Column("heartbeat_at", Double, nullable=False),
    Column("gpus", JsonText, nullable=False, server_default="[]"),
    Column("takes_triage", Boolean, nullable=False, server_default=true()),
)

# Holds one row while the queue is paused.
pauses = Table("pauses", metadata, Column("paused_by", SanitizedText, primary_key=True))

counters = Table(
    "counters",
    metadata,
    Column("name", SanitizedText, primary_key=True),
    Column("value", BigInteger, nullable=False),
)

tokens = Table(
    "tokens",
    metadata,
    Column("digest", SanitizedText, primary_key=True),
    Column("name", SanitizedText, nullable=False),
    Column("role", SanitizedText, nullable=False),
    Column("runs_per_minute", Integer),
    Column("max_queued", Integer),
    Column("created_at", Double, nullable=False),
    Index("tokens_by_name", "name", unique=True),
)

crashes = Table(
    "crashes",
    metadata,
    Column("fingerprint", SanitizedText, primary_key=True),
    Column("state", SanitizedText, nullable=False),
    Column("merged_into", SanitizedText),
    Column("fixed_in", SanitizedText),
    Column("kind", SanitizedText, nullable=False),
    Column("framework", SanitizedText),
    Column("count", Integer, nullable=False),
    Column("runs", Integer, nullable=False),
    Column("reports", Integer, nullable=False),
    Column("first_seen", Double, nullable=False),
    Column("last_seen", Double, nullable=False),
    Column("latest_run", SanitizedText),
    Column("versions", JsonText, nullable=False),
    Column("signature", JsonText, nullable=False),
    Index("crashes_by_time", "last_seen", "fingerprint"),
    Index("crashes_by_state", "state", "last_seen", "fingerprint"),
    Index("crashes_by_kind", "kind", "last_seen", "fingerprint"),
    Index("crashes_by_framework", "framework", "last_seen", "fingerprint"),
    Index("crashes_by_state_and_kind", "state", "kind", "last_seen", "fingerprint"),
    Index("crashes_by_state_and_framework", "state", "framework", "last_seen", "fingerprint"),
    Index("crashes_by_kind_and_framework", "kind", "framework", "last_seen", "fingerprint"),
    Index("crashes_by_all_filters", "state", "kind", "framework", "last_seen", "fingerprint"),
    _build_partial_index("crashes_by_target", "merged_into", where="merged_into IS NOT NULL"),
)

# An inverted index of crashes, by similarity key and by search word.
crash_keys = Table(
    "crash_keys",
    metadata,
    Column("key", SanitizedText, primary_key=True),
    Column("fingerprint", SanitizedText, primary_key=True),
    Index("crash_keys_by_crash", "fingerprint", "key"),
)

occurrences = Table(
    "occurrences",
    metadata,
    Column("number", Serial, primary_key=True),
    # The run id or, for a report that was indexed without a run, its URL.
    Column("source_id", SanitizedText, nullable=False),
    Column("role", SanitizedText, nullable=False),
    # `crash` equals `fingerprint`, or is the crash that `fingerprint` was merged into.
    Column("crash", SanitizedText, nullable=False),
    Column("fingerprint", SanitizedText, nullable=False),
    Column("fingerprint_version", Integer, nullable=False),
    Column("owner", SanitizedText, nullable=False),
    Column("public", Boolean, nullable=False),
    Column("run_id", SanitizedText),
    Column("source_url", SanitizedText),
    Column("title", SanitizedText),
    Column("framework", SanitizedText),
    Column("version", SanitizedText),
    Column("os", SanitizedText),
    Column("seen_at", Double, nullable=False),
    Column("signature", JsonText, nullable=False),
    Column("evidence", LargeBinary),
    Column("case_digest", SanitizedText),
    Index("occurrences_by_source", "source_id", "role", unique=True),
    Index("occurrences_by_crash", "crash", "number"),
    Index("occurrences_by_case", "crash", "case_digest", "source_url", "number"),
    Index("occurrences_by_visibility", "crash", "public", "number"),
    Index("occurrences_by_owner_and_crash", "owner", "crash", "number"),
    Index("occurrences_by_owner", "owner", "number"),
    # A covering index for a submitter's totals.
    Index("occurrences_for_totals", "crash", "version", "public", "owner", "role", "seen_at", "source_id"),
    Index("occurrences_by_fingerprint_version", "fingerprint_version"),
)
