"""Reads the reporter's resource limits and the number of steps that their program completed."""

import re
from contextlib import suppress

from crashlab.domain.case import Limits
from crashlab.patterns.report_text import ReportText
from crashlab.primitives.errors import InvalidInputError

_SIZE = r"(\d{1,15}(?:\.\d{1,3})?(?: ?[kmgt]i?b?)?)\b"
_DUMPED_BYTES = r"[^\n(]{0,60}\((\d{1,15})\)"
_LIMITS = {
    "heap": [rf"xmx(?<!: xmx)[= ]?{_SIZE}", rf"-xx:maxheapsize={_SIZE}", rf"jvm memory: xmx{_DUMPED_BYTES}"],
    "off_heap": [rf"javacpp\.maxbytes ?= ?{_SIZE}", rf"javacpp memory: max bytes{_DUMPED_BYTES}"],
    "memory": [
        rf"--memory[= ]['\"]?{_SIZE}",
        rf"docker run [^\n]{{0,300}}?-m[= ]?{_SIZE}",
        rf"mem_limit: ?['\"]?{_SIZE}",
        rf"limits:\s{{1,40}}(?:cpu: \S{{1,12}}\s{{1,40}})?memory: {{0,9}}['\"]?{_SIZE}",
        rf"memory_limit_in_bytes: {_SIZE}",
        rf"memory: usage \d{{1,15}}kb, limit {_SIZE}",
        rf"(?:memory (?:limit|cap)|container (?:is )?(?:limited|capped))(?: is| of| to| at|:)? {_SIZE}",
    ],
    "shm": [rf"shm[-_]size(?:[= ]|: )['\"]?{_SIZE}"],
    "cpus": [r"--cpus[= ]['\"]?(\d{1,4})"],
}
_LIMIT_PATTERNS = {name: [re.compile(pattern) for pattern in patterns] for name, patterns in _LIMITS.items()}

_ZERO_BASED_STEP = re.compile(r"score at iteration (\d{1,9})")
_STEP_COUNTS = [
    re.compile(r"iteration count {2,40}(\d{1,9})"),
    re.compile(
        r"(?:step|iter|iteration)[ :#\[]{1,3}(\d{1,9})(?=/\d|[,:|\] ]{1,4}(?:train(?:ing)?[ _])?loss)"
    ),
    re.compile(r" (?:at|on|in|after) (?:step|iteration) (\d{1,9})"),
    re.compile(
        r"(?:after|some) (?:about |around |roughly |some |~)?(\d{1,3}(?:,\d{3}){1,2}|\d{1,9})"
        r" (?:training )?(?:steps|iterations|batches|calls)"
    ),
]
_KERAS_BAR = re.compile(r"/(?<=\d/)(\d{1,9}) (?:\[[=>.]{5}|\N{BOX DRAWINGS HEAVY HORIZONTAL})")
_KERAS_EPOCH = re.compile(r"epoch (\d{1,6})/\d")


def read_limits(report_text: ReportText) -> Limits:
    """Return the first valid value of each limit. `maxbytes=0`, for example, is not valid."""
    limits = {}
    for name, patterns in _LIMIT_PATTERNS.items():
        for pattern in patterns:
            if name not in limits and (match := next(report_text.find_affected(pattern), None)):
                with suppress(InvalidInputError):
                    limits[name] = getattr(Limits.parse({name: match[1]}), name)
    return Limits.parse(limits)


def read_steps(report_text: ReportText) -> int | None:
    counts = [int(match[1]) + 1 for match in report_text.find_all(_ZERO_BASED_STEP)]
    counts += [
        int(match[1].replace(",", "")) for pattern in _STEP_COUNTS for match in report_text.find_all(pattern)
    ]
    if bars := list(report_text.find_all(_KERAS_BAR)):
        last_bar = bars[-1]
        completed_steps = re.findall(
            r"\d+\Z", report_text.lower[max(0, last_bar.start() - 9) : last_bar.start()]
        )
        epochs = _KERAS_EPOCH.findall(report_text.lower, 0, last_bar.start())
        counts.append(int(completed_steps[0]) + int(last_bar[1]) * (int(epochs[-1]) - 1 if epochs else 0))
    return max([0, *counts]) or None
