"""Regular expression search whose cost is bounded on any log."""

import re
from collections.abc import Iterator

from crashlab.patterns.normalization import to_lowercase

# A pattern is matched only within this window around a literal, and only at this many occurrences of the literal
# from each end of the text. This bounds the cost of every regular expression on any input.
_MAX_CHARACTERS_BEFORE, _MAX_CHARACTERS_AFTER, _MAX_HITS_PER_END = 300, 1200, 150


class SearchableLog:
    """A log with a lower-case copy, for case-insensitive searches of bounded cost."""

    def __init__(self, text: str) -> None:
        self.text = text
        self._lowercase_text = to_lowercase(text)

    def find_matches(self, literals: str, pattern: str) -> Iterator[re.Match[str]]:
        """Yield the matches of `pattern` that start on a line with one of the `|`-separated `literals`.

        Case is ignored. `literals` must be lower case.
        """
        searched_end = 0
        for hit_index in sorted(
            hit_index for literal in literals.split("|") for hit_index in self._find_literal(literal)
        ):
            if hit_index < searched_end:
                continue
            window_start = max(0, hit_index - _MAX_CHARACTERS_BEFORE)
            start = self.text.rfind("\n", window_start, hit_index) + 1 or window_start
            end = self.text.find("\n", hit_index, hit_index + _MAX_CHARACTERS_AFTER // 2)
            searched_end = end if end >= 0 else hit_index + _MAX_CHARACTERS_AFTER // 2
            for match in re.compile(pattern, re.I | re.M).finditer(
                self.text, start, hit_index + _MAX_CHARACTERS_AFTER
            ):
                if match.start() > searched_end:
                    break
                yield match

    def find_first(self, literals: str, pattern: str) -> re.Match[str] | None:
        """Return the first result of `find_matches`, or None."""
        return next(self.find_matches(literals, pattern), None)

    def _find_literal(self, literal: str) -> Iterator[int]:
        first_index = -1
        for _ in range(_MAX_HITS_PER_END):
            if (first_index := self._lowercase_text.find(literal, first_index + 1)) < 0:
                return
            yield first_index
        last_index = len(self._lowercase_text)
        for _ in range(_MAX_HITS_PER_END):
            if (last_index := self._lowercase_text.rfind(literal, first_index + 1, last_index)) < 0:
                return
            yield last_index
