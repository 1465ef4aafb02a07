"""Opens a store that commit d49f53b filled, and reads every record through the current store API.

version_1/full_store/write_full_store.py wrote the dumps, and expected.json from that commit's own store API.
"""

import hashlib
import json
import sqlite3
from contextlib import closing
from dataclasses import asdict
from pathlib import Path

import psycopg
import pytest
from sqlalchemy import make_url, select, text

from crashlab.domain.evidence import Evidence
from crashlab.signatures import FINGERPRINT_VERSION
from crashlab.store import retests, tokens
from crashlab.store.access import SYSTEM, Caller
from crashlab.store.crashes import crash_queries, crash_updates
from crashlab.store.crashes.evidence import deserialize_evidence
from crashlab.store.crashes.fingerprint_migration import migrate_fingerprints
from crashlab.store.database import Database
from crashlab.store.runs import events, files, queue, queue_admin, run_records, workers
from crashlab.store.schema import tables, tracker_tables
from crashlab.store.trackers import leases, threads, webhooks
from crashlab_api.trackers.report_content import ReportContent
from tests.fixtures.runs import build_op_failure, finish_next_run, queue_run

FIXTURE_DIRECTORY = Path(__file__).with_name("version_1") / "full_store"
EXPECTED = json.loads((FIXTURE_DIRECTORY / "expected.json").read_text(encoding="utf-8"))
RUN_IDS = {run["title"]: run["id"] for run in EXPECTED["runs"]}
TRACKER, PROJECT = "upstream", "example/project"


@pytest.fixture
def database(database_url):
    """The old store, opened by the current code."""
    url = make_url(database_url)
    dump = (FIXTURE_DIRECTORY / f"{url.get_backend_name()}.sql").read_text(encoding="utf-8")
    if url.get_backend_name() == "sqlite":
        with closing(sqlite3.connect(url.database)) as connection:
            connection.executescript(dump)
    else:
        with psycopg.connect(database_url) as connection:
            connection.execute(dump)
    with closing(Database.open(database_url)) as migrated_database:
        yield migrated_database


def remove_added_fields(actual, expected):
    """Return `actual` without the dictionary keys that `expected` lacks, which later versions have added."""
    if isinstance(actual, dict) and isinstance(expected, dict):
        return {key: remove_added_fields(actual[key], expected[key]) for key in actual if key in expected}
    if isinstance(actual, list) and isinstance(expected, list):
        return [remove_added_fields(*pair) for pair in zip(actual, expected, strict=True)]
    return actual


def assert_preserved(actual, expected):
    assert remove_added_fields(actual, expected) == expected


def rename_keys(document, **new_keys):
    return {new_keys.get(key, key): value for key, value in document.items()}


def dump_models(models):
    return [model.model_dump(mode="json") for model in models]


def fetch_rows(database, query):
    with database.connect() as connection:
        return [row._asdict() for row in connection.execute(query)]


def read_file(database, run_id, category, name):
    return b"".join(files.stream_file(database, run_id, category, name))


def read_run(database, run):
    file_digests = {
        f"{category}/{name}": hashlib.sha256(read_file(database, run.id, category, name)).hexdigest()
        for category in ("case", "files", "artifacts")
        for name in files.get_file_sizes(database, run.id, category)
    }
    return {
        **run.model_dump(mode="json"),
        "case": None if run.expired else files.load_case(database, run.id).to_dict(),
        "file_digests": file_digests,
        "events": dump_models(events.list_events(database, run.id)),
    }


def read_crash(database, crash):
    return {
        **crash.model_dump(mode="json"),
        "occurrences": dump_models(crash_queries.list_occurrences(database, crash.fingerprint, SYSTEM).items),
        "merged_signatures": dump_models(crash_queries.list_merged_signatures(database, crash.fingerprint)),
    }


def get_signature(database, title):
    return run_records.get_run(database, RUN_IDS[title], SYSTEM).result.signature


def test_runs_files_and_events_are_preserved(database, tmp_path):
    runs = run_records.list_runs(database, SYSTEM).items
    assert_preserved([read_run(database, run) for run in runs], EXPECTED["runs"])
    submission = files.load_submission(database, RUN_IDS["merge source"], tmp_path)
    assert submission.files == {"data/all_bytes.bin": bytes(range(256))}
    assert_preserved(dump_models(workers.list_live_workers(database, 10**10)), EXPECTED["workers"])


def test_crashes_occurrences_and_evidence_are_preserved(database):
    crashes = crash_queries.list_crashes(database, SYSTEM).items
    assert_preserved([read_crash(database, crash) for crash in crashes], EXPECTED["crashes"])
    (search_result,) = crash_queries.list_crashes(database, SYSTEM, search="训练").items
    assert search_result.signature.op == "conv2d"

    rows = fetch_rows(database, select(tables.occurrences.c.evidence).order_by(tables.occurrences.c.number))
    assert [asdict(deserialize_evidence(row["evidence"])) for row in rows] == [
        {**asdict(Evidence("")), **rename_keys(fields, place="location", origin="subject_digest")}
        for fields in EXPECTED["evidence"]
    ]


def test_merge_is_preserved_and_can_be_undone(database):
    source, target = get_signature(database, "merge source"), get_signature(database, "merge target é 训练")
    crash = crash_queries.get_crash(database, source.fingerprint, SYSTEM)
    assert (crash.fingerprint, crash.count, crash.fixed_in) == (target.fingerprint, 2, "1.0.0-M2.1")
    crash_updates.unmerge_crash(database, source.fingerprint)
    crash = crash_queries.get_crash(database, source.fingerprint, SYSTEM)
    assert (crash.fingerprint, crash.count, crash.state) == (source.fingerprint, 1, "open")


def test_retests_are_preserved(database):
    new_keys = {"newer": "newer_version", "older": "older_version"}
    new_keys |= {"newer_run": "newer_run_id", "older_run": "older_run_id"}
    fixed_retest, inconclusive_retest, pending_retest = (
        rename_keys(row, **new_keys) for row in EXPECTED["retests"]
    )
    assert asdict(retests.find_fix(database, fixed_retest["crash"], "")) == fixed_retest
    assert list(map(asdict, retests.list_pending_retests(database))) == [pending_retest]
    query = select(tracker_tables.retests).filter_by(outcome="inconclusive")
    assert fetch_rows(database, query) == [{**inconclusive_retest, "outcome": "inconclusive"}]


def test_tokens_sessions_and_drafts_are_preserved(database):
    assert dump_models(tokens.list_tokens(database)) == EXPECTED["tokens"]
    callers = {
        name: tokens.find_caller(database, tokens.hash_secret(secret))
        for name, secret in EXPECTED["secrets"].items()
    }
    assert callers == {
        "ada": Caller("ada", "submitter", 30, 5),
        "bo": Caller("bo", "maintainer"),
        "revoked": None,
    }
    assert fetch_rows(database, text("SELECT * FROM sessions")) == EXPECTED["sessions"]
    assert fetch_rows(database, text("SELECT * FROM drafts")) == EXPECTED["drafts"]
    assert read_file(database, EXPECTED["drafts"][0]["id"], "files", "draft.txt") == b"not submitted yet"


def test_threads_webhooks_and_tracker_lease_are_preserved(database):
    for old_thread in EXPECTED["threads"]:
        expected = rename_keys(old_thread, notes="state", problem="error")
        state = rename_keys(
            expected["state"],
            read_digest="conversation_digest",
            closed="is_closed",
            approval_void="is_approval_invalidated",
            run_wording="run_text_digest",
        )
        state["linked_files"] = {
            name: rename_keys(linked_file, seen_at="first_fetched_at", changed="has_changed")
            for name, linked_file in state["linked_files"].items()
        }
        thread = threads.find_thread_by_key(database, TRACKER, expected["key"])
        assert_preserved(thread.model_dump(mode="json"), {**expected, "state": state})

    thread = threads.find_next_due_thread(database, TRACKER, "write_at")
    assert list(map(asdict, webhooks.list_webhooks(database, thread))) == EXPECTED["hooks"]
    assert threads.find_next_due_thread(database, TRACKER, "read_at") is not None
    tracker_state = leases.get_tracker_state(database, TRACKER, "process-1")
    assert asdict(tracker_state) == rename_keys(EXPECTED["tracker"], polled="poll_cursors")
    assert not leases.acquire_lease(database, TRACKER, "process-2", 600)


def test_unchanged_thread_does_not_need_another_run(database):
    thread = threads.find_thread_by_key(database, TRACKER, f"{PROJECT}#7")
    assert ReportContent(EXPECTED["report_text"], {}).digest == thread.state.run_digest


def test_queue_continues_in_order_and_notifies_the_thread(database):
    backlog = queue_admin.get_backlog(database)
    assert (backlog.paused, backlog.queued, backlog.running) == (True, 2, 1)
    assert queue_run(database, title="queued", idempotency_key="request-1").id == RUN_IDS["queued"]
    new_run = queue_run(database)
    queue_admin.resume_queue(database)
    assert queue.requeue_expired_runs(database) == [RUN_IDS["running"]]
    assert threads.schedule_result_comments(database, TRACKER) == {RUN_IDS["Div crashes"]}

    finished_ids = [finish_next_run(database, build_op_failure("relu")) for _ in range(4)]
    assert finished_ids == [RUN_IDS["running"], RUN_IDS["queued"], RUN_IDS["Div crashes"], new_run.id]
    assert threads.schedule_result_comments(database, TRACKER) == set()
    assert not threads.find_thread_by_key(database, TRACKER, f"{PROJECT}#7").awaiting_run


def test_evidence_of_old_runners_keeps_its_signature(database):
    """Assert that only the version prefix of each fingerprint changes, and that the old runners' frames are
    omitted.
    """
    titles = ("python runner", "jvm runner", "killed")
    old_signatures = [get_signature(database, title) for title in titles]
    assert migrate_fingerprints(database) == len(EXPECTED["evidence"])
    for title, old_signature in zip(titles, old_signatures, strict=True):
        fingerprint = old_signature.fingerprint.replace("v1-", f"v{FINGERPRINT_VERSION}-")
        assert get_signature(database, title) == old_signature.model_copy(update={"fingerprint": fingerprint})
