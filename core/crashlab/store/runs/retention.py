"""Bounds the storage of finished runs. Results are kept; files, artifacts and events are deleted."""

import time
from collections import Counter
from collections.abc import Iterator
from itertools import chain
from typing import Any

from sqlalchemy import exists, func, or_, select

from crashlab.primitives.units import KiB
from crashlab.store.database import Database
from crashlab.store.runs import files
from crashlab.store.schema.tables import crashes, events, occurrences, runs, uploads

_UPLOAD_TIMEOUT_SECONDS = 3600
_MAX_RETAINED_EVIDENCE_BYTES = 64 * KiB
_BATCH_SIZE = 100

_HAS_FILES = (runs.c.finished_at.is_not(None), runs.c.stored_bytes.is_not(None))
_LATER_OCCURRENCES = occurrences.alias()
_IS_SUPERSEDED = exists().where(
    _LATER_OCCURRENCES.c.crash == occurrences.c.crash,
    _LATER_OCCURRENCES.c.number > occurrences.c.number,
    _LATER_OCCURRENCES.c.role == "run",
    or_(
        _LATER_OCCURRENCES.c.case_digest == occurrences.c.case_digest,
        _LATER_OCCURRENCES.c.case_digest.is_(None)
        & (_LATER_OCCURRENCES.c.source_url == occurrences.c.source_url),
    ),
)
# An open crash needs the latest run of each of its cases, to retest it on each new release.
_IS_NEEDED_FOR_RETEST = exists().where(
    occurrences.c.source_id == runs.c.id,
    occurrences.c.role == "run",
    crashes.c.fingerprint == occurrences.c.crash,
    crashes.c.state == "open",
    ~_IS_SUPERSEDED,
)


def apply_retention(database: Database, max_age: float, max_bytes: int) -> None:
    """Expire the runs older than `max_age` seconds, then others until the finished runs fit in `max_bytes`."""
    now = time.time()
    with database.connect() as connection:
        query = select(uploads.c.run_id).where(uploads.c.started_at < now - _UPLOAD_TIMEOUT_SECONDS)
        abandoned_ids = connection.scalars(query).all()
    for run_id in abandoned_ids:
        files.delete_files(database, run_id)
    for run in _iterate_oldest_runs(database, runs.c.finished_at < now - max_age, ~_IS_NEEDED_FOR_RETEST):
        _expire_run(database, run.id)
    _enforce_size_limit(database, max_bytes)


def _enforce_size_limit(database: Database, max_bytes: int) -> None:
    """Expire runs of the owner with the most bytes first, so that no owner can evict a smaller owner's files."""
    size_query = select(func.sum(runs.c.stored_bytes)).where(*_HAS_FILES)
    with database.connect() as connection:
        if (connection.scalar(size_query) or 0) <= max_bytes:
            return
        owner_rows = connection.execute(size_query.add_columns(runs.c.owner).group_by(runs.c.owner))
        bytes_by_owner = Counter({owner: int(size or 0) for size, owner in owner_rows})
    eviction_order = {
        owner: chain(
            _iterate_oldest_runs(database, runs.c.owner == owner, ~_IS_NEEDED_FOR_RETEST),
            _iterate_oldest_runs(database, runs.c.owner == owner),
        )
        for owner in bytes_by_owner
    }
    while bytes_by_owner.total() > max_bytes:
        ((owner, _),) = bytes_by_owner.most_common(1)
        if run := next(eviction_order[owner], None):
            _expire_run(database, run.id)
            bytes_by_owner[owner] -= run.stored_bytes
        else:
            del bytes_by_owner[owner]


def _iterate_oldest_runs(database: Database, *conditions: Any) -> Iterator[Any]:
    """Yield finished runs that have files, oldest first. The caller must expire each before requesting the next."""
    query = select(runs.c.id, runs.c.stored_bytes).where(*_HAS_FILES, *conditions)
    while True:
        with database.connect() as connection:
            rows = connection.execute(query.order_by(runs.c.finished_at).limit(_BATCH_SIZE)).all()
        yield from rows
        if len(rows) < _BATCH_SIZE:
            return


def _expire_run(database: Database, run_id: str) -> None:
    files.delete_files(database, run_id)
    is_large = func.length(occurrences.c.evidence) > _MAX_RETAINED_EVIDENCE_BYTES
    with database.begin_transaction() as connection:
        connection.execute(events.delete().where(events.c.run_id == run_id))
        connection.execute(
            occurrences.update().where(occurrences.c.source_id == run_id, is_large).values(evidence=None)
        )
        connection.execute(runs.update().where(runs.c.id == run_id).values(stored_bytes=None))
