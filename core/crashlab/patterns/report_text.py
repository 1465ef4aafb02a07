"""Searchable report text, and builders for the patterns that search it."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import islice

from crashlab.patterns.normalization import to_lowercase

# Skips the old version in "from 1.12 to 1.13".
UPGRADE_PREFIX = r"(?:(?:from )?v?\d[\w.+-]{2,20} (?:to|->) (?:[a-z][a-z4-]{1,20} )?)?"
_MAX_MENTION_COUNT = 200
_CLAUSE_END = re.compile(r"\n|[.!?;,] | but | while | whereas | though |[()]")
_MAX_CLAUSE_CHARACTERS = 120
_FAILS = re.compile(
    r"crash|fail|segfault|segmentation|abort|\bdies|broke|throws|(?:not|n't|longer|stop\w{0,3}) work"
)
_UNAFFECTED = re.compile(
    r"\bwork(?:s|ed|ing)\b|\bfine\b|\bok(?:ay)?\b|\bfix(?:e[sd])?\b|\bsolve|\bcured|\bpasses\b|goes away"
    r"|(?:please|you) (?:try|upgrade|update|use|install|check)\b|^\W*try\b|have you tried"
    r"|(?:not|n't) (?:yet )?(?:tried|tested)|downgrad|(?:going|went|roll\w{0,3}|revert\w{0,3}) back"
    r"|no such|no (?:problem|issue|error|trouble)|e\.g\.|requires"
)
_DOES_NOT_FAIL = re.compile(
    r"(?:not|n't|never|no longer|unable to) (?:crash|fail|segfault|happen|occur|repro)"
    r"|\bwithout (?:an |any |the |this )?(?:error|crash|problem|issue)(?:e?s|ing)?\b"
    r"(?! (?:message|output|log|report|dump))(?=.{0,40}\d\.\d)"
    r"|(?:bug|issue|error|problem|crash) (?:is|was) not (?:present|there)"
)


def describes_success(clause: str) -> bool:
    """Return whether `clause` states that the failure is absent, or is a suggestion."""
    clause = clause.lower()
    return bool(_DOES_NOT_FAIL.search(clause) or (_UNAFFECTED.search(clause) and not _FAILS.search(clause)))


def describes_failure(clause: str) -> bool:
    return bool(_FAILS.search(clause.lower())) and not describes_success(clause)


@dataclass(frozen=True)
class ReportText:
    """A report's text. Patterns are lowercase and are matched against `lower`, which is faster than IGNORECASE."""

    text: str

    @cached_property
    def lower(self) -> str:
        return to_lowercase(self.text)

    def find(self, pattern: re.Pattern[str]) -> re.Match[str] | None:
        return pattern.search(self.lower)

    def find_all(self, pattern: re.Pattern[str]) -> Iterator[re.Match[str]]:
        return pattern.finditer(self.lower)

    def find_affected(self, pattern: re.Pattern[str]) -> Iterator[re.Match[str]]:
        """Yield the matches of `pattern`, except in clauses that describe success, such as `1.12 works fine`."""
        for match in islice(self.find_all(pattern), _MAX_MENTION_COUNT):
            if not describes_success(self._get_clause(match)):
                yield match

    def get_original_text(self, match: re.Match[str], group: int | str = 0) -> str:
        """Return `group` of `match` in its original letter case, with whitespace collapsed."""
        return " ".join(self.text[match.start(group) : match.end(group)].split())

    def cite_match(self, match: re.Match[str]) -> str:
        """Return an inference reason that quotes `match`, extended to word boundaries."""
        before = re.split(r"[^\w-]", self.text[max(0, match.start() - 24) : match.start()])[-1]
        after = re.split(r"[^\w-]", self.text[match.end() : match.end() + 24])[0]
        return f"the text has {before + self.get_original_text(match) + after!r}"

    def _get_clause(self, match: re.Match[str]) -> str:
        before = self.lower[max(0, match.start() - _MAX_CLAUSE_CHARACTERS) : match.start()]
        after = self.lower[match.end() : match.end() + _MAX_CLAUSE_CHARACTERS]
        # In "it worked (on 1.12)", the parenthesis does not start a clause.
        before = re.sub(r"\((?=(?:(?:in|on|with) )?\w{0,14} ?$)", "", before)
        return _CLAUSE_END.split(before)[-1] + match[0] + _CLAUSE_END.split(after)[0]


def compile_alternatives(*patterns: str) -> re.Pattern[str]:
    """Compile `patterns` as alternatives. Searching is several times faster if each starts with a literal."""
    return re.compile("|".join(patterns))


def compile_form_field(label: str) -> re.Pattern[str]:
    """Compile a pattern for the form field `label`. Its `value` follows a colon, a column gap or a line break."""
    # The next line is the value unless it starts another field.
    next_line = r"\n\s{0,12}(?![-*#\s]|[^\n:]{0,60}:)"
    return re.compile(
        rf"(?:{label})[*_]{{0,4}}(?: {{0,4}}\([^()\n]{{0,80}}\)[*_]{{0,4}})?"
        rf"(?: {{0,40}}[:=|][*_ \t]{{0,40}}(?:{next_line})?|\?? {{0,4}}{next_line}| {{2,40}}|\t)"
        r"(?P<value>[^\n]{0,120})"
    )
