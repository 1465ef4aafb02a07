import re

import pytest

from crashlab.patterns.rule_types import Alias
from crashlab.patterns.searchable_log import SearchableLog
from crashlab.signatures.rules.registry import get_message_table
from tests.core.signatures.samples import MESSAGES, classify_report


@pytest.mark.parametrize(("kind", "text"), MESSAGES)
def test_sample_message_is_classified_as_its_kind(kind, text):
    signature = classify_report(text)
    assert (signature.kind if signature else "none") == kind


def test_every_rule_matches_a_sample_message():
    logs = [SearchableLog(text) for _, text in MESSAGES]
    unmatched_rules = [
        (rule.name, rule.literals)
        for rule in get_message_table().rules
        if not any(log.find_first(rule.literals, rule.pattern) for log in logs)
    ]
    assert unmatched_rules == []


def test_every_pattern_compiles_and_has_lowercase_literals():
    rows = [row for column in get_message_table() for row in column if not isinstance(row, str | Alias)]
    for row in rows:
        re.compile(row.pattern)
        assert all(literal and literal == literal.lower() for literal in row.literals.split("|")), row
