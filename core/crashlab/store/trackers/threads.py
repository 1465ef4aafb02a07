"""Issue tracker threads, and the reads and writes that are due for each. Any thread may be private."""

import time
from collections.abc import Iterable
from datetime import datetime
from typing import Any, Literal

from pydantic import BaseModel, Field
from sqlalchemy import Connection, Row, exists, func, literal, or_, select

from crashlab.domain.case import FrameworkName
from crashlab.domain.signature import Signature
from crashlab.store.crashes import occurrences
from crashlab.store.database import Database, build_upsert
from crashlab.store.paging import Page, build_page, parse_cursor
from crashlab.store.runs.run_records import is_stopping
from crashlab.store.schema.tables import crashes, runs
from crashlab.store.schema.tracker_tables import threads

DeliveryStatus = Literal["none", "dry_run", "waiting", "posted"]
ThreadTask = Literal["read_at", "write_at"]


class LinkedFile(BaseModel):
    """The current `digest` of a linked file, and when it was first fetched with that digest."""

    digest: str
    first_fetched_at: float
    has_changed: bool


class ThreadState(BaseModel):
    """The bot's persistent state for one thread. Only the process with the tracker's lease writes it."""

    conversation_digest: str | None = None
    was_readable: bool = False
    is_closed: bool = False
    signature: Signature | None = None
    framework: FrameworkName | None = None
    version: str | None = None
    missing: list[str] = Field(default_factory=list)
    linked_files: dict[str, LinkedFile] = Field(default_factory=dict)
    # The time of the last approval that was processed, and whether an edit had invalidated it.
    approved_at: float = 0
    is_approval_invalidated: bool = False
    run_digest: str | None = None
    # A digest of all text and files in the latest run.
    run_text_digest: str | None = None
    marker: str = ""
    # Set before a comment is first sent. From then on the comment may exist, even if the request failed.
    may_have_posted: bool = False
    comment_id: str | None = None
    sent_digest: str | None = None
    failures: dict[ThreadTask, int] = Field(default_factory=dict)


class TrackerThread(BaseModel):
    number: int
    tracker: str
    key: str
    project: str
    url: str | None
    title: str | None
    public: bool
    fingerprint: str | None
    run_id: str | None
    awaiting_run: bool
    awaiting_approval: bool
    write_at: float | None
    comment: str | None = Field(description="The comment as Markdown, regardless of the tracker's format")
    delivery: DeliveryStatus
    error: str | None = Field(description="The error of the last failed read or write")
    updated_at: datetime
    state: ThreadState


def list_threads(database: Database, *, after: str | None = None, limit: int = 50) -> Page[TrackerThread]:
    """Return a page of the threads that have a comment or an error, newest first."""
    query = select(threads).where(or_(threads.c.comment.is_not(None), threads.c.error.is_not(None)))
    if after:
        query = query.where(threads.c.number < parse_cursor(after))
    with database.connect() as connection:
        rows = connection.execute(query.order_by(threads.c.number.desc()).limit(limit + 1)).all()
    return build_page(rows, limit, _build_thread)


def find_thread_by_url(database: Database, url: str) -> TrackerThread | None:
    return _find_first_thread(database, threads.c.url == url)


def find_thread_by_key(database: Database, tracker: str, key: str) -> TrackerThread | None:
    return _find_first_thread(database, threads.c.tracker == tracker, threads.c.key == key)


def find_next_due_thread(database: Database, tracker: str, task: ThreadTask) -> TrackerThread | None:
    """Return the thread for which `task` is most overdue, or None."""
    return _find_first_thread(
        database, threads.c.tracker == tracker, threads.c[task] <= time.time(), order_by=threads.c[task]
    )


def find_latest_public_thread(database: Database, tracker: str, project: str) -> TrackerThread | None:
    project_filters = (threads.c.tracker == tracker, threads.c.project == project)
    is_public = threads.c.public == True  # noqa: E712
    return _find_first_thread(database, *project_filters, is_public, order_by=threads.c.number.desc())


def list_hidden_reports(database: Database, tracker: str, project: str, limit: int) -> list[TrackerThread]:
    """Return the indexed threads of `project` that are not public, least recently saved first."""
    query = (
        select(threads)
        .where(threads.c.tracker == tracker, threads.c.project == project, threads.c.public == False)  # noqa: E712
        .where(threads.c.fingerprint.is_not(None), threads.c.read_at.is_(None))
        .order_by(threads.c.updated_at)
    )
    with database.connect() as connection:
        return [_build_thread(row) for row in connection.execute(query.limit(limit))]


def rename_project(database: Database, tracker: str, old_name: str, new_name: str) -> None:
    """Change the thread keys `old_name#N` to `new_name#N`. Each thread keeps its URL until it is next read."""
    is_old = (threads.c.tracker == tracker, threads.c.key.startswith(f"{old_name}#", autoescape=True))
    duplicate, suffix = threads.alias(), func.substr(threads.c.key, len(old_name) + 1)
    new_key = literal(new_name).concat(suffix)
    has_duplicate = exists().where(duplicate.c.tracker == tracker, duplicate.c.key == new_key)
    # A webhook under the new name may have created a second, more recent thread for the same issue.
    while superseded_thread := _find_first_thread(database, *is_old, has_duplicate):
        shares_url = (threads.c.url == superseded_thread.url, threads.c.number != superseded_thread.number)
        if superseded_thread.url and not _find_first_thread(database, *shares_url):
            occurrences.hide_report(database, superseded_thread.url)
            occurrences.delete_report(database, superseded_thread.url)
            withdraw_citations(database, superseded_thread)
        with database.begin_transaction() as connection:
            connection.execute(threads.delete().where(threads.c.number == superseded_thread.number))
    with database.begin_transaction() as connection:
        connection.execute(
            threads.update().where(*is_old, ~has_duplicate).values(key=new_key, project=new_name)
        )


def list_projects(database: Database, tracker: str) -> list[str]:
    with database.connect() as connection:
        return list(
            connection.scalars(select(threads.c.project).where(threads.c.tracker == tracker).distinct())
        )


def ensure_thread(connection: Connection, tracker: str, key: str, project: str) -> None:
    """Insert an empty thread with `key`, unless it exists."""
    defaults = {"public": False, "awaiting_run": False, "awaiting_approval": False, "delivery": "none"}
    insert = build_upsert(connection, threads).values(
        tracker=tracker, key=key, project=project, updated_at=time.time(), state={}, **defaults
    )
    connection.execute(insert.on_conflict_do_nothing())


def schedule_reads(database: Database, tracker: str, project: str, keys: Iterable[str]) -> None:
    """Schedule a read of each of `keys`. A read that a rate limit or a failure has postponed stays postponed."""
    for key in keys:
        with database.begin_transaction() as connection:
            ensure_thread(connection, tracker, key, project)
            update = threads.update().where(threads.c.tracker == tracker, threads.c.key == key)
            connection.execute(update.values(read_at=func.coalesce(threads.c.read_at, time.time())))


def save_thread(database: Database, thread: TrackerThread, **changes: Any) -> None:
    """Write `changes` and the thread's state to the database, and apply `changes` to `thread`."""
    values = {**changes, "state": thread.state.model_dump(mode="json"), "updated_at": time.time()}
    with database.begin_transaction() as connection:
        connection.execute(threads.update().where(threads.c.number == thread.number).values(values))
    for name in changes.keys() & TrackerThread.model_fields.keys():
        setattr(thread, name, changes[name])


def clear_pending_write(database: Database, thread: TrackerThread) -> None:
    """Remove `thread` from the outbox, unless another write has been scheduled since it was loaded."""
    is_unchanged = (threads.c.number == thread.number, threads.c.write_at == thread.write_at)
    with database.begin_transaction() as connection:
        connection.execute(threads.update().where(*is_unchanged).values(write_at=None))


def schedule_result_comments(database: Database, tracker: str) -> set[str]:
    """Add the threads whose runs have ended to the outbox, and return the ids of the runs still awaited."""
    is_awaiting_run = (threads.c.tracker == tracker, threads.c.awaiting_run == True)  # noqa: E712
    columns = runs.c["id", "state", "lease_until", "finished_at"]
    query = select(*columns).join(threads, threads.c.run_id == runs.c.id).where(*is_awaiting_run)
    with database.connect() as connection:
        rows = connection.execute(query).all()
    if ended_run_ids := [row.id for row in rows if row.finished_at and not is_stopping(row)]:
        update = threads.update().where(*is_awaiting_run, threads.c.run_id.in_(ended_run_ids))
        with database.begin_transaction() as connection:
            connection.execute(update.values(awaiting_run=False, write_at=time.time()))
    return {row.id for row in rows} - set(ended_run_ids)


def schedule_fix_comments(connection: Connection, crash: str, source_url: str) -> None:
    """Add to the outbox the thread at `source_url`, whose case was fixed, and the other threads of `crash`."""
    merged_fingerprints = select(crashes.c.fingerprint).where(crashes.c.merged_into == crash)
    has_crash = or_(threads.c.fingerprint == crash, threads.c.fingerprint.in_(merged_fingerprints))
    _schedule_rewrite(connection, or_(threads.c.url == source_url, has_crash))


def set_thread_visibility(database: Database, thread: TrackerThread, public: bool) -> None:
    """Set the visibility of `thread`. Hiding it also hides its report and runs.

    Making it public does not publish them, since they may contain text that has since been removed.
    """
    if thread.url is None or thread.public == public:
        return
    if not public:
        occurrences.hide_report(database, thread.url)
        withdraw_citations(database, thread)
    with database.begin_transaction() as connection:
        connection.execute(threads.update().where(threads.c.number == thread.number).values(public=public))
    thread.public = public


def withdraw_citations(database: Database, thread: TrackerThread) -> None:
    """Schedule a rewrite of the comments that cite `thread`, after its audience has been restricted."""
    if thread.url:
        with database.begin_transaction() as connection:
            _schedule_rewrite(connection, threads.c.comment.contains(f"({thread.url})", autoescape=True))


def _schedule_rewrite(connection: Connection, condition: Any) -> None:
    """Schedule a write of the threads that match `condition` and have a comment. Imported threads have none."""
    update = threads.update().where(condition, threads.c.comment.is_not(None))
    connection.execute(update.values(write_at=time.time()))


def _find_first_thread(database: Database, *conditions: Any, order_by: Any = None) -> TrackerThread | None:
    with database.connect() as connection:
        row = connection.execute(select(threads).where(*conditions).order_by(order_by).limit(1)).first()
    return _build_thread(row) if row else None


def _build_thread(row: Row[Any]) -> TrackerThread:
    return TrackerThread.model_validate(row._asdict())
