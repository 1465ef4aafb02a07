"""The operator's side of the run queue: pausing it, and reading its statistics."""

import time
from dataclasses import dataclass

from sqlalchemy import (
    func,
    select,
)

from crashlab.store.database import Database, build_upsert
from crashlab.store.schema.tables import pauses, runs


@dataclass(frozen=True)
class Backlog:
    """The number of queued and running runs. `longest_wait` is the age in seconds of the oldest queued run."""

    paused: bool
    queued: int
    running: int
    longest_wait: float


def pause_queue(database: Database, paused_by: str) -> None:
    """Stop workers from claiming runs. New runs are still accepted, and running ones finish."""
    with database.begin_transaction() as connection:
        connection.execute(
            build_upsert(connection, pauses).values(paused_by=paused_by).on_conflict_do_nothing()
        )


def resume_queue(database: Database) -> None:
    with database.begin_transaction() as connection:
        connection.execute(pauses.delete())


def get_backlog(database: Database) -> Backlog:
    is_queued = runs.c.state == "queued"
    with database.connect() as connection:
        queued_count, oldest_created_at = connection.execute(
            select(func.count(), func.min(runs.c.created_at)).where(is_queued)
        ).one()
        running_count = connection.execute(select(func.count()).where(runs.c.state == "running")).scalar_one()
        is_paused = connection.scalar(pauses.select()) is not None
    return Backlog(
        is_paused, queued_count, running_count, time.time() - oldest_created_at if oldest_created_at else 0
    )


def count_verdicts(database: Database) -> dict[str, int]:
    query = select(runs.c.verdict, func.count()).where(runs.c.verdict.is_not(None)).group_by(runs.c.verdict)
    with database.connect() as connection:
        return dict(connection.execute(query).all())
