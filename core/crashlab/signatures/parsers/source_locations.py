"""Parses the source location of the failed check in a native crash's output."""

import re
from typing import NamedTuple

from crashlab.domain.signature import Signature

_PATH = r"(?P<path>(?:[A-Za-z]:)?[\w./\\+-]{1,300})"
_LINE = r"(?P<line>[1-9]\d{0,6})\b"
_LOCATION_PATTERNS = tuple(
    re.compile(pattern, re.ASCII)
    for pattern in (
        # A fatal record of glog and its derivatives.
        rf"(?:: F|\bF\d{{4}} [\d:. ]{{1,60}}) {_PATH}:{_LINE}\]",
        # assert(), and an exception whose message starts with its location.
        rf"(?:: |:  ){_PATH}:{_LINE}:? \S",
        rf'(?:FAILED at "?|Error at \[|RET_CHECK failure \(|Exception raised from \S{{1,200}} at ){_PATH}"?:{_LINE}',
    )
)
_MAX_LINE_CHARACTERS = 2000
_MESSAGE_WORD_COUNT = 4


class SourceLocation(NamedTuple):
    # As the compiler saw it.
    path: str
    line: int


def find_check_location(output: str, signature: Signature) -> SourceLocation | None:
    """Return the location that `output` gives for the message of `signature`, on its line or an adjacent one."""
    # A signature's message is normalized, so only its words are compared.
    words = re.findall(r"[A-Za-z_]{2,}", signature.message or "")[:_MESSAGE_WORD_COUNT]
    if not words:
        return None
    lines = [line[:_MAX_LINE_CHARACTERS] for line in output.splitlines()]
    for index in reversed(range(len(lines))):
        if all(word in lines[index] for word in words):
            before, after = lines[max(index - 1, 0)], "".join(lines[index + 1 : index + 2])
            # An adjacent line counts only in the two formats that separate a location from its message.
            candidates = (
                lines[index],
                before * ("Error at [" in before),
                after * after.startswith("Exception raised"),
            )
            matches = (pattern.search(line) for line in candidates for pattern in _LOCATION_PATTERNS)
            if match := next(filter(None, matches), None):
                return SourceLocation(match["path"], int(match["line"]))
    return None
