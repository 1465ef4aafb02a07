"""The lease that gives one process access to a tracker, with the tracker's rate limit and poll cursors."""

from dataclasses import dataclass
from typing import Any

from sqlalchemy import or_, select

from crashlab.store.database import Database, build_upsert
from crashlab.store.schema.column_types import DatabaseTime
from crashlab.store.schema.tracker_tables import trackers


@dataclass(frozen=True)
class TrackerState:
    resume_at: float
    poll_cursors: dict[str, float]


def acquire_lease(database: Database, name: str, lease_owner: str, lease_seconds: float) -> bool:
    """Acquire or renew the lease on the tracker `name`. Return False if another process has it."""
    is_available = or_(trackers.c.lease_owner == lease_owner, trackers.c.lease_until < DatabaseTime())
    statement = trackers.update().where(trackers.c.name == name, is_available)
    with database.begin_transaction() as connection:
        insert = build_upsert(connection, trackers).values(
            name=name, lease_until=0, resume_at=0, poll_cursors={}
        )
        connection.execute(insert.on_conflict_do_nothing())
        return bool(
            connection.execute(
                statement.values(lease_owner=lease_owner, lease_until=DatabaseTime() + lease_seconds)
            ).rowcount
        )


def get_tracker_state(database: Database, name: str, lease_owner: str) -> TrackerState | None:
    """Return the state of the tracker `name`, or None unless `lease_owner` has its lease."""
    query = select(trackers.c.resume_at, trackers.c.poll_cursors).where(
        trackers.c.name == name,
        trackers.c.lease_owner == lease_owner,
        trackers.c.lease_until > DatabaseTime(),
    )
    with database.connect() as connection:
        row = connection.execute(query).first()
    return TrackerState(*row) if row else None


def update_tracker(database: Database, name: str, lease_owner: str, **changes: Any) -> None:
    """Update the columns in `changes`, if `lease_owner` is still the owner."""
    lease_filters = (trackers.c.name == name, trackers.c.lease_owner == lease_owner)
    with database.begin_transaction() as connection:
        connection.execute(trackers.update().where(*lease_filters).values(changes))
