"""Keyset pagination, in which a late page costs no more than the first."""

from collections.abc import Callable, Sequence
from typing import Any

from pydantic import BaseModel, Field
from sqlalchemy import Row

from crashlab.primitives.errors import InvalidInputError

INVALID_CURSOR_MESSAGE = "must be the `next` of an earlier page"


class Page[Item](BaseModel):
    items: list[Item]
    next: str | None = Field(default=None, description="The value of `after` for the next page")


def build_page[Item](
    rows: Sequence[Row[Any]],
    limit: int,
    build_item: Callable[[Row[Any]], Item],
    get_cursor: Callable[[Row[Any]], object] = lambda row: row.number,
) -> Page[Item]:
    """Build a page from `rows`, which were fetched with `limit + 1` to detect whether another page follows."""
    next_cursor = str(get_cursor(rows[limit - 1])) if len(rows) > limit else None
    return Page(items=[build_item(row) for row in rows[:limit]], next=next_cursor)


def parse_cursor(cursor: str) -> int:
    """Return the row number in `cursor`. Raises `InvalidInputError` if it is malformed."""
    if not (cursor.isascii() and cursor.isdigit() and len(cursor) < 19):
        raise InvalidInputError("after", INVALID_CURSOR_MESSAGE)
    return int(cursor)
