"""Merges the frameworks' message tables with the shared ones."""

import re
from collections.abc import Iterable
from functools import cache
from itertools import chain

from crashlab.frameworks.registry import list_specs
from crashlab.patterns.rule_types import MessageTable
from crashlab.signatures.rules import (
    gpu_environment_messages,
    gpu_messages,
    memory_messages,
    native_messages,
    prose_messages,
    runtime_messages,
    validation_messages,
)

_SHARED_TABLES = (
    gpu_messages.MESSAGES,
    gpu_environment_messages.MESSAGES,
    memory_messages.MESSAGES,
    native_messages.MESSAGES,
    runtime_messages.MESSAGES,
    prose_messages.MESSAGES,
    validation_messages.MESSAGES,
)


@cache
def get_message_table() -> MessageTable:
    """Return all message tables, concatenated field by field."""
    framework_tables = [spec.messages for spec in list_specs()]
    # If rules of the same rank match at the same position, the earlier table takes precedence.
    tables = [*framework_tables, *_SHARED_TABLES]
    return MessageTable._make(tuple(chain.from_iterable(column)) for column in zip(*tables, strict=True))


def is_harmless_line(line: str) -> bool:
    """Return whether `line` contains one of the `harmless_messages`."""
    return any(message in line for message in get_message_table().harmless_messages)


def find_first_match(patterns: Iterable[str], text: str) -> re.Match[str] | None:
    """Return the match in `text` of the first of `patterns` that has one, or None."""
    return next(filter(None, (re.search(pattern, text) for pattern in patterns)), None)
