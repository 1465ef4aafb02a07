"""Finds the statements that a report quotes in backticks within a sentence."""

import re
from collections.abc import Sequence
from itertools import chain, islice

from crashlab.intake.snippets.language import Snippet, SnippetLanguage
from crashlab.intake.snippets.scanner import MAX_SNIPPET_COUNT, build_snippet
from crashlab.patterns.report_text import describes_failure, describes_success

_SPAN = re.compile(r"`([^`\n]{1,1000})`")
# A static call in the middle of a sentence, without backticks. Its arguments may have one level of calls.
_UNQUOTED_CALL = re.compile(
    r"(?<=[A-Za-z:,.] )(([A-Z]\w*+)\.\w++\((?:[^()\n`]|\([^()\n`]*+\)){1,300}+\))(?=,? [a-z])"
)
# Matches an assignment, a call or an import. `f()` and `f(...)` are excluded, because prose uses them to name a
# function.
_STATEMENT = re.compile(
    r"(?:[\w.<>\[\]]+,? ){0,3}[\w.]+ ?=(?!=)|(?:new )?[\w.]+\((?!\)$|\.\.\.\)$)|import \w|from \w"
)
_CLAUSE_END = re.compile(r"\n|[.!?;] |,? but | while | whereas ")


def find_inline_snippets(prose: str, language: SnippetLanguage) -> list[Snippet]:
    """Return the valid statements in `prose`, except those described as working. `lead` is each one's clause."""
    snippets: dict[str, Snippet] = {}
    unquoted_calls = (
        match for match in _UNQUOTED_CALL.finditer(prose) if match[2] in language.rules.factory_classes
    )
    for match in islice(chain(_SPAN.finditer(prose), unquoted_calls), 4 * MAX_SNIPPET_COUNT):
        if not _STATEMENT.match(match[1]):
            continue
        before = _CLAUSE_END.split(prose[max(0, match.start() - 120) : match.start()])[-1]
        clause = f"{before} {_CLAUSE_END.split(prose[match.end() : match.end() + 120])[0]}"
        snippet = build_snippet(language.terminate_statement(match[1]), language, lead=clause)
        if not (snippet.invalid_line or describes_success(clause)):
            snippets.setdefault(snippet.text, snippet)
    return list(snippets.values())[:MAX_SNIPPET_COUNT]


def add_failing_calls(snippets: Sequence[Snippet], language: SnippetLanguage) -> list[Snippet]:
    """Return `snippets`, each followed by the inline calls on its names that it lacks and that are described as
    failing.
    """
    extended_snippets: list[Snippet] = []
    code = "\n".join(snippet.text for snippet in snippets)
    for snippet in snippets:
        extended_snippets.append(snippet)
        for call in find_inline_snippets(snippet.trail, language) if "(" in snippet.trail else ():
            required_names = [name for name in call.names.required if not language.is_predefined(name, code)]
            is_defined = required_names and snippet.names.defined.issuperset(required_names)
            if is_defined and describes_failure(call.lead) and _is_new_call(call.text, code):
                extended_snippets.append(build_snippet(call.text, language, snippet.section))
    return extended_snippets


def _is_new_call(statement: str, code: str) -> bool:
    """Return whether `statement` starts with a call of a function that `code` does not call."""
    call = re.match(r"(?:\w+ ?= ?)?([\w.]+\()", statement)
    return bool(call and not re.search(rf"(?<!def )(?<!\w){re.escape(call[1])}", code))
