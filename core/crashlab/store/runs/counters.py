"""Totals of operational events, which outlive the workers that report them."""

from typing import Literal

from sqlalchemy import select

from crashlab.store.database import Database, build_upsert
from crashlab.store.schema.tables import counters

CounterName = Literal["sandboxes_lost"]


def increment_counter(database: Database, name: CounterName, increment: int) -> None:
    with database.begin_transaction() as connection:
        insert = build_upsert(connection, counters).values(name=name, value=increment)
        connection.execute(
            insert.on_conflict_do_update(
                index_elements=["name"], set_={"value": counters.c.value + increment}
            )
        )


def get_counter(database: Database, name: CounterName) -> int:
    with database.connect() as connection:
        return connection.scalar(select(counters.c.value).where(counters.c.name == name)) or 0
