"""Reads the date on which a report was written."""

import datetime
import re
from collections.abc import Iterator
from itertools import islice

from crashlab.domain.facts import DateFact

_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_MONTH = rf"(?P<month>{'|'.join(_MONTHS)})[a-z]{{0,6}}\.?"
_YEAR = r"(?P<year>20[1-9]\d)"
_DAY = r"(?P<day>\d\d?)(?:st|nd|rd|th)?"
_DATES = [
    re.compile(rf"(?<![\w.])(?:{pattern})(?!\d)", re.IGNORECASE)
    for pattern in (
        rf"{_YEAR}[-/](?P<month>\d\d)[-/]{_DAY}",
        rf"{_MONTH} {{1,2}}{_DAY},? (?:\d\d:\d\d:\d\d (?:[a-z]{{3,5}} )?)?(?P<year>20[1-9]\d|'[1-9]\d)",
        rf"{_DAY}[ /-]{_MONTH}[ /,-]{{1,2}}{_YEAR}",
        rf"(?P<day>\d\d)\.(?P<month>\d\d)\.{_YEAR}",
        rf"\d[\d.]{{2,8}}[.-]?dev{_YEAR}(?P<month>\d\d)(?P<day>\d\d)",
    )
]
_THREAD_METADATA = re.compile(
    r"\b(?:opened|commented|asked|answered|posted|created|reported|filed|submitted|date|sent|wrote)\b"
    r"|\N{MIDDLE DOT}|\N{EN DASH} ",
    re.IGNORECASE,
)
# The date on which an interpreter, a kernel or a driver was built precedes the report by an unknown time.
_BUILD_BANNER = re.compile(
    r"built|build|compiled|release|\((?:default|main|tags/|v\d)|packaged by|SMP|Copyright", re.I
)
_MAX_DATE_COUNT = 200


def read_date(text: str) -> DateFact | None:
    """Return the earliest date in the thread's metadata, or else the latest in its logs. None if it has neither."""
    dates = list(_find_dates(text))
    metadata_dates = [date for date in dates if _THREAD_METADATA.search(date.evidence)]
    if metadata_dates:
        return min(metadata_dates, key=lambda date: date.value)
    log_dates = (
        date for date in dates if "dev20" in date.evidence or not _BUILD_BANNER.search(date.evidence)
    )
    return max(log_dates, key=lambda date: date.value, default=None)


def _find_dates(text: str) -> Iterator[DateFact]:
    for pattern in _DATES:
        for match in islice(pattern.finditer(text), _MAX_DATE_COUNT):
            month = match["month"].lower()
            try:
                value = datetime.date(
                    2000 + int(match["year"][-2:]),
                    int(month) if month.isdigit() else _MONTHS.index(month) + 1,
                    int(match["day"]),
                )
            except ValueError:
                continue
            before = text[max(0, match.start() - 60) : match.start()].rpartition("\n")[2]
            yield DateFact(value, (before + match[0]).strip())
