"""The selected failure, and the definitions that reports and trials share for selecting it."""

from typing import NamedTuple

from crashlab.domain.signature import Kind
from crashlab.patterns.rule_types import MessageSource
from crashlab.signatures.parsers.exceptions import ExceptionChain
from crashlab.signatures.selection.matching import RuleMatch

# The amount of text on each side of a failure that is parsed for its frames, op and size.
MAX_CONTEXT_CHARACTERS = 256 * 1024
# With these kinds the process terminates itself, and its last fatal message is the reason.
ABORT_KINDS: frozenset[Kind] = frozenset({"abort", "fail_fast"})


class FailureContext(NamedTuple):
    """The selected failure, with the text around it, its status and its exception, if any."""

    rule_match: RuleMatch
    text: str
    status: str | None
    chain: ExceptionChain | None = None


def attach_fatal_message(rule_match: RuleMatch, rule_matches: list[RuleMatch]) -> RuleMatch:
    """Add the first fatal message to an abort or heap corruption that has only a status."""
    if rule_match.message or rule_match.kind not in {*ABORT_KINDS, "heap_corruption"}:
        return rule_match
    messages = (
        candidate.message
        for candidate in rule_matches
        if candidate.source is MessageSource.FATAL_MESSAGE and candidate.message
    )
    return rule_match._replace(message=next(messages, None))
