"""Decides whether a generated case's crash may be the effect of a value that the report does not state."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal

from crashlab_worker.runtimes.completion import Failure, Stub

_PHRASE_WORD_COUNT = 4
# The parts of a message that every failure of an op has.
_GENERIC_TEXT = re.compile(
    r"Op (?:validation|execution) failed|Op \[\w+\] execution failed|Op with name .*? with message"
    r"|Failed to (?:execute|calculate output shapes for) op .*|\S*(?:Exception|Error):|caused by",
    re.I,
)
_DECIDED_ERRORS = {
    "shape": re.compile(
        r"shape|rank|dimension|size|length|vector|matri|scalar|empty|alloc|memory|^Error at \[", re.I | re.M
    ),
    "dtype": re.compile(r"check for input|(?<!\], )data ?type|dtype|floating|same type", re.I),
    "values": re.compile(r"positive|negative|symmetric|singular|invertible|sorted|\bnan\b|range|value", re.I),
    "argument": re.compile(""),
}


@dataclass(frozen=True)
class Assumption:
    """A property of the case that the report does not state unambiguously. An `argument` may cause any error."""

    stub: Stub
    aspect: Literal["shape", "dtype", "values", "argument"]


def find_causal_assumption(
    assumptions: Iterable[Assumption], failure: Failure, report_text: str
) -> Stub | None:
    """Return the stub that may have caused `failure`, unless the report has its cause and not just the op's name."""
    signature = failure.signature
    message = (signature and signature.message) or failure.message
    # Without a message of its own, a crash has its title, which names only the signal and the library.
    has_message = signature is None or bool(signature.message)
    is_message_reported = has_message and _is_message_reported(message, report_text)
    if is_message_reported or _is_native_frame_reported(failure, report_text):
        return None
    printed_errors = re.findall(r"^Error at \[.*\n.*|^Op \[.*|^Expected vs provided .*", failure.output, re.M)
    error_text = _GENERIC_TEXT.sub(" ", "\n".join([message, *printed_errors]))
    return next(
        (
            assumption.stub
            for assumption in assumptions
            if _DECIDED_ERRORS[assumption.aspect].search(error_text)
        ),
        None,
    )


def _is_message_reported(message: str, report_text: str) -> bool:
    reported_words = " ".join(re.findall(r"[a-z]+", report_text.lower()))
    phrases = (
        " ".join(words[index : index + _PHRASE_WORD_COUNT])
        for part in _GENERIC_TEXT.split(message)
        for words in [re.findall(r"[a-z]+", part.lower())]
        for index in range(len(words) - _PHRASE_WORD_COUNT + 1)
    )
    return any(phrase in reported_words for phrase in phrases)


def _is_native_frame_reported(failure: Failure, report_text: str) -> bool:
    frames = failure.signature.frames if failure.signature else []
    # Releases before 1.0.0-beta7 have another root namespace.
    return bool(frames) and "::" in frames[0] and frames[0].partition("::")[2] in report_text
