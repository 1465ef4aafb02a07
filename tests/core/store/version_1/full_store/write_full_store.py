"""Fills every table on SQLite and PostgreSQL with the code of commit d49f53b, and dumps both databases.

Writes sqlite.sql, postgresql.sql and expected.json, which is what that commit's store API reads back. The
clock and the random ids are fixed, so both databases hold the same values.

Run it from the root of a checkout of that commit, with that checkout installed:

    PYTHONPATH=. python PATH/TO/write_full_store.py
"""

import hashlib
import json
import random
import re
import sqlite3
import subprocess
import tempfile
from contextlib import closing
from dataclasses import asdict, replace
from pathlib import Path
from unittest import mock

from crashlab.evidence import Evidence, ExitStatus
from crashlab.findings import TriagePlan
from crashlab.progress import Progress
from crashlab.result import FinishedRun, Result
from crashlab.sources import load_path
from crashlab.store.columns import Now
from crashlab.submission import accept
from crashlab_api.trackers.material import Material
from crashlab_worker.run import run_case
from crashlab_worker.settings import WorkerSettings
from sqlalchemy import select
from sqlalchemy.ext.compiler import compiles
from tests.api.trackers.desk import REPORT

from crashlab.signatures import FINGERPRINT_VERSION, name_crash
from crashlab.store import (
    crashes,
    events,
    files,
    hooks,
    queue,
    retention,
    retests,
    review,
    runs,
    sightings,
    tables,
    thread_tables,
    threads,
    tokens,
    trackers,
    workers,
)
from crashlab.store.access import SYSTEM, Caller
from crashlab.store.database import Database
from crashlab_api.web import drafts, sessions
from crashlab_worker.host import Host
from tests.fixtures.servers import Postgres
from tests.fixtures.service import ADA, OP_CASE, ROOM, WORKER, op_failure

OUTPUT_DIRECTORY = Path(__file__).parent
TRIAGE = TriagePlan(only=("rate",), budget=60)
TRACKER, PROJECT = "upstream", "example/project"
ISSUE_URL = "https://tracker.example/example/project/issues/7"
# Long enough to stay valid whenever the tests run.
LEASE_SECONDS = 10**10


class Clock:
    now = 1_780_000_000.0

    @classmethod
    def get_time(cls):
        return cls.now

    @classmethod
    def advance(cls, database):
        cls.now += 60.5
        # The compiled statements contain the previous time.
        database.engine.clear_compiled_cache()


@compiles(Now, "sqlite", "postgresql")
def compile_fixed_time(*_, **__):
    return f"CAST({Clock.now} AS DOUBLE PRECISION)"


def run_repro_case(host, name, triage=None):
    """Return the submission of a repro case and its real result, without paths of this machine."""
    submission = load_path(Path("repro_cases", name), {}, {})
    finished_run = run_case(submission, host, Progress(), triage)

    def remove_paths(text):
        return text.replace(str(host.settings.cache), "/cache").replace(str(Path.cwd()), "/checkout")

    output = remove_paths(finished_run.evidence.output)
    result = Result.model_validate_json(remove_paths(finished_run.result.model_dump_json()))
    return submission, FinishedRun(
        result, {"output.log": output}, replace(finished_run.evidence, output=output)
    )


def queue_run(database, submission=None, caller=ADA, **request_fields):
    Clock.advance(database)
    return runs.add(
        database, runs.Order(submission or accept(OP_CASE), caller, **request_fields), "cpu"
    ).run.id


def store_run(database, finished_run, submission=None, **request_fields):
    run_id = queue_run(database, submission, **request_fields)
    claim = queue.claim(database, WORKER, ROOM, lease=600)
    # SQLite would reuse the numbers of the expired run's events, and PostgreSQL would not.
    if finished_run.result.signature:
        queue.add_progress(database, claim, [(Clock.now, "Trial 1")])
    Clock.advance(database)
    report = submission and submission.report_text and sightings.report_evidence(submission.report_text, {})
    assert queue.finish(database, claim, finished_run, report)
    return run_id


def fill_runs_and_crashes(database, real_runs):
    store_run(database, FinishedRun(Result(verdict="not_reproduced", summary="It passed.")), title="expired")
    Clock.advance(database)
    retention.apply(database, max_age=0, max_bytes=0)
    for title, (submission, finished_run) in real_runs.items():
        triage = TRIAGE if finished_run.result.findings.rate else None
        store_run(database, finished_run, submission, title=title, triage=triage)

    source, target = op_failure("conv1d", "1.0.0-beta7"), op_failure("conv2d", "1.0.0-M2")
    binary_submission = accept(OP_CASE, {"data/all_bytes.bin": bytes(range(256))})
    older_run_id = store_run(database, source, binary_submission, title="merge source")
    newer_run_id = store_run(database, target, title="merge target é 训练", caller=Caller("bo"), public=True)
    fingerprint = review.merge(
        database, source.result.signature.fingerprint, target.result.signature.fingerprint
    )
    review.set_state(database, fingerprint, "fixed", "1.0.0-M2.1")
    for case_digest, outcome in (("a", "fixed"), ("b", "unclear"), ("c", "pending")):
        run_ids = (newer_run_id, older_run_id if outcome == "fixed" else None)
        retest = retests.Retest(
            fingerprint, "", case_digest, "1.0.0-M2.1", "1.0.0-M2", *run_ids, outcome, Clock.now
        )
        retests.save(database, retest)

    evidence = Evidence(
        "", ExitStatus("SIGKILL"), {"gc.log": "full"}, True, "head (Linear)", "1f", on_gpu=True
    )
    result = Result(verdict="crashed", summary="It was killed.", signature=name_crash(evidence))
    store_run(database, FinishedRun(result, {}, evidence), title="killed")
    review.set_state(database, result.signature.fingerprint, "ignored")
    runs.cancel(database, run_id=queue_run(database, title="cancelled"))
    queue_run(database, title="running")
    queue.heartbeat(database, WORKER, [queue.claim(database, WORKER, ROOM, lease=600)], lease=600)
    queue_run(database, title="queued", idempotency_key="request-1")


def fill_threads(database):
    """Store a thread with a posted comment, a queued run, a failed write and an unhandled hook."""
    content = Material(REPORT, {})
    trackers.hold(database, TRACKER, "process-1", LEASE_SECONDS)
    trackers.update(database, TRACKER, "process-1", resume_at=Clock.now + 30, polled={PROJECT: Clock.now})
    key = f"{PROJECT}#7"
    hooks.receive(database, hooks.Hook(TRACKER, "digest-1", key, PROJECT, "cy", {"action": "opened"}), 10)
    thread = threads.with_key(database, TRACKER, key)
    hooks.mark_handled(database, thread, hooks.of_thread(database, thread))
    report_fields = {"source_url": ISSUE_URL, "public": True, "title": "Div crashes"}
    evidence = sightings.report_evidence(REPORT, {"notes.txt": b"an attachment"})
    fingerprint = sightings.index_report(database, content.report, evidence, owner=TRACKER, **report_fields)
    run_id = queue_run(database, content.submission([]), Caller(f"{TRACKER}:cy"), **report_fields)
    thread.notes = threads.Notes(
        read_digest="read-digest",
        was_readable=True,
        closed=True,
        signature=content.report.signature,
        framework=content.report.framework,
        version=content.report.version,
        missing=["the model file"],
        linked_files={"gist repro.py": threads.LinkedFile(digest="ab", seen_at=Clock.now - 9, changed=True)},
        approved_at=Clock.now - 5,
        approval_void=True,
        run_digest=content.digest,
        run_wording="text-digest",
        marker="0123456789abcdef",
        may_have_posted=True,
        comment_id="4711",
        sent_digest="sent-digest",
        failures={"write_at": 2},
    )
    assert thread.notes.model_fields_set == set(threads.Notes.model_fields)
    threads.save(
        database,
        thread,
        url=ISSUE_URL,
        title="Div crashes",
        public=True,
        fingerprint=fingerprint,
        run_id=run_id,
        awaiting_run=True,
        awaiting_approval=True,
        write_at=Clock.now + 4,
        comment="The run is queued.",
        delivery="posted",
        problem="502 Bad Gateway",
    )
    # A thread that has never been read has an empty state.
    threads.note_changes(database, TRACKER, PROJECT, [f"{PROJECT}#8"])
    hooks.receive(database, hooks.Hook(TRACKER, "digest-2", key, PROJECT, "cy", {"action": "edited"}), 10)


def fill_store(database, real_runs):
    """Return the secrets of the tokens, by name."""
    fill_runs_and_crashes(database, real_runs)
    fill_threads(database)
    callers = (Caller("ada", "submitter", 30, 5), Caller("bo", "maintainer"), Caller("revoked"))
    secrets = {caller.name: tokens.create(database, caller) for caller in callers}
    tokens.revoke(database, "revoked")
    sessions.start(database, tokens.digest(secrets["bo"]))
    drafts.save(database, "ada", {"draft.txt": b"not submitted yet"})
    queue.pause(database, "bo")
    return secrets


def dump_models(models):
    return [model.model_dump(mode="json") for model in models]


def read_run(database, run):
    file_digests = {
        f"{category}/{name}": hashlib.sha256(
            b"".join(files.stream(database, run.id, category, name))
        ).hexdigest()
        for category in ("case", "files", "artifacts")
        for name in files.sizes(database, run.id, category)
    }
    return {
        **run.model_dump(mode="json"),
        "case": None if run.expired else files.case_of(database, run.id).fields(),
        "file_digests": file_digests,
        "events": dump_models(events.since(database, run.id)),
    }


def read_crash(database, crash):
    return {
        **crash.model_dump(mode="json"),
        "occurrences": dump_models(crashes.sightings_of(database, crash.fingerprint, SYSTEM).items),
        "merged_signatures": dump_models(crashes.merged_into(database, crash.fingerprint)),
    }


def read_store(database, secrets):
    """Return everything that the store API can read, as JSON values."""
    with database.reading() as connection:
        blobs = connection.scalars(select(tables.sightings.c.evidence).order_by("number")).all()
        retest_rows = connection.execute(select(thread_tables.retests).order_by("case_digest")).all()
        session_rows = connection.execute(select(sessions.sessions)).all()
        draft_rows = connection.execute(select(drafts.drafts)).all()
    all_threads = [threads.with_key(database, TRACKER, f"{PROJECT}#{number}") for number in (7, 8)]
    return {
        "runs": [read_run(database, run) for run in runs.listed(database, SYSTEM).items],
        "crashes": [read_crash(database, crash) for crash in crashes.listed(database, SYSTEM).items],
        "evidence": [asdict(sightings.unpack(blob)) for blob in blobs],
        "retests": [row._asdict() for row in retest_rows],
        "tokens": dump_models(tokens.listed(database)),
        "secrets": secrets,
        "threads": dump_models(all_threads),
        "hooks": [asdict(hook) for hook in hooks.of_thread(database, all_threads[0])],
        "tracker": asdict(trackers.standing(database, TRACKER, "process-1")),
        "workers": dump_models(workers.live(database, LEASE_SECONDS)),
        "sessions": [row._asdict() for row in session_rows],
        "drafts": [row._asdict() for row in draft_rows],
        "report_text": REPORT,
    }


def write_store(url, real_runs):
    """Fill the empty database at `url`, and return its content."""
    generator, Clock.now = random.Random(0), 1_780_000_000.0
    with (
        closing(Database.open(url)) as database,
        mock.patch("time.time", Clock.get_time),
        mock.patch("secrets.token_hex", lambda size: generator.randbytes(size).hex()),
    ):
        return read_store(database, fill_store(database, real_runs))


def main():
    assert FINGERPRINT_VERSION == 1
    with Host(WorkerSettings.load()) as host:
        real_runs = {
            "python runner": run_repro_case(host, "onnxruntime-divide-by-zero", TRIAGE),
            "jvm runner": run_repro_case(host, "003-dilated-causal-conv"),
        }
    with tempfile.TemporaryDirectory() as directory, Postgres() as server:
        path, url = Path(directory, "crashlab.db"), server.new_database()
        content = write_store(f"sqlite:///{path}", real_runs)
        assert write_store(url, real_runs) == content
        with closing(sqlite3.connect(path)) as connection:
            (OUTPUT_DIRECTORY / "sqlite.sql").write_text("\n".join(connection.iterdump()) + "\n")
        dump = subprocess.check_output(
            [server.programs / "pg_dump", "--inserts", "--no-owner", url], text=True
        )
    # Drop comments, psql commands and session settings, which depend on the PostgreSQL version.
    statements = re.sub(r"(?m)^(?:--.*|\\.*|SET .*|SELECT pg_catalog\.set_config.*|)\n", "", dump)
    (OUTPUT_DIRECTORY / "postgresql.sql").write_text(statements)
    (OUTPUT_DIRECTORY / "expected.json").write_text(json.dumps(content, ensure_ascii=False) + "\n")


if __name__ == "__main__":
    main()
