"""Reads from an error message which property of a value was wrong."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Literal, NamedTuple

from crashlab.primitives.units import parse_dtype

# size: one dimension. bound: the limit of an index. extent: an input that is too small for a kernel.
# elements: a reshape. type: a Python type. length: an unpacked tuple. gradient: a tensor that needs one.
type MismatchKind = Literal[
    "size", "rank", "shape", "elements", "dtype", "bound", "extent", "gradient", "type", "length"
]  # fmt: skip

_FIELD = re.compile(r"\{(expected|actual)\}")
_SHAPE_FIELD = r"[(\[][\w?, -]{0,80}[)\]]"
_WORD_FIELD = r"\w{1,20}"
_NUMBER_FIELD = r"\d{1,12}"
_MAX_MESSAGE_CHARACTERS = 100_000


class MismatchPattern(NamedTuple):
    kind: MismatchKind
    # A regular expression with the optional placeholders `{expected}` and `{actual}`.
    template: str
    # The expected value, if the message implies it.
    expected: str = ""


class Mismatch(NamedTuple):
    kind: MismatchKind
    expected: str
    actual: str


COMMON_PATTERNS = (
    MismatchPattern("length", r"values to unpack \(expected (?:at least )?{expected}"),
    MismatchPattern("shape", r"could not be broadcast together with shapes {actual} {expected}"),
    MismatchPattern("shape", r"could not broadcast input array from shape {actual} into shape {expected}"),
    MismatchPattern("elements", r"cannot reshape array of size {actual} into shape {expected}"),
    MismatchPattern("size", r"size {actual} is different from {expected}"),
    MismatchPattern("rank", r"array is {actual}-dimensional, but {expected} were indexed"),
    MismatchPattern("bound", r"index \d+ is out of bounds for (?:axis|dimension) \d+ with size {expected}"),
    MismatchPattern("dtype", r"arrays used as indices must be of integer", "int64"),
    MismatchPattern("type", r"cannot be interpreted as an integer|indices must be integers", "int"),
    MismatchPattern("type", r"expected str, bytes or os\.PathLike|can only concatenate str", "str"),
    MismatchPattern("type", r"object is not callable", "function"),
    MismatchPattern("type", r"object is not (?:iterable|subscriptable)|has no len\(\)", "sequence"),
    MismatchPattern("type", r"argument after \*\* must be a mapping", "dict"),
    MismatchPattern("type", r"must be (?:a |an |of type )?{expected}(?: of \w+)?, (?:not|but)"),
    MismatchPattern(
        "type", r"[Ee]xpected (?:a |an )?(?:np\.)?{expected}(?: for argument| as element|,? \(?(?:but )?got)"
    ),
)


def find_mismatches(message: str, patterns: Sequence[MismatchPattern]) -> Iterator[Mismatch]:
    """Yield the mismatch of each of `patterns` that occurs in `message`, and then of each common pattern."""
    for pattern in (*patterns, *COMMON_PATTERNS):
        if match := re.search(_expand_template(pattern), message[:_MAX_MESSAGE_CHARACTERS]):
            fields = match.groupdict()
            expected, actual = fields.get("expected") or pattern.expected, fields.get("actual") or ""
            if pattern.kind == "dtype":
                expected, actual = _normalize_dtype(expected), _normalize_dtype(actual)
            yield Mismatch(pattern.kind, expected, actual)


def _expand_template(pattern: MismatchPattern) -> str:
    default = _WORD_FIELD if pattern.kind in ("dtype", "type") else _NUMBER_FIELD
    fields = {
        "expected": _SHAPE_FIELD if pattern.kind in ("shape", "elements") else default,
        "actual": _SHAPE_FIELD if pattern.kind == "shape" else default,
    }
    return _FIELD.sub(lambda match: f"(?P<{match[1]}>{fields[match[1]]})", pattern.template)


def _normalize_dtype(name: str) -> str:
    with suppress(ValueError):
        return parse_dtype(name.removesuffix("Tensor").removesuffix("Type").removeprefix("CPU"))
    return ""


def parse_shape(text: str) -> tuple[int | None, ...]:
    """Return the dimensions of a printed shape, with None for an unspecified dimension."""
    return tuple(int(part) if part.isdecimal() else None for part in re.findall(r"[\w?-]+", text))
