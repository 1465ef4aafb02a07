"""Reads the elements of an integer array that a report's prose lists."""

import re
from collections.abc import Iterable
from typing import NamedTuple

_ROW = r"[\[{(] ?-?\d{1,18}(?:, ?-?\d{1,18}){0,63} ?[\]})]"


class IntegerList(NamedTuple):
    # The elements in row-major order.
    values: tuple[int, ...]
    shape: tuple[int, ...]
    evidence: str


def find_integer_list(text: str, names: Iterable[str]) -> IntegerList | None:
    """Return the vector or matrix in a phrase such as "indices = {0, 7}" or "the paddings are [[0, 1], [2, 0]]"."""
    for name in names:
        match = re.search(
            rf"(?<![\w.]){re.escape(name)}`?(?: ?[=:] ?| (?:is|are|holds|contains) )`?"
            rf"(?:(?P<vector>{_ROW})|[\[{{](?P<matrix>{_ROW}(?:, ?{_ROW}){{0,63}})[\]}}])",
            text,
        )
        if not match:
            continue
        rows = [re.findall(r"-?\d+", row) for row in re.findall(_ROW, match["vector"] or match["matrix"])]
        if len(set(map(len, rows))) == 1:
            shape = (len(rows[0]),) if match["vector"] else (len(rows), len(rows[0]))
            values = tuple(int(value) for row in rows for value in row)
            return IntegerList(values, shape, f'the report has "{match[0][:160]}"')
    return None
