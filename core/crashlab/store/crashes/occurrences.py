"""Records each occurrence of a crash in a run or a report, with the evidence needed to reclassify it."""

import time
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

from sqlalchemy import Connection, select

from crashlab.domain.evidence import Evidence
from crashlab.domain.report import Report
from crashlab.domain.result import FinishedRun
from crashlab.domain.signature import Signature
from crashlab.frameworks.release_order import is_at_least
from crashlab.signatures import FINGERPRINT_VERSION
from crashlab.store.crashes.crash_records import (
    UPDATE_CRASH,
    OccurrenceRole,
    get_or_create_crash,
    sort_versions,
    update_totals,
)
from crashlab.store.crashes.evidence import serialize_evidence
from crashlab.store.crashes.reproductions import merge_with_report, merge_with_symptom
from crashlab.store.crashes.search_index import add_search_keys
from crashlab.store.database import Database, acquire_lock
from crashlab.store.schema.tables import occurrences, runs

# Later occurrences of a common crash add few new words, and would grow its index without bound.
_MAX_INDEXED_OCCURRENCES = 50

_INSERT = occurrences.insert()


@dataclass(frozen=True)
class NewOccurrence:
    """An occurrence that is ready to be inserted. `evidence` is serialized."""

    role: OccurrenceRole
    signature: Signature
    evidence: bytes | None
    os: str | None = None
    # For a run: the signature of the report that it reproduced.
    reproduced_report: Signature | None = None
    # For a run: `Result.symptom`.
    symptom: Signature | None = None


def extract_occurrences(finished_run: FinishedRun, report: Evidence | None) -> list[NewOccurrence]:
    """Return the occurrences in the result of `finished_run`: the observed crash and the reported one."""
    result, new_occurrences = finished_run.result, []
    if result.signature:
        reproduced_report = result.reported if result.verdict == "reproduced" else None
        new_occurrences.append(
            NewOccurrence(
                "run",
                result.signature,
                serialize_evidence(finished_run.evidence),
                result.environment.os,
                reproduced_report,
                result.symptom,
            )
        )
    if result.reported:
        new_occurrences.append(NewOccurrence("report", result.reported, serialize_evidence(report)))
    return new_occurrences


def add_run_occurrences(connection: Connection, run: Any, new_occurrences: Sequence[NewOccurrence]) -> None:
    """Insert the occurrences of `run`, a row of `runs`. A report with a source URL is left to `index_report`."""
    columns = {**run._asdict(), "seen_at": time.time()}
    columns["source_id"] = columns["run_id"] = columns.pop("id")
    counted_crashes: set[str] = set()
    for occurrence in new_occurrences:
        if occurrence.role == "run" or not run.source_url:
            acquire_lock(connection, "crashes")
            counted_crashes.add(_add_occurrence(connection, occurrence, columns, counted_crashes))
    for occurrence in new_occurrences:
        if occurrence.symptom:
            merge_with_symptom(connection, occurrence.signature, occurrence.symptom)
        if occurrence.reproduced_report:
            merge_with_report(connection, occurrence.signature, occurrence.reproduced_report)


def index_report(
    database: Database,
    report: Report,
    evidence: Evidence,
    *,
    source_url: str,
    owner: str,
    public: bool,
    title: str | None = None,
    seen_at: float | None = None,
) -> str | None:
    """Record a report that was parsed but not run, replacing any earlier occurrence for `source_url`.

    Returns the fingerprint of its crash, or None if it shows none.
    """
    columns: dict[str, Any] = {
        "source_id": source_url,
        "source_url": source_url,
        "run_id": None,
        "case_digest": None,
        "owner": owner,
        "public": public,
        "title": title or report.title,
        "framework": report.framework,
        "version": report.version,
    }
    occurrence = report.signature and NewOccurrence(
        "report", report.signature, serialize_evidence(evidence), report.os
    )
    with database.begin_transaction() as connection:
        acquire_lock(connection, "crashes")
        previous_row = _delete_report_occurrence(connection, source_url)
        columns["seen_at"] = seen_at or (previous_row.seen_at if previous_row else time.time())
        crash = _add_occurrence(connection, occurrence, columns) if occurrence else None
        if previous_row:
            update_totals(connection, previous_row.crash)
    return crash


def delete_report(database: Database, source_url: str) -> None:
    """Delete the occurrence that `index_report` recorded for `source_url`, if there is one."""
    with database.begin_transaction() as connection:
        acquire_lock(connection, "crashes")
        if previous_row := _delete_report_occurrence(connection, source_url):
            update_totals(connection, previous_row.crash)


def hide_report(database: Database, source_url: str) -> None:
    """Make the report at `source_url` and all its runs private, after the tracker has hidden it."""
    run_ids_query = select(runs.c.id).where(runs.c.source_url == source_url)
    with database.begin_transaction() as connection:
        connection.execute(runs.update().where(runs.c.source_url == source_url).values(public=False))
        for source_id in [source_url, *connection.scalars(run_ids_query)]:
            connection.execute(
                occurrences.update().where(occurrences.c.source_id == source_id).values(public=False)
            )


def publish_run(database: Database, run_id: str) -> None:
    """Make the run and its occurrences public."""
    with database.begin_transaction() as connection:
        connection.execute(runs.update().where(runs.c.id == run_id).values(public=True))
        connection.execute(occurrences.update().where(occurrences.c.source_id == run_id).values(public=True))


def _add_occurrence(
    connection: Connection,
    occurrence: NewOccurrence,
    columns: dict[str, Any],
    counted_crashes: Iterable[str] = (),
) -> str:
    """Insert `occurrence` and return its crash. `counted_crashes` already count this run."""
    crash = get_or_create_crash(connection, occurrence.signature, columns["framework"], columns["seen_at"])
    row = {
        **columns,
        "role": occurrence.role,
        "os": occurrence.os,
        "crash": crash.fingerprint,
        "fingerprint": occurrence.signature.fingerprint,
        "fingerprint_version": FINGERPRINT_VERSION,
        "signature": occurrence.signature.model_dump(mode="json"),
        "evidence": occurrence.evidence,
    }
    connection.execute(_INSERT, row)
    is_run = occurrence.role == "run"
    totals = {
        "count": crash._mapping["count"] + (crash.fingerprint not in counted_crashes),
        "runs": crash.runs + is_run,
        "reports": crash.reports + (not is_run),
        "first_seen": min(crash.first_seen, columns["seen_at"]),
        "last_seen": max(crash.last_seen, columns["seen_at"]),
        "latest_run": columns["run_id"] if is_run else crash.latest_run,
        "versions": sort_versions([*crash.versions, columns["version"]]),
        "framework": crash.framework or columns["framework"],
    }
    if (
        is_run
        and crash.state == "fixed"
        and is_at_least(columns["framework"], columns["version"], crash.fixed_in)
    ):
        totals |= {"state": "open", "fixed_in": None}
    connection.execute(UPDATE_CRASH, {"crash": crash.fingerprint, **totals})
    if totals["count"] <= _MAX_INDEXED_OCCURRENCES or columns["version"] not in [*crash.versions, None]:
        add_search_keys(
            connection,
            crash.fingerprint,
            occurrence.signature,
            columns["framework"],
            columns["version"],
            columns["title"],
        )
    return str(crash.fingerprint)


def _delete_report_occurrence(connection: Connection, source_url: str) -> Any:
    statement = occurrences.delete().where(occurrences.c.source_id == source_url)
    return connection.execute(statement.returning(occurrences.c.crash, occurrences.c.seen_at)).first()
