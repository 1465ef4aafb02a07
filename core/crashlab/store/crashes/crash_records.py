"""Rows of `crashes`: their lookup through merges, and the totals that are derived from occurrences."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable
from typing import Any, Literal

from sqlalchemy import Connection, Row, bindparam, func, select

from crashlab.domain.signature import Signature
from crashlab.frameworks.release_order import is_at_least
from crashlab.store.schema.tables import crash_keys, crashes, occurrences

CrashState = Literal["open", "fixed", "ignored"]
OccurrenceRole = Literal["run", "report"]

_MAX_VERSIONS = 100

_SELECT_CRASH = select(crashes).where(crashes.c.fingerprint == bindparam("crash"))
UPDATE_CRASH = crashes.update().where(crashes.c.fingerprint == bindparam("crash"))
_IS_RUN = occurrences.c.role == "run"
# Each source has one version, so per-version counts can be summed: a run's report takes the run's version, and
# reindexing a report replaces its row.
_SELECT_TOTALS_BY_VERSION = select(
    *occurrences.c["crash", "version"],
    func.count(occurrences.c.source_id.distinct()).label("source_count"),
    func.count().filter(_IS_RUN).label("runs"),
    func.count().filter(~_IS_RUN).label("reports"),
    func.min(occurrences.c.seen_at).label("first_seen"),
    func.max(occurrences.c.seen_at).label("last_seen"),
).group_by(*occurrences.c["crash", "version"])


def resolve_crash(connection: Connection, fingerprint: str) -> Row[Any] | None:
    """Return the `crashes` row that `fingerprint` resolves to after merges, or None."""
    row = connection.execute(select(crashes).where(crashes.c.fingerprint == fingerprint)).first()
    return resolve_crash(connection, row.merged_into) if row and row.merged_into else row


def get_or_create_crash(
    connection: Connection, signature: Signature, framework: str | None, seen_at: float
) -> Any:
    """Return the row of the crash that `signature` resolves to after merges, and create it if it is new."""
    crash = connection.execute(_SELECT_CRASH, {"crash": signature.fingerprint}).first()
    if crash:
        return (
            connection.execute(_SELECT_CRASH, {"crash": crash.merged_into}).one()
            if crash.merged_into
            else crash
        )
    fields: dict[str, Any] = {
        "fingerprint": signature.fingerprint,
        "state": "open",
        "kind": signature.kind,
        "framework": framework,
        "signature": signature.model_dump(mode="json"),
        "versions": [],
        **dict.fromkeys(("count", "runs", "reports"), 0),
        **dict.fromkeys(("first_seen", "last_seen"), seen_at),
    }
    return connection.execute(crashes.insert().returning(crashes), fields).one()


def compute_totals(
    connection: Connection, fingerprints: Collection[str], *conditions: Any
) -> dict[str, dict[str, Any]]:
    """Return the totals of each of `fingerprints` that has occurrences matching `conditions`."""
    rows_by_crash = defaultdict(list)
    for row in connection.execute(
        _SELECT_TOTALS_BY_VERSION.where(occurrences.c.crash.in_(fingerprints), *conditions)
    ):
        rows_by_crash[row.crash].append(row)
    latest_runs = find_latest_occurrences(connection, rows_by_crash, _IS_RUN, *conditions)
    return {
        crash: {
            "count": sum(row.source_count for row in rows),
            "runs": sum(row.runs for row in rows),
            "reports": sum(row.reports for row in rows),
            "first_seen": min(row.first_seen for row in rows),
            "last_seen": max(row.last_seen for row in rows),
            "latest_run": latest_runs[crash].run_id if crash in latest_runs else None,
            "versions": sort_versions(row.version for row in rows),
        }
        for crash, rows in rows_by_crash.items()
    }


def find_latest_occurrences(
    connection: Connection, fingerprints: Collection[str], *conditions: Any
) -> dict[str, Any]:
    """Return the latest occurrence matching `conditions`, for each of `fingerprints` that has one."""
    candidates = select(occurrences.c.number).where(occurrences.c.crash == crashes.c.fingerprint, *conditions)
    numbers = select(
        candidates.order_by(occurrences.c.number.desc()).limit(1).correlate(crashes).scalar_subquery()
    )
    query = select(*occurrences.c["crash", "run_id", "signature", "framework"]).where(
        occurrences.c.number.in_(numbers.where(crashes.c.fingerprint.in_(fingerprints)))
    )
    return {row.crash: row for row in connection.execute(query)}


def has_run_since(connection: Connection, crash: str, release: str | None) -> bool:
    """Return whether `crash` has a run on `release` or a later one."""
    releases = (
        select(*occurrences.c["framework", "version"]).where(occurrences.c.crash == crash, _IS_RUN).distinct()
    )
    return any(is_at_least(row.framework, row.version, release) for row in connection.execute(releases).all())


def update_totals(connection: Connection, crash: str) -> None:
    """Recompute the totals of `crash`. Without occurrences it is deleted, unless it is merged into another."""
    if totals := compute_totals(connection, [crash]).get(crash):
        connection.execute(UPDATE_CRASH, {"crash": crash, **totals})
    elif not connection.scalar(select(crashes.c.merged_into).where(crashes.c.fingerprint == crash)):
        connection.execute(crash_keys.delete().where(crash_keys.c.fingerprint == crash))
        connection.execute(
            crashes.delete().where((crashes.c.fingerprint == crash) | (crashes.c.merged_into == crash))
        )


def sort_versions(versions: Iterable[str | None]) -> list[str]:
    """Return the highest `_MAX_VERSIONS` distinct `versions`, in ascending natural order."""

    def pad_numbers(version: str) -> str:
        return re.sub(r"\d+", lambda digits: digits[0].zfill(12), version.lower())

    return sorted(set(filter(None, versions)), key=pad_numbers)[-_MAX_VERSIONS:]
