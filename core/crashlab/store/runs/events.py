"""A run's progress messages."""

import time
from collections.abc import Sequence
from datetime import datetime

from pydantic import BaseModel
from sqlalchemy import Connection, select

from crashlab.store.database import Database
from crashlab.store.schema.tables import events

MAX_MESSAGE_LENGTH = 1000
# (Unix time, text)
ProgressMessage = tuple[float, str]

_INSERT = events.insert()


class Event(BaseModel):
    number: int
    at: datetime
    message: str


def add_events(connection: Connection, run_id: str, messages: Sequence[ProgressMessage]) -> None:
    if messages:
        rows = [
            {"run_id": run_id, "at": timestamp, "message": text[:MAX_MESSAGE_LENGTH]}
            for timestamp, text in messages
        ]
        connection.execute(_INSERT, rows)


def add_event(connection: Connection, run_id: str, message: str) -> None:
    add_events(connection, run_id, [(time.time(), message)])


def list_events(database: Database, run_id: str, after_number: int = 0) -> list[Event]:
    """Return the run's events with a number greater than `after_number`, oldest first."""
    query = select(events).where(events.c.run_id == run_id, events.c.number > after_number)
    with database.connect() as connection:
        return [Event.model_validate(row._asdict()) for row in connection.execute(query.order_by("number"))]
