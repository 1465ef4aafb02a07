"""Matches the message rules and the status formats against a log."""

import re
from collections.abc import Collection, Iterator
from typing import NamedTuple

from crashlab.domain.signature import Kind
from crashlab.patterns.normalization import split_line_at
from crashlab.patterns.rule_types import MessageSource, Rank
from crashlab.patterns.searchable_log import SearchableLog
from crashlab.signatures.parsers.statuses import STATUS_INFO, find_statuses
from crashlab.signatures.rules.registry import get_message_table, is_harmless_line
from crashlab.signatures.selection.false_positives import is_only_mentioned, is_recovered_error


class RuleMatch(NamedTuple):
    """A message or status at `position` in a log, classified by the rule named `rule`."""

    rule: str
    kind: Kind
    rank: Rank
    source: MessageSource
    position: int
    message: str | None = None
    status: str | None = None


def find_rule_matches(
    log: SearchableLog, sources: Collection[MessageSource] = tuple(MessageSource)
) -> list[RuleMatch]:
    """Return the matches in `log` from `sources`, by descending rank and then by position."""
    rule_matches = list(_match_rules(log, sources))
    if MessageSource.EXTERNAL in sources:
        for name, status, position in find_statuses(log):
            kind, rank, _ = STATUS_INFO[status]
            rule_matches.append(RuleMatch(name, kind, rank, MessageSource.EXTERNAL, position, status=status))
        rule_matches = [
            _demote_recovered_error(rule_match, log.text)
            for rule_match in rule_matches
            if not is_only_mentioned(log.text, rule_match.position)
        ]
    return sorted(rule_matches, key=lambda rule_match: (-rule_match.rank, rule_match.position))


def apply_gpu_kind(rule_match: RuleMatch) -> RuleMatch:
    """Return `rule_match` with its rule's `gpu_kind`, if the rule has one."""
    kinds = (
        rule.gpu_kind for rule in get_message_table().rules if rule.name == rule_match.rule and rule.gpu_kind
    )
    return rule_match._replace(kind=next(kinds, rule_match.kind))


def _match_rules(log: SearchableLog, sources: Collection[MessageSource]) -> Iterator[RuleMatch]:
    for rule in get_message_table().rules:
        if rule.source not in sources:
            continue
        matches = list(log.find_matches(rule.literals, rule.pattern))
        kind = rule.gpu_kind if matches and rule.gpu_kind and _has_gpu_usage_pattern(log) else rule.kind
        for match in matches:
            groups = match.groupdict()
            position = match.start("at" if groups.get("at") else 0)
            prefix, suffix = split_line_at(log.text, position)
            if is_harmless_line(prefix + suffix):
                continue
            message = rule.message or groups.get("message")
            if message is None:
                message = log.text[position : position + 1000].partition("\n")[0]
            message = _trim_to_quotation(message, prefix)
            yield RuleMatch(rule.name, kind, rule.rank, rule.source, position, message or None)


def _has_gpu_usage_pattern(log: SearchableLog) -> bool:
    return any(log.find_first(*pattern) for pattern in get_message_table().gpu_usage_patterns)


def _trim_to_quotation(message: str, prefix: str) -> str:
    """Cut `message` at its closing quote if `prefix`, the text before it, opens a quotation."""
    if prefix.endswith(("`", '"')):
        return message.partition(prefix[-1])[0]
    # C libraries quote `like this'.
    return re.sub(r"`[^']*$", "", message) if "`" in prefix else message


def _demote_recovered_error(rule_match: RuleMatch, text: str) -> RuleMatch:
    """Lower the rank of an error that the program recovered from, below that of any match with a specific kind."""
    if rule_match.source is MessageSource.EXCEPTION and is_recovered_error(text, rule_match.position):
        return rule_match._replace(rank=Rank.EXCEPTION if rule_match.rank > Rank.EXCEPTION else Rank.HINT)
    return rule_match
