"""Detects which framework, in which language, a report is about."""

import re
from collections.abc import Sequence
from itertools import islice

from crashlab.frameworks.registry import list_report_rules
from crashlab.languages.python.imports import find_imported_modules
from crashlab.patterns.report_rules import ReportRules
from crashlab.patterns.report_text import ReportText

_MAX_COUNTED_MATCHES = 50
_INSTALLED_MODULE = re.compile(r"-packages[/\\](\w{1,60})[/\\]")


def detect_report_rules(report_text: ReportText) -> ReportRules | None:
    """Return the rules that match the strongest kind of evidence: failure output, then use, then a mention."""
    candidates = list_report_rules()
    return (
        _select_rules(report_text, [(rules, rules.failure) for rules in candidates])
        or _select_rules(report_text, [(rules, rules.use) for rules in candidates])
        or _select_rules(report_text, [(rules, rules.mention) for rules in candidates])
        or _find_client_rules(report_text, candidates)
    )


def _find_client_rules(report_text: ReportText, candidates: Sequence[ReportRules]) -> ReportRules | None:
    """Return the rules of the framework with which a module that `report_text` imports or runs computes."""
    modules = find_imported_modules(report_text.text) | set(_INSTALLED_MODULE.findall(report_text.text))
    return next((rules for rules in candidates if modules & rules.client_modules), None)


def _select_rules(
    report_text: ReportText, candidates: list[tuple[ReportRules, re.Pattern[str]]]
) -> ReportRules | None:
    """Among the rules whose pattern matches, prefer `runs_foreign_models`, then the highest match count."""
    scored_rules = [
        ((rules.runs_foreign_models, match_count), rules)
        for rules, pattern in candidates
        if (match_count := len(list(islice(report_text.find_all(pattern), _MAX_COUNTED_MATCHES))))
    ]
    return max(scored_rules, key=lambda entry: entry[0])[1] if scored_rules else None
