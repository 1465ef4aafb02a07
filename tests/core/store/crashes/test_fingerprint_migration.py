"""Tests the fingerprint migration of a store that version_1/write_store.py wrote with fingerprint version 1."""

import json
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from crashlab.domain.evidence import Evidence, ExitStatus
from crashlab.signatures import FINGERPRINT_VERSION, classify_crash
from crashlab.store import retests
from crashlab.store.access import SYSTEM
from crashlab.store.crashes import crash_queries, crash_updates, fingerprint_migration
from crashlab.store.database import Database
from crashlab.store.runs import run_records
from tests.core.signatures.samples import format_traceback
from tests.fixtures.runs import build_op_failure, finish_next_run, queue_run

STORE_DUMP = Path(__file__).parents[1] / "version_1" / "store.sql"


@pytest.fixture
def store(tmp_path):
    """The database, and its occurrence rows from before the migration, by title."""
    with closing(sqlite3.connect(tmp_path / "crashlab.db")) as connection:
        connection.executescript(STORE_DUMP.read_text())
        connection.row_factory = sqlite3.Row
        rows = connection.execute("SELECT * FROM sightings ORDER BY role").fetchall()
    with closing(Database.open(f"sqlite:///{tmp_path}/crashlab.db")) as database:
        yield database, {row["title"]: row for row in rows}


@pytest.fixture(params=[1, 50], ids=["batches of 1", "one batch"])
def upgraded_store(store, request, monkeypatch):
    monkeypatch.setattr(fingerprint_migration, "_BATCH_SIZE", request.param)
    assert fingerprint_migration.migrate_fingerprints(store[0]) == 13
    return store


def list_entries(database):
    entries = []
    for crash in crash_queries.list_crashes(database, SYSTEM).items:
        titles = {
            occurrence.title
            for occurrence in crash_queries.list_occurrences(database, crash.fingerprint, SYSTEM).items
        }
        entries.append((sorted(titles), crash.state, crash.fixed_in))
    return sorted(entries)


def store_run(database, signature, version="1.19.2"):
    queue_run(database, case={"title": "new"})
    finished_run = build_op_failure("unused", signature=signature)
    finished_run.result.environment.framework, finished_run.result.environment.version = (
        "onnxruntime",
        version,
    )
    finish_next_run(database, finished_run)


def test_states_and_merges_are_kept_and_generic_errors_are_separated(upgraded_store):
    database, _ = upgraded_store
    assert list_entries(database) == [
        (["ctc_loss", "ctc_loss again"], "fixed", "2.6.0"),
        # The report of those runs, which had another fingerprint.
        (["ctc_loss", "ctc_loss again"], "open", None),
        (["expired"], "fixed", "1.20.0"),
        (["gather"], "ignored", None),
        (["index error 1"], "ignored", None),
        (["index error 2"], "ignored", None),
        (["partly expired", "partly kept"], "open", None),
        (["segfault 1", "segfault 2", "segfault 3"], "ignored", None),
    ]
    assert fingerprint_migration.migrate_fingerprints(database) == 0


def test_frames_from_reruns_are_kept(upgraded_store):
    database, rows = upgraded_store
    for row in (row for row in rows.values() if row["role"] == "run"):
        signature = run_records.get_run(database, row["run_id"], SYSTEM).result.signature
        assert signature.fingerprint.startswith(f"v{FINGERPRINT_VERSION}-")
        assert signature.model_dump() == {
            **json.loads(row["signature"]),
            "fingerprint": signature.fingerprint,
        }
    crash = crash_queries.get_crash(database, rows["ctc_loss"]["fingerprint"], SYSTEM)
    assert crash.signature.frames[0].startswith("at::native::ctc_loss_cpu_template")


def test_old_fingerprints_resolve_to_migrated_crashes(upgraded_store):
    database, rows = upgraded_store
    for row in rows.values():
        assert crash_queries.get_crash(database, row["fingerprint"], SYSTEM).fingerprint.startswith(
            f"v{FINGERPRINT_VERSION}-"
        )
    gather = crash_queries.get_crash(database, rows["gather"]["fingerprint"], SYSTEM)
    assert gather.signature.frames == ["sd::ops::helpers::gather"]
    assert crash_queries.list_merged_signatures(database, gather.fingerprint) == []
    ctc_loss = crash_queries.get_crash(database, rows["ctc_loss"]["fingerprint"], SYSTEM)
    assert retests.find_fix(database, ctc_loss.fingerprint, "").newer_version == "2.6.0"


def test_old_merge_can_be_undone(upgraded_store):
    database, rows = upgraded_store
    target = crash_queries.get_crash(database, rows["segfault 2"]["fingerprint"], SYSTEM)
    first, second = crash_queries.list_merged_signatures(database, target.fingerprint)
    for signature in (first, second):
        crash_updates.unmerge_crash(database, signature.fingerprint)
    assert (["segfault 2"], "ignored", None) in list_entries(database)
    assert (["segfault 1"], "open", None) in list_entries(database)


@pytest.mark.parametrize("is_migrated_first", [True, False])
@pytest.mark.parametrize(
    ("version", "expected"), [("1.19.2", ("fixed", "1.20.0")), ("1.20.0", ("open", None))]
)
def test_new_run_joins_a_crash_whose_evidence_expired(store, is_migrated_first, version, expected):
    database, rows = store
    assert rows["expired"]["evidence"] is None
    if is_migrated_first:
        fingerprint_migration.migrate_fingerprints(database)
    store_run(
        database,
        classify_crash(Evidence(format_traceback("ValueError: the batch has no rows"), ExitStatus(code=1))),
        version,
    )
    fingerprint_migration.migrate_fingerprints(database)
    assert (["expired", "new"], *expected) in list_entries(database)
