"""Finds data types in text."""

import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import islice

from crashlab.domain.facts import DtypeFact
from crashlab.intake.facts.passages import PassageList
from crashlab.intake.facts.subjects import find_subjects
from crashlab.primitives.units import parse_dtype

_MAX_MATCHES_PER_PASSAGE = 8
# `long`, `half` and `double` are also adjectives, so they need a prefix or a following noun.
_DTYPE = re.compile(
    r"(?<![a-z0-9])(?:b?float(?:16|32|64)|u?int(?:8|16|32|64)|complex(?:64|128)|fp(?:16|32|64)|bf16|f(?:16|32|64)"
    r"|float(?! ?(?:ing point exc|pointer))|integer|int|bool(?:ean)?|double(?=s)"
    r"|(?:double|long|half)(?=[ -]?(?:tensor|array|precision|value|matri|vector|label|ind|\[|,\[|`))"
    r"|(?:(?<=\w\.)|(?<=type )|(?<=type: )|(?<=dt_))(?:double|long|half))(?=s?\b|tensor)",
    re.IGNORECASE,
)


def find_dtypes(text: str) -> list[str]:
    """Return the NumPy name of each data type in `text`."""
    return [parse_dtype(name) for name in _DTYPE.findall(text)]


def read_dtypes(passage_list: PassageList) -> Iterator[DtypeFact]:
    for passage in passage_list.passages:
        for match in islice(_DTYPE.finditer(passage.text), _MAX_MATCHES_PER_PASSAGE):
            if passage.is_working_variant(*match.span()):
                continue
            names = find_subjects(*passage.get_clause(*match.span()), passage_list.variables)
            fact = DtypeFact(parse_dtype(match[0]), passage.get_evidence(*match.span()))
            yield from [replace(fact, name=name) for name in names] or [fact]
