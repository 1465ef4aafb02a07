"""Reads the fraction of the reporter's runs that crash."""

import re
from collections.abc import Iterator
from itertools import islice

from crashlab.intake.excerpts import excerpt_text
from crashlab.patterns.report_text import ReportText, compile_alternatives

INTERMITTENT_CRASH_RATE = 0.1
_NUMBER_WORDS = {
    **{word: value for value, word in enumerate(("one", "two", "three", "four", "five"), 1)},
    **{word: value for value, word in enumerate(("six", "seven", "eight", "nine", "ten"), 6)},
    "once": 1,
    "twice": 2,
    "dozen": 12,
    "fifteen": 15,
    "twenty": 20,
    "thirty": 30,
    "fifty": 50,
    "hundred": 100,
}
_ORDINALS = {"other": 2, "second": 2, "third": 3, "fourth": 4, "fifth": 5, "tenth": 10, "twentieth": 20}
_FRACTIONS = {"half": 2, "third": 3, "quarter": 4, "fifth": 5, "tenth": 10}
_NUMBER = rf"(?:\d{{1,5}}|{'|'.join(_NUMBER_WORDS)})"
_RUNS = r"(?:runs?|times?|tries|try|attempts?|executions?|launch(?:es)?|starts?|trials?|invocations?|jobs?|builds?)\b"
_FAILURES = r"(?:crash(?:es)?|failures?|segfaults?)"
_OUT_OF = r"(?:in|out of|of|per) (?:every |about |roughly |an? |our |my |the (?:last )?)?"
_REPEAT = r"(?:run|try|repeat|execute) (?:it|this|the \w{1,12})"
_UNTIL_FAILURE = r"times(?= (?:before|until|to (?:see|get|trigger|repro)))"
_STATED_RATES = [
    re.compile(rf"(?<![\w./]){pattern}")
    for pattern in (
        rf"(?P<count>{_NUMBER}) (?:{_RUNS}|{_FAILURES}) {_OUT_OF}(?P<total>{_NUMBER})\b(?! [a-z]+s\b(?<!runs))",
        rf"(?P<count>{_NUMBER})(?: {_OUT_OF}| every |/)(?P<total>{_NUMBER}) (?:\w{{1,12}} )?{_RUNS}",
        rf"{_REPEAT} (?:about |around |up to |\d{{1,5}}(?:-| to ))?(?P<total>{_NUMBER}) {_UNTIL_FAILURE}",
        rf"(?P<percent>\d{{1,3}}(?:\.\d{{1,3}})?) ?(?:%|percent) of (?:the |all |my )?{_RUNS}",
        rf"every (?:(?P<ordinal>{'|'.join(_ORDINALS)})|(?P<total>{_NUMBER})(?:st|nd|rd|th)?) {_RUNS}",
        rf"(?P<fraction>{'|'.join(_FRACTIONS)}) (?:of )?(?:the |all |my )?{_RUNS}",
    )
]
_INTERMITTENT = compile_alternatives(
    r"sometimes|intermittent|occasional|sporadic|flaky|now and then|from time to time|once in a while|rarely",
    r"(?:not|n't) always|not every (?:time|run)|non-?deterministic|not deterministic",
    rf"{_REPEAT} (?:a few|several|multiple|many) {_UNTIL_FAILURE}",
    r"random(?:ly)? (?:crash|seg|fail|abort|die)|(?:crash|segfault|fail|abort|die)\w{0,3} (?:randomly|at random)",
)
_ABOUT_FAILURE = re.compile(
    r"crash|fail|segfault|segmentation|abort|\bdie[sd]?\b|happen|occur|repro|error|exception|sig[a-z]{3,4}\b|flaky|killed"
)
_SUCCESS = re.compile(
    r"\b(?:works?|pass(?:es)?|succeeds?|fine)\W{1,3}(?:(?:only|about|in|on|roughly) ){0,3}$"
)
_SENTENCE_END = re.compile(r"[.!?] |\n")
_CONTEXT_LENGTH = 200
_MAX_MENTIONS = 50


def read_crash_rate(text: str) -> float | None:
    """Return the lowest crash rate that `text` states or implies, or None if there is none below 1."""
    report_text = ReportText(excerpt_text(text))
    stated_rates = [rate for pattern in _STATED_RATES for rate in _find_rates(report_text, pattern)]
    if stated_rates:
        return min(stated_rates) if min(stated_rates) < 1 else None
    is_intermittent = any(
        _is_about_failure(report_text, match) for match in report_text.find_affected(_INTERMITTENT)
    )
    return INTERMITTENT_CRASH_RATE if is_intermittent else None


def _find_rates(report_text: ReportText, pattern: re.Pattern[str]) -> Iterator[float]:
    for match in islice(report_text.find_all(pattern), _MAX_MENTIONS):
        rate = _calculate_rate(match.groupdict())
        if _SUCCESS.search(report_text.lower, max(0, match.start() - _CONTEXT_LENGTH), match.start()):
            rate = 1 - rate
        elif not _is_about_failure(report_text, match):
            continue
        if 0 < rate <= 1:
            yield rate


def _calculate_rate(groups: dict[str, str | None]) -> float:
    if percent := groups.get("percent"):
        return float(percent) / 100
    if word := groups.get("ordinal") or groups.get("fraction"):
        return 1 / (_ORDINALS | _FRACTIONS)[word]
    count, total = (
        _NUMBER_WORDS.get(word) or int(word) for word in (groups.get("count") or "1", groups["total"] or "0")
    )
    return count / total if total else 0


def _is_about_failure(report_text: ReportText, match: re.Match[str]) -> bool:
    """Return whether the sentence of `match`, or the previous one, mentions a failure."""
    before = _SENTENCE_END.split(report_text.lower[max(0, match.start() - _CONTEXT_LENGTH) : match.start()])[
        -2:
    ]
    after = _SENTENCE_END.split(report_text.lower[match.end() : match.end() + _CONTEXT_LENGTH])[0]
    return bool(_ABOUT_FAILURE.search(" ".join([*before, match[0], after])))
