"""Shortens a very long report to the parts that are likely to contain its environment and code."""

from crashlab.frameworks.registry import list_report_rules
from crashlab.patterns.normalization import to_lowercase
from crashlab.primitives.units import KiB

_KEYWORD_CONTEXT_CHARACTERS = 2 * KiB
_MAX_MATCHES_PER_KEYWORD = 4
# Keywords for any framework. Each framework adds its own in `ReportRules.keywords`.
_COMMON_KEYWORDS = (
    *("version", "cuda", "-xmx", "--memory", "jre version", "os:"),
    *("import ", "void main", "exception", "error", "traceback", "exit code", "iteration", "epoch"),
)


def excerpt_text(text: str, max_length: int = 384 * KiB) -> str:
    """Return `text` if it fits in `max_length`, or else both ends and the context around keywords."""
    if len(text) <= max_length:
        return text
    edge_length = max_length // 4
    lowercase_text, tail_start = to_lowercase(text), len(text) - edge_length
    spans = [(0, edge_length), (tail_start, len(text))]
    framework_keywords = (keyword for rules in list_report_rules() for keyword in rules.keywords)
    for keyword in (*_COMMON_KEYWORDS, *framework_keywords):
        position = edge_length
        for _ in range(_MAX_MATCHES_PER_KEYWORD):
            if (position := lowercase_text.find(keyword, position, tail_start)) < 0:
                break
            spans.append(
                (position - _KEYWORD_CONTEXT_CHARACTERS // 4, position + _KEYWORD_CONTEXT_CHARACTERS)
            )
            position += _KEYWORD_CONTEXT_CHARACTERS
    parts, previous_end = [], 0
    for start, end in sorted(spans):
        if end > previous_end:
            parts += ["\n...\n" if start > previous_end else "", text[max(start, previous_end) : end]]
            previous_end = end
    return "".join(parts)
