"""Compares normalized crash messages, which may be truncated or reworded between releases."""

from typing import Literal

from crashlab.signatures.comparison.locations import is_bare_exception_type

MessageRelation = Literal["same", "reworded", "other"]
_MIN_REWORDED_WORDS = 6


def relate_messages(first_messages: list[str], second_messages: list[str]) -> MessageRelation | None:
    """Compare two chains of messages. Return None if either is empty.

    For `same`, each part of the shorter chain must be in the longer one, complete or truncated.
    """
    if not (first_messages and second_messages):
        return None
    shorter_chain, longer_chain = sorted((first_messages, second_messages), key=len)
    if all(any(_is_truncation(part, candidate) for candidate in longer_chain) for part in shorter_chain):
        return "same"
    fewer_words, more_words = sorted(
        (set(first_messages[-1].split()), set(second_messages[-1].split())), key=len
    )
    is_reworded = (
        len(fewer_words) >= _MIN_REWORDED_WORDS
        and fewer_words <= more_words
        and first_messages[-1].split()[0] == second_messages[-1].split()[0]
    )
    return "reworded" if is_reworded else "other"


def _is_truncation(first: str, second: str) -> bool:
    shorter_message, longer_message = sorted((first, second), key=len)
    if shorter_message == longer_message:
        return True
    # One may have only the exception's type, and the other only the continuation lines, joined to the first.
    untyped_message = shorter_message.partition(" ")[2]
    if untyped_message.count(" ") >= _MIN_REWORDED_WORDS and longer_message.startswith(untyped_message):
        return True
    is_specific = shorter_message.count(" ") >= 2 or is_bare_exception_type(shorter_message)
    return is_specific and shorter_message in longer_message
