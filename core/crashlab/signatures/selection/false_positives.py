"""Detects matches in a report that only mention a crash, or that the program recovered from."""

import re

from crashlab.patterns.normalization import split_line_at
from crashlab.signatures.rules.registry import get_message_table

_SOURCE_CODE = (
    r"^\s*(?:[-=]*> *)?(?:\d+ +)?(?:\} *)?(?:except\b|catch ?\(|raise |throw new |import [\w.]+$|assert )"
    r"|^\s*(?:el)?if .*[\"'(]$|\b(?:print(?:ln|f)?|raises\w*|assert\w+|contains|signal)\([^)]*$"
    r"|\) throws [\w., ]*$"
)
# An hs_err file lists every exception that was thrown, and every signal that the JVM handles.
_NOT_A_FAILURE = r"^Event: |[a-z]Warning: (?!Cannot load)"
_SIGNAL_HANDLER = r"\w+: (?:\[|SIG_|crash_handler|javaSignalHandler|0x\w+ in )"
_FILLER_WORD = (
    r"an?|any|the|more|longer|even|ever|get|got|getting|see|seen|hit|give|cause|causing|throw|raise|produce"
    r"|show|have|had|crash|die|fail|end|with|in|into|from|signs?|of|about|exit|code|signal|run|like"
    r"|[\w.]+(?: \w+)?,? n?or"
)
_NEGATION = (
    r"(?:\b(?:no|not|never|without|nor|neither|instead of|rather than|avoid(?:s|ing)?|prevent(?:s|ing)?)|n't)"
    rf"(?: (?:{_FILLER_WORD})){{0,6}} [`\"'*]*[\w.]*$"
)
_HYPOTHETICAL = (
    r"\b(?:would(?! like to (?:report|address))|might|in case|whether|what if|feature request|used to"
    r"|worr\w+|expect (?:it|this|that)|afraid|risk|typo|docs"
    r"|documentation"
    r"|how (?:to|(?:do|can|should|does) \w+) (?:debug|handle|catch|avoid|prevent|detect|read|tell|interpret)"
    r"|what (?:is|are) an?|fixed (?:the|an?))\b"
)
# The error that the reporter expected instead of the observed behavior, and any type or status before its message.
_EXPECTED_ERROR = (
    r"\b(?:(?<!as )(?:i|we)(?: was| were)? expect(?:ed|ing)?|(?:should|supposed to)(?: instead)? (?:raise|throw)"
    r"|expected (?:behaviou?r|result)\W{0,3}:\W{0,2})"
    r"(?::? (?:an?|the|it|to|is|get|see|raises?|throws?|error|exception|message|like|such as)){0,8}"
    r":? [`\"'*]*(?:[\w.\[\]]+ ?: ){0,4}[\w.\[]*$"
)
_RESOLVED = (
    r"[\w .:]{0,30}?\W? (?:(?:is|was|has been|are) (?:now )?(?:fixed|gone|not thrown|not raised)|no longer)\b"
)
# These start a new clause: "it should raise an error, but it segfaults".
_NEW_CLAUSE = r"[.!?;:] |\b(?:but|however|instead,|yet|now|and then)\b"
_RECOVERY_PHRASES = ("falling back", "fall back", "retrying", "will retry", "ignoring", "ignored", "recover")


def is_only_mentioned(text: str, position: int) -> bool:
    """Return whether `position` is in source code, a warning, or a negated, hypothetical or resolved statement.

    An error that the reporter expected is hypothetical.
    """
    prefix, suffix = split_line_at(text, position)
    if suffix.startswith("SIG") and re.match(_SIGNAL_HANDLER, suffix):
        return True
    if not prefix.strip():
        return False
    if re.search(_SOURCE_CODE, prefix) or re.search(_NOT_A_FAILURE, prefix):
        return True
    if re.search(_EXPECTED_ERROR, prefix[-200:].lower()):
        return True
    clause = re.split(_NEW_CLAUSE, prefix.lower())[-1]
    return bool(
        re.search(_NEGATION, clause[-70:]) or re.search(_HYPOTHETICAL, clause) or re.match(_RESOLVED, suffix)
    )


def is_recovered_error(text: str, position: int) -> bool:
    """Return whether the error at `position` follows a warning that the program continued."""
    preceding_lines = text[max(0, position - 300) : position].lower().split("\n")[-2:]
    if any(marker in preceding_lines[-1] for marker in get_message_table().recovery_markers):
        return True
    return any("warn" in line and phrase in line for line in preceding_lines for phrase in _RECOVERY_PHRASES)
