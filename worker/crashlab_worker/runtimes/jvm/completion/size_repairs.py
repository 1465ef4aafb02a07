"""Derives invented sizes from the report's error message, once a trial raises it with other numbers."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace

from crashlab_worker.runtimes.jvm.completion.factory import StubFactory
from crashlab_worker.runtimes.jvm.completion.plan import Plan

_MAX_MESSAGE_CHARACTERS = 300
# A shorter message could occur anywhere in a report.
_MIN_MESSAGE_CHARACTERS = 20
# With a larger size, a stub that has several dimensions of that size could exhaust the memory.
_MAX_SIZE = 10_000


def list_size_repairs(message: str, factory: StubFactory) -> Iterator[Plan]:
    """Yield plans in which an invented number in `message` is the number that the report has at its position."""
    plan = factory.plan
    for observed, reported in _list_differences(message, factory.facts.text):
        if observed == factory.size:
            yield replace(plan, size=reported)
        if observed == factory.extent:
            yield replace(plan, extent=reported)
        for name, number in factory.invented_numbers.items():
            if number == observed and name not in plan.numbers:
                yield replace(plan, numbers={**plan.numbers, name: reported})


def _list_differences(message: str, report_text: str) -> list[tuple[int, int]]:
    """Return each number of `message` with the different one that `report_text` has, most frequent pair first."""
    line = message.partition("\n")[0][:_MAX_MESSAGE_CHARACTERS].strip()
    parts = re.split(r"(\d{1,9})", line)
    match = re.search(r"(\d{1,9}+)".join(map(re.escape, parts[::2])), report_text)
    if not match or len("".join(parts[::2])) < _MIN_MESSAGE_CHARACTERS:
        return []
    pairs = Counter(zip(map(int, parts[1::2]), map(int, match.groups()), strict=True))
    return [pair for pair, _ in pairs.most_common() if pair[0] != pair[1] and 0 < pair[1] <= _MAX_SIZE]
