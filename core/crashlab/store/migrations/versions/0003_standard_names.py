"""Renames tables, columns, indexes, stored values and the keys of stored documents, and adds to the schema.

The migration runs in the caller's transaction, so it is applied completely or not at all. Documents are
rewritten in batches of bounded size.
"""

import json
import zlib
from collections.abc import Callable, Mapping
from itertools import accumulate
from typing import Any

import sqlalchemy as sa
from alembic import op

from crashlab.store.schema.column_types import JsonText, SanitizedText

revision = "0003"
down_revision = "0002"

_MAX_BATCH_ROWS = 500
_MAX_BATCH_BYTES = 2**20

_TABLE_NAMES = {"sightings": "occurrences", "hooks": "webhooks"}
_COLUMN_NAMES = {
    "runs": {"turn": "queue_order"},
    "chunks": {"shelf": "category"},
    "workers": {"seen_at": "heartbeat_at"},
    "occurrences": {"origin": "source_id"},
    "trackers": {"holder": "lease_owner", "polled": "poll_cursors"},
    "threads": {"notes": "state", "problem": "error"},
    "retests": {
        "newer": "newer_version",
        "older": "older_version",
        "newer_run": "newer_run_id",
        "older_run": "older_run_id",
    },
}
_INDEX_NAMES = {
    "runs": {"runs_by_turn": "runs_by_queue_order", "runs_by_owners_turn": "runs_by_owner_and_queue_order"},
    "occurrences": {
        "sightings_by_origin": "occurrences_by_source",
        "sightings_by_crash": "occurrences_by_crash",
        "sightings_by_case": "occurrences_by_case",
        "sightings_in_public": "occurrences_by_visibility",
        "sightings_by_owner": "occurrences_by_owner_and_crash",
        "sightings_by_owners_time": "occurrences_by_owner",
        "sightings_for_totals": "occurrences_for_totals",
        "sightings_by_version": "occurrences_by_fingerprint_version",
    },
    "webhooks": {
        "hooks_by_digest": "webhooks_by_digest",
        "hooks_by_thread": "webhooks_by_thread",
        "hooks_by_sender": "webhooks_by_sender",
    },
}
_EVIDENCE_KEYS = {"place": "location", "origin": "subject_digest"}
_THREAD_STATE_KEYS = {
    "read_digest": "conversation_digest",
    "closed": "is_closed",
    "approval_void": "is_approval_invalidated",
    "run_wording": "run_text_digest",
}
_LINKED_FILE_KEYS = {"seen_at": "first_fetched_at", "changed": "has_changed"}


def upgrade() -> None:
    for old_name, new_name in _TABLE_NAMES.items():
        op.rename_table(old_name, new_name)
        if op.get_bind().dialect.name == "postgresql":
            op.execute(f"ALTER SEQUENCE {old_name}_number_seq RENAME TO {new_name}_number_seq")
            op.execute(f"ALTER INDEX {old_name}_pkey RENAME TO {new_name}_pkey")
    for table_name, column_names in _COLUMN_NAMES.items():
        for old_name, new_name in column_names.items():
            op.alter_column(table_name, old_name, new_column_name=new_name)
    for table_name, index_names in _INDEX_NAMES.items():
        _rename_indexes(table_name, index_names)
    op.create_table(
        "counters",
        sa.Column("name", SanitizedText, primary_key=True),
        sa.Column("value", sa.BigInteger(), nullable=False),
    )
    op.add_column("runs", sa.Column("early_verdict", JsonText))
    op.execute("UPDATE retests SET outcome = 'inconclusive' WHERE outcome = 'unclear'")
    _rewrite_column("occurrences", sa.column("evidence", sa.LargeBinary), _convert_evidence)
    _rewrite_column("threads", sa.column("state", JsonText), _convert_thread_state)


def _rename_indexes(table_name: str, index_names: Mapping[str, str]) -> None:
    connection = op.get_bind()
    indexes = {index["name"]: index for index in sa.inspect(connection).get_indexes(table_name)}
    for old_name, new_name in index_names.items():
        if connection.dialect.name == "postgresql":
            op.execute(f"ALTER INDEX {old_name} RENAME TO {new_name}")
        else:
            # SQLite cannot rename an index. None of these is a partial index.
            index = indexes[old_name]
            op.drop_index(old_name)
            op.create_index(
                new_name, table_name, list(map(str, index["column_names"])), unique=bool(index["unique"])
            )


def _rewrite_column(table_name: str, column: sa.ColumnClause[Any], convert: Callable[[Any], Any]) -> None:
    """Replace each non-null value of `column` with `convert(value)`.

    A batch holds at most `_MAX_BATCH_BYTES` of stored values, or one value if that is larger.
    """
    connection, number = op.get_bind(), sa.column("number", sa.BigInteger)
    table = sa.table(table_name, number, column)
    update = table.update().where(number == sa.bindparam("row_number"))
    last_number = 0
    while True:
        remaining_query = sa.select(number).where(number > last_number, column.is_not(None)).order_by(number)
        sizes = connection.execute(
            remaining_query.add_columns(sa.func.length(column)).limit(_MAX_BATCH_ROWS)
        ).all()
        if not sizes:
            return
        row_count = sum(total <= _MAX_BATCH_BYTES for total in accumulate(size for _, size in sizes))
        rows = connection.execute(remaining_query.add_columns(column).limit(max(1, row_count))).all()
        connection.execute(update, [{"row_number": key, column.name: convert(value)} for key, value in rows])
        last_number = rows[-1].number


def _convert_evidence(blob: bytes) -> bytes:
    fields = _rename_keys(json.loads(zlib.decompress(blob)), _EVIDENCE_KEYS)
    return zlib.compress(json.dumps(fields).encode(), 1)


def _convert_thread_state(state: dict[str, Any]) -> dict[str, Any]:
    state = _rename_keys(state, _THREAD_STATE_KEYS)
    linked_files = state.get("linked_files", {})
    for name, linked_file in linked_files.items():
        linked_files[name] = _rename_keys(linked_file, _LINKED_FILE_KEYS)
    return state


def _rename_keys(document: Mapping[str, Any], new_keys: Mapping[str, str]) -> dict[str, Any]:
    return {new_keys.get(key, key): value for key, value in document.items()}
