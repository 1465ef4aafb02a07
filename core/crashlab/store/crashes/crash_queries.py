"""Reads and searches crashes. A submitter's view is built only from their own and public occurrences."""

from collections.abc import Sequence
from datetime import datetime
from typing import Any

from pydantic import BaseModel, Field
from sqlalchemy import Connection, Row, Text, cast, exists, func, or_, select, tuple_

from crashlab.domain.case import FrameworkName
from crashlab.domain.signature import Kind, Signature
from crashlab.primitives.errors import InvalidInputError
from crashlab.store.access import Caller
from crashlab.store.crashes.crash_records import (
    CrashState,
    OccurrenceRole,
    compute_totals,
    find_latest_occurrences,
    resolve_crash,
)
from crashlab.store.crashes.search_index import (
    build_word_filter,
    extract_words,
    find_rare_matches,
)
from crashlab.store.database import Database
from crashlab.store.paging import INVALID_CURSOR_MESSAGE, Page, build_page, parse_cursor
from crashlab.store.schema.tables import crashes, occurrences

_MAX_SEARCH_WORDS = 8

OCCURRENCE_COLUMNS = [column for column in occurrences.c if column.name != "evidence"]


class Occurrence(BaseModel):
    """One run that crashed, or one report."""

    role: OccurrenceRole
    run_id: str | None
    source_url: str | None
    title: str | None
    public: bool
    framework: FrameworkName | None
    version: str | None
    os: str | None
    seen_at: datetime
    signature: Signature


class Crash(BaseModel):
    fingerprint: str
    title: str
    kind: Kind
    framework: FrameworkName | None
    state: CrashState
    fixed_in: str | None
    count: int = Field(description="Runs and reports; a run and its own report count once")
    runs: int
    reports: int
    first_seen: datetime
    last_seen: datetime
    versions: list[str]
    latest_run: str | None = Field(description="The newest run that crashed this way")
    signature: Signature


def _build_visibility_filters(caller: Caller) -> list[Any]:
    return [] if caller.can_see_all else [or_(occurrences.c.public, occurrences.c.owner == caller.name)]


def get_crash(database: Database, fingerprint: str, caller: Caller) -> Crash | None:
    """Return the crash as `caller` may read it, or None. A merged `fingerprint` resolves to its target."""
    with database.connect() as connection:
        row = resolve_crash(connection, fingerprint)
        return next(iter(_build_visible_crashes(connection, [row] if row else [], caller)), None)


def list_crashes(
    database: Database,
    caller: Caller,
    *,
    state: CrashState | None = None,
    kind: Kind | None = None,
    framework: FrameworkName | None = None,
    search: str = "",
    after: str | None = None,
    limit: int = 50,
) -> Page[Crash]:
    """Return a page of crashes, last seen first.

    Each word of `search` must be a prefix of a word in the crash or in the titles of its reports.
    """
    column_values = {"state": state, "kind": kind, "framework": framework}
    conditions = [crashes.c[name] == value for name, value in column_values.items() if value]
    words = extract_words(search)[:_MAX_SEARCH_WORDS]
    with database.connect() as connection:
        rare_matches = find_rare_matches(connection, words)
        if not caller.can_see_all:
            occurrence_filters = (
                []
                if rare_matches is None
                else [occurrences.c.number.in_(_list_latest_owned_numbers(connection, caller, rare_matches))]
            )
            return _list_owned_crashes(
                connection, caller, [*conditions, *occurrence_filters], words, after, limit
            )
        query = select(crashes).where(crashes.c.state != "merged")
        sort_key = tuple_(crashes.c.last_seen, crashes.c.fingerprint)
        if after:
            query = query.where(sort_key < _parse_crash_cursor(after))
        query = query.where(*map(build_word_filter, words))
        if rare_matches is not None:
            # Filter in Python, or the query planner may scan a filter's index instead of looking up these rows.
            rows = connection.execute(query.where(crashes.c.fingerprint.in_(rare_matches))).all()
            rows = [
                row
                for row in rows
                if all(value in (None, getattr(row, name)) for name, value in column_values.items())
            ]
            rows.sort(key=lambda row: (row.last_seen, row.fingerprint), reverse=True)
        else:
            newest_first = (crashes.c.last_seen.desc(), crashes.c.fingerprint.desc())
            rows = connection.execute(query.where(*conditions).order_by(*newest_first).limit(limit + 1)).all()
    return build_page(rows, limit, _build_crash, lambda row: f"{row.last_seen!r}_{row.fingerprint}")


def list_occurrences(
    database: Database, fingerprint: str, caller: Caller, *, after: str | None = None, limit: int = 50
) -> Page[Occurrence]:
    """Return a page of the occurrences of the crash `fingerprint` that `caller` may read, newest first."""
    query = select(*OCCURRENCE_COLUMNS).where(
        occurrences.c.crash == fingerprint, *_build_visibility_filters(caller)
    )
    query = query.order_by(occurrences.c.number.desc())
    if after:
        query = query.where(occurrences.c.number < parse_cursor(after))
    with database.connect() as connection:
        rows = connection.execute(query.limit(limit + 1)).all()
    return build_page(rows, limit, lambda row: Occurrence.model_validate(row._asdict()))


def list_merged_signatures(database: Database, fingerprint: str) -> list[Signature]:
    """Return the signatures that were merged into `fingerprint`. For maintainers only: they may be private."""
    # The crash's own former fingerprints also resolve to it, but they have no occurrences to unmerge.
    with_occurrences = select(occurrences.c.fingerprint).where(occurrences.c.crash == fingerprint)
    query = select(crashes.c.signature).where(
        crashes.c.merged_into == fingerprint, crashes.c.fingerprint.in_(with_occurrences)
    )
    with database.connect() as connection:
        signatures = connection.scalars(query)
        return [Signature.model_validate(signature) for signature in signatures]


def _parse_crash_cursor(cursor: str) -> tuple[float, str]:
    last_seen_text, _, fingerprint = cursor.partition("_")
    try:
        return float(last_seen_text), fingerprint
    except ValueError:
        raise InvalidInputError("after", INVALID_CURSOR_MESSAGE) from None


def _list_latest_owned_numbers(
    connection: Connection, caller: Caller, fingerprints: Sequence[str]
) -> list[int]:
    """Return the number of the caller's latest occurrence of each of `fingerprints`."""
    is_owned = (occurrences.c.owner == caller.name, occurrences.c.crash == crashes.c.fingerprint)
    latest_number = select(func.max(occurrences.c.number)).where(*is_owned).scalar_subquery()
    numbers = connection.scalars(
        select(latest_number).select_from(crashes).where(crashes.c.fingerprint.in_(fingerprints))
    )
    return [number for number in numbers if number is not None]


def _list_owned_crashes(
    connection: Connection,
    caller: Caller,
    conditions: list[Any],
    words: list[str],
    after: str | None,
    limit: int,
) -> Page[Crash]:
    """Return a page of the caller's crashes, ordered by the caller's latest occurrence.

    The search index also has other owners' words, so `words` are matched against the caller's own occurrences.
    """
    later_occurrences = occurrences.alias("later")
    is_superseded = exists().where(
        later_occurrences.c.owner == caller.name,
        later_occurrences.c.crash == occurrences.c.crash,
        later_occurrences.c.number > occurrences.c.number,
    )
    query = (
        select(crashes, occurrences.c.number)
        .join(occurrences, occurrences.c.crash == crashes.c.fingerprint)
        .where(occurrences.c.owner == caller.name, ~is_superseded, *conditions)
        .order_by(occurrences.c.number.desc())
    )
    for word in words:
        texts = (occurrences.c.signature, occurrences.c.title, occurrences.c.version, occurrences.c.framework)
        query = query.where(or_(*(cast(text, Text).icontains(word) for text in texts)))
    if after:
        query = query.where(occurrences.c.number < parse_cursor(after))
    page = build_page(connection.execute(query.limit(limit + 1)).all(), limit, lambda row: row)
    return Page(items=_build_visible_crashes(connection, page.items, caller), next=page.next)


def _build_crash(row: Row[Any], **overrides: Any) -> Crash:
    fields = {**row._asdict(), **overrides}
    return Crash.model_validate(
        {**fields, "title": fields["signature"]["title"], "kind": fields["signature"]["kind"]}
    )


def _build_visible_crashes(connection: Connection, rows: Sequence[Row[Any]], caller: Caller) -> list[Crash]:
    if caller.can_see_all:
        return [_build_crash(row) for row in rows]
    fingerprints = [row.fingerprint for row in rows]
    totals = compute_totals(connection, fingerprints, *_build_visibility_filters(caller))
    latest_occurrences = find_latest_occurrences(connection, fingerprints, *_build_visibility_filters(caller))
    return [
        _build_crash(
            row, **totals[row.fingerprint], signature=occurrence.signature, framework=occurrence.framework
        )
        for row in rows
        if row.fingerprint in totals and (occurrence := latest_occurrences.get(row.fingerprint))
    ]
