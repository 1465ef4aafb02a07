"""Retests of the cases of open crashes on newer releases."""

from dataclasses import asdict, dataclass
from typing import Any, Literal

from sqlalchemy import Select, and_, exists, func, or_, select

from crashlab.domain.case import FrameworkName
from crashlab.frameworks.release_order import is_at_least
from crashlab.store.crashes.crash_records import resolve_crash
from crashlab.store.database import Database, build_upsert
from crashlab.store.schema.tables import crashes, occurrences, runs
from crashlab.store.schema.tracker_tables import retests
from crashlab.store.trackers import threads

RetestOutcome = Literal["pending", "fixed", "crashes", "inconclusive"]


@dataclass(frozen=True)
class Retest:
    """One case on a newer release, with a control run on the older release on which it crashed."""

    crash: str
    source_url: str
    case_digest: str
    newer_version: str
    older_version: str
    newer_run_id: str
    older_run_id: str | None
    outcome: RetestOutcome
    started_at: float


@dataclass(frozen=True)
class OpenCase:
    """The latest run of one case of an open crash. All edits of a report count as one case."""

    crash: str
    source_url: str
    case_digest: str
    run_id: str
    framework: FrameworkName
    version: str
    seen_at: float


_CASE_KEY = (
    occurrences.c.crash,
    *(func.coalesce(column, "") for column in occurrences.c["source_url", "case_digest"]),
)
_RETEST_KEY = retests.c["crash", "source_url", "case_digest"]
_IS_RETEST_OF_CASE = and_(
    *(retest_column == case_column for retest_column, case_column in zip(_RETEST_KEY, _CASE_KEY, strict=True))
)
# A fix requires a control crash on the older release. A case that has since crashed on another release is open
# again. The control run has unpinned packages, so it may be stored as a separate case.
_IS_FIXED = exists().where(
    retests.c.outcome == "fixed",
    or_(
        _IS_RETEST_OF_CASE & (retests.c.older_version == occurrences.c.version),
        retests.c.older_run_id == occurrences.c.run_id,
    ),
)


def _build_latest_run_filter(*conditions: Any) -> Any:
    latest_numbers = (
        select(func.max(occurrences.c.number))
        .join(runs, runs.c.id == occurrences.c.run_id)
        .where(occurrences.c.role == "run", *conditions)
        .group_by(*occurrences.c["crash", "case_digest", "source_url"])
        .correlate(None)
    )
    return occurrences.c.number.in_(latest_numbers)


def list_open_cases(database: Database) -> list[OpenCase]:
    """Return the cases that have files and no known fix: reports first, then by descending crash count."""
    query = (
        select(*_CASE_KEY, *occurrences.c["run_id", "framework", "version", "seen_at"])
        .join(crashes, crashes.c.fingerprint == occurrences.c.crash)
        .where(
            _build_latest_run_filter(runs.c.stored_bytes.is_not(None)), crashes.c.state == "open", ~_IS_FIXED
        )
        .where(occurrences.c.framework.is_not(None), occurrences.c.version.is_not(None))
        .order_by(occurrences.c.source_url.is_(None), crashes.c["count"].desc(), occurrences.c.number)
    )
    with database.connect() as connection:
        return [OpenCase(*row) for row in connection.execute(query)]


def find_source_run(database: Database, retest: Retest) -> str | None:
    """Return the id of the latest run in which the retested case crashed on `retest.older_version`."""
    key = (retest.crash, retest.source_url, retest.case_digest)
    query = (
        select(occurrences.c.run_id)
        .where(occurrences.c.role == "run", occurrences.c.version == retest.older_version)
        .where(*(column == value for column, value in zip(_CASE_KEY, key, strict=True)))
        .order_by(occurrences.c.number.desc())
    )
    with database.connect() as connection:
        run_id: str | None = connection.scalar(query.limit(1))
    return run_id


def is_fixed_in_release(database: Database, fingerprint: str, release: str) -> bool:
    """Return whether every case of the crash is fixed, and none crashed on `release` or later.

    This includes the cases whose files have expired.
    """
    unfixed_cases = select(occurrences.c.number).where(
        _build_latest_run_filter(occurrences.c.crash == fingerprint), ~_IS_FIXED
    )
    with database.connect() as connection:
        crash = resolve_crash(connection, fingerprint)
        if crash is None or connection.scalar(unfixed_cases.limit(1)):
            return False
    return not any(
        is_at_least(crash.framework, crashed_version, release) for crashed_version in crash.versions
    )


def list_retested_cases(database: Database, version: str) -> set[tuple[str, ...]]:
    """Return (crash, source_url, case_digest) for each case that has a retest on `version`."""
    with database.connect() as connection:
        return set(
            map(tuple, connection.execute(select(*_RETEST_KEY).where(retests.c.newer_version == version)))
        )


def count_retests_since(database: Database, since: float) -> int:
    with database.connect() as connection:
        return connection.execute(select(func.count()).where(retests.c.started_at > since)).scalar_one()


def list_pending_retests(database: Database) -> list[Retest]:
    return _fetch_retests(database, select(retests).where(retests.c.outcome == "pending"))


def save_retest(database: Database, retest: Retest) -> None:
    """Insert or update a pending `retest`. A fix schedules its threads' comments in the same transaction."""
    with database.begin_transaction() as connection:
        insert = build_upsert(connection, retests).values(asdict(retest))
        connection.execute(
            insert.on_conflict_do_update(
                index_elements=list(retests.primary_key),
                set_={
                    "newer_run_id": retest.newer_run_id,
                    "older_run_id": retest.older_run_id,
                    "outcome": retest.outcome,
                },
                where=retests.c.outcome == "pending",
            )
        )
        if retest.outcome == "fixed":
            threads.schedule_fix_comments(connection, retest.crash, retest.source_url)


def find_fix(database: Database, fingerprint: str, source_url: str) -> Retest | None:
    """Return the fix of the case at `source_url`, else that of a public case with the same crash, else None."""
    with database.connect() as connection:
        crash = resolve_crash(connection, fingerprint)
    is_same_report = retests.c.source_url == source_url
    query = (
        select(retests)
        .join(runs, runs.c.id == retests.c.newer_run_id)
        .where(retests.c.crash.in_({fingerprint, crash.fingerprint if crash else fingerprint}))
        .where(retests.c.outcome == "fixed", or_(is_same_report, runs.c.public))
    )
    return next(
        iter(_fetch_retests(database, query.order_by(is_same_report.desc(), retests.c.started_at).limit(1))),
        None,
    )


def _fetch_retests(database: Database, query: Select[Any]) -> list[Retest]:
    with database.connect() as connection:
        return [Retest(**row._asdict()) for row in connection.execute(query)]
