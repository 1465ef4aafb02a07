"""Selects the crash among the failures that a report shows. A report has only text."""

from crashlab.domain.evidence import Evidence
from crashlab.patterns.normalization import normalize_log
from crashlab.patterns.rule_types import MessageSource
from crashlab.patterns.searchable_log import SearchableLog
from crashlab.signatures.parsers.exceptions import ExceptionChain, parse_exception_chains
from crashlab.signatures.selection.context import (
    ABORT_KINDS,
    MAX_CONTEXT_CHARACTERS,
    FailureContext,
    attach_fatal_message,
)
from crashlab.signatures.selection.matching import RuleMatch, find_rule_matches

_MAX_CANDIDATE_MATCHES = 50
# The distance in characters from a logged cause to the exception that it leads to.
_MAX_CAUSE_DISTANCE = 4000


def select_reported_failure(evidence: Evidence) -> FailureContext | None:
    """Return the highest-ranked failure in the report's text and attachments, or None if there is none."""
    text = normalize_log("\n".join([evidence.output, *evidence.crash_files.values()]))
    rule_matches = find_rule_matches(SearchableLog(text))
    if not rule_matches:
        return None
    offset = max(0, rule_matches[0].position - MAX_CONTEXT_CHARACTERS)
    text = text[offset : offset + 2 * MAX_CONTEXT_CHARACTERS]
    rule_matches = [
        rule_match._replace(position=rule_match.position - offset)
        for rule_match in rule_matches
        if 0 <= rule_match.position - offset < len(text)
    ]
    rule_match, chain = _select_match_with_stack_trace(rule_matches, text)
    if chain and rule_match.kind == "exception" and chain.causes[0].name == "KeyboardInterrupt":
        return None
    return FailureContext(
        attach_fatal_message(rule_match, rule_matches),
        text,
        _select_printed_status(rule_match, rule_matches),
        chain,
    )


def _select_match_with_stack_trace(
    rule_matches: list[RuleMatch], text: str
) -> tuple[RuleMatch, ExceptionChain | None]:
    """Return the best match and its exception.

    If a crash is in both a title and a log, prefer the match that has a stack trace.
    """
    best_match = rule_matches[0]
    if best_match.source is not MessageSource.EXCEPTION:
        return best_match, None
    chains = parse_exception_chains(text)
    candidates = [
        (rule_match, chain)
        for rule_match in rule_matches[:_MAX_CANDIDATE_MATCHES]
        if rule_match.kind == best_match.kind and rule_match.source is MessageSource.EXCEPTION
        for chain in chains
        if chain.start <= rule_match.position <= chain.end
        and (chain.has_trace or _is_on_first_line(rule_match, chain))
    ]
    if not candidates:
        # A library may log the cause just before the exception that it leads to.
        following_chains = (
            chain
            for chain in chains
            if chain.has_trace and 0 < chain.start - best_match.position < _MAX_CAUSE_DISTANCE
        )
        return best_match, next(following_chains, None)
    rule_match, chain = next((pair for pair in candidates if pair[1].has_trace), candidates[0])
    for later_chain in chains[chains.index(chain) + 1 :] if best_match.kind == "exception" else []:
        if later_chain.ended_main_thread or "During handling" in text[chain.end : later_chain.start]:
            chain = later_chain
    return rule_match, chain


def _is_on_first_line(rule_match: RuleMatch, chain: ExceptionChain) -> bool:
    return rule_match.position - chain.start < len(chain.causes[0].text.partition("\n")[0]) + 200


def _select_printed_status(rule_match: RuleMatch, rule_matches: list[RuleMatch]) -> str | None:
    status_matches = [candidate for candidate in rule_matches if candidate.status]
    same_kind_matches = (candidate for candidate in status_matches if candidate.kind == rule_match.kind)
    abort_matches = (candidate for candidate in status_matches if candidate.kind in ABORT_KINDS)
    status_match = next(same_kind_matches, None) or next(abort_matches, None)
    return rule_match.status or (status_match.status if status_match else None)
