"""Reads whether the surrounding prose describes a snippet as working or as failing."""

import re
from collections.abc import Sequence
from dataclasses import replace

from crashlab.intake.snippets.language import FAILURE_MARKER, Snippet
from crashlab.patterns.report_text import compile_alternatives, describes_failure, describes_success

_CLAUSE_END = re.compile(r"(?<=[.!?:])\s+|\n|,? \b(?:but|while|whereas|however)\b,? ")
_MAX_CONTEXT_CHARACTERS = 300
_WORKS = compile_alternatives(
    r"\bworks\b|\b(?:is|are|runs?|work) (?:just |all |perfectly )?(?:fine|ok(?:ay)?|correctly)\b|\bpasses\W*$",
    r"\bsucceeds\b|\bworkaround\b|\bfixe[sd] it|\bsolve[sd] it|goes away|^\W*working\b|runs without",
    r"(?:not|n't|never) (?:crash|fail|segfault|abort|(?:encounter|get|see) (?:any|an|the) )|\bno (?:crash|error)",
    r"^\W*(?:fine|ok|good|this runs):$",
)
_SUGGESTION = re.compile(
    r"(?:please )?try\b(?!.*repro)|you (?:can|could|should) (?:use|do|try|write)\b(?!.*repro)"
)
_PROPOSES_FIX = re.compile(
    r"^\W*(?:(?:the|a|my) )?(?:possible|proposed|suggested|potential) (?:fix|solution|patch)\W*$"
    r"|\bcorrect(?:ed)? (?:code|version|implementation) (?:should|would)\b(?!.*(?:crash|fail|repro))"
    r"|\b(?:code|line) should (?:read|be)\W*$"
)
# Matches words that qualify a claim of success: the code works only in another environment, or is only expected to
# work.
_QUALIFIER = compile_alternatives(
    r"\d\.\d|beta|nightly|master|\b[cg]pu|cuda|windows|linux|ubuntu|mac|colab|machine|backend|older|previous",
    r"\b(?:before|until|used to|should|expect\w*|sometimes|usually|mostly|first|once|except|unless|how)\b|\?",
)
_REFERS_FORWARD = re.compile(r":\W*$|following|below|^#")
_REFERS_BACK = re.compile(r"\W*(?:(?:this|that|it|which|the above)(?: \w+){0,2} )?(?:works|is fine|runs)")
_INTRODUCES_VARIANT = re.compile(
    r"\b(?:but|however|now|if|when|with|instead|add(?:ing)?|(?:chang|replac|swap|switch|remov|set|us[ei])\w*)\b"
)
_FAILS = re.compile(
    rf"error|exception|\bkill|\bdie[sd]?\b|core dump|\bsig[a-z]{{3,4}}\b|\bhangs?\b|{FAILURE_MARKER}"
)


def is_described_as_working(text: str) -> bool:
    return bool(_WORKS.search(text.lower())) or describes_success(text)


def is_described_as_failing(text: str) -> bool:
    return describes_failure(text) or bool(_FAILS.search(text.lower()) and not describes_success(text))


def get_introduction(snippet: Snippet) -> str:
    """Return the last clause before `snippet`, in lower case."""
    return _split_clauses(snippet.lead[-_MAX_CONTEXT_CHARACTERS:])[-1]


def is_proposed_fix(snippet: Snippet) -> bool:
    """Return whether `snippet` is introduced as a correction of code, and no failure output follows it directly."""
    is_introduced = _PROPOSES_FIX.search(get_introduction(snippet))
    return bool(is_introduced) and not snippet.trail.lstrip().startswith(FAILURE_MARKER)


def mark_working_snippets(snippets: Sequence[Snippet]) -> list[Snippet]:
    """Return `snippets` with `is_working` set on those that the report describes as working."""
    return [
        replace(snippet, is_working=True) if _is_working(snippet, is_first=index == 0) else snippet
        for index, snippet in enumerate(snippets)
    ]


def _is_working(snippet: Snippet, is_first: bool) -> bool:
    before, after = get_introduction(snippet), _split_clauses(snippet.trail[:_MAX_CONTEXT_CHARACTERS])[0]
    if _REFERS_BACK.match(after) and _works_unconditionally(after) and not _REFERS_FORWARD.search(after):
        return True
    is_introduced = _works_unconditionally(before) and (is_first or _REFERS_FORWARD.search(before))
    if not (is_introduced or (not is_first and _SUGGESTION.match(before))):
        return False
    # Failure output directly after the code takes precedence over the prose before it.
    prose, marker, _ = snippet.trail.partition(FAILURE_MARKER)
    return not marker or bool(_INTRODUCES_VARIANT.search(prose.lower()))


def _split_clauses(text: str) -> list[str]:
    return [clause for clause in _CLAUSE_END.split(text.lower()) if clause.strip()] or [""]


def _works_unconditionally(clause: str) -> bool:
    return bool(_WORKS.search(clause)) and not (_QUALIFIER.search(clause) or describes_failure(clause))
