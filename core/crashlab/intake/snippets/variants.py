"""Selects the variant of a report's code that fails, by applying the edits that the report describes."""

import re
import textwrap
from collections.abc import Sequence
from dataclasses import replace
from itertools import chain, islice

from crashlab.domain.report import Inference
from crashlab.intake.snippets.described_edits import (
    CHANGE_VERB,
    DescribedEdit,
    build_block_edit,
    find_commented_edits,
    find_inline_edits,
    replace_text,
)
from crashlab.intake.snippets.language import FAILURE_MARKER, Snippet, SnippetLanguage
from crashlab.intake.snippets.outcomes import (
    get_introduction,
    is_described_as_failing,
    is_described_as_working,
    is_proposed_fix,
    mark_working_snippets,
)
from crashlab.intake.snippets.scanner import build_snippet

_MAX_EDIT_COUNT = 20
_ALSO_FAILS = re.compile(r"\b(?:also|still|same|too|another|different)\b")
_REQUESTS_CHANGE = re.compile(rf"{CHANGE_VERB}|\binstead\b", re.IGNORECASE)
_OLD_BLOCK = re.compile(rf"(?:{CHANGE_VERB}|instead of)(?: [\w']+){{0,5}}\W*$", re.IGNORECASE)
_NEW_BLOCK = re.compile(
    r"\W*(?:into|to|with|by|for|(?:I |we |you )?(?:use|write|call|do))\b[^\n]{0,40}\s*$", re.IGNORECASE
)
_DEFINED_NAME = re.compile(r"\s*(?:(?:def|class) (\w+)|(?:[\w.<>\[\]]+ )*([\w.]+) ?=(?!=))")


def resolve_variants(snippets: Sequence[Snippet], language: SnippetLanguage) -> list[Snippet]:
    """Return `snippets` with `is_working` set and the edits that cause the failure applied."""
    resolved_snippets: list[Snippet] = []
    reported_snippets = [snippet for snippet in snippets if not is_proposed_fix(snippet)]
    pending_snippets = mark_working_snippets(reported_snippets)[::-1]
    while pending_snippets:
        snippet = pending_snippets.pop()
        if pending_snippets and _is_block_edit(snippet, pending_snippets[-1], resolved_snippets):
            # `snippet` and `new` are the old and new text of one edit, so neither is added to `resolved_snippets`.
            new = pending_snippets.pop()
            edit = build_block_edit(snippet.lead, snippet.text, new.text, f"{new.lead} {new.trail}")
            _apply_edit(resolved_snippets, edit, language)
            continue
        if not snippet.is_repeated and not _substitute_definitions(resolved_snippets, snippet, language):
            resolved_snippets.append(snippet)
        edits = chain(find_commented_edits(snippet.text), find_inline_edits(snippet.trail))
        for edit in islice(edits, _MAX_EDIT_COUNT):
            _apply_edit(resolved_snippets, edit, language)
    return [
        replace(snippet, is_working=False) if _is_setup(snippet, resolved_snippets) else snippet
        for snippet in resolved_snippets
    ]


def _is_block_edit(old: Snippet, new: Snippet, earlier_snippets: Sequence[Snippet]) -> bool:
    return bool(_OLD_BLOCK.search(old.lead[-80:]) and _NEW_BLOCK.match(new.lead[:200])) and any(
        replace_text(earlier_snippet.text, old.text, new.text) for earlier_snippet in earlier_snippets
    )


def _is_setup(snippet: Snippet, snippets: Sequence[Snippet]) -> bool:
    """Return whether the working `snippet` precedes the failing code without being a variant of it."""
    if not snippet.is_working:
        return False
    later_snippets = snippets[snippets.index(snippet) + 1 :]
    failing_snippets = [
        other_snippet
        for other_snippet in later_snippets
        if other_snippet.section == snippet.section and not other_snippet.is_working
    ]
    return bool(failing_snippets) and all(
        snippet.calls.isdisjoint(other_snippet.calls) for other_snippet in failing_snippets
    )


def _apply_edit(snippets: list[Snippet], edit: DescribedEdit, language: SnippetLanguage) -> None:
    """Apply `edit` to the last of `snippets` to which it is applicable, if the report states that it causes the
    failure.
    """
    if is_described_as_working(edit.description):
        return
    edited_texts = ((index, edit.apply_to(snippets[index].text)) for index in reversed(range(len(snippets))))
    index, text = next(((index, text) for index, text in edited_texts if text is not None), (0, None))
    if text is None or text == snippets[index].text:
        return
    snippet = snippets[index]
    if snippet.is_working:
        is_cause = edit.kind == "replace" or is_described_as_failing(edit.description)
    else:
        already_fails = is_described_as_failing(get_introduction(snippet)) or is_described_as_failing(
            edit.preceding_text
        )
        is_cause = is_described_as_failing(edit.description) and not (
            already_fails or _ALSO_FAILS.search(edit.description)
        )
    if not is_cause or (edited_code := _rebuild_snippet(snippet, text, edit.summary, language)).invalid_line:
        return
    if snippet.is_working or edit.kind == "replace" or _REQUESTS_CHANGE.search(edit.description):
        snippets[index] = edited_code
    elif _can_run_after(edited_code, snippet):
        # The code as posted may be the one that fails, so it runs first.
        snippets += [edited_code, *snippets[index + 1 :]]


def _can_run_after(edited_code: Snippet, original: Snippet) -> bool:
    """Return whether `edited_code` can follow `original`: it needs no other name and declares no method twice."""
    declares_method = any(name.endswith("()") for name in edited_code.names.defined)
    return not declares_method and set(edited_code.names.required) <= set(original.names.required)


def _rebuild_snippet(snippet: Snippet, text: str, summary: str, language: SnippetLanguage) -> Snippet:
    reason = "applied, since the report states that this change causes the failure"
    inference = Inference(field="script", value=" ".join(summary.split())[:200], reason=reason)
    rebuilt_snippet = build_snippet(text, language, snippet.section)
    # `lead` marks the edited code as failing, so that a later alternative is not applied as well.
    return replace(
        rebuilt_snippet, lead=FAILURE_MARKER, trail=snippet.trail, inferred=(*snippet.inferred, inference)
    )


def _substitute_definitions(snippets: list[Snippet], snippet: Snippet, language: SnippetLanguage) -> bool:
    """If `snippet` only redefines names of the working `snippets[-1]`, replace the definitions and return True."""
    if not (snippets and snippets[-1].is_working) or snippet.is_working or snippet.invalid_line:
        return False
    lines = snippets[-1].text.split("\n")
    new_lines, index = snippet.text.split("\n"), 0
    while index < len(new_lines):
        statement, name = (
            language.match_statement(new_lines, index, True),
            _get_defined_name(new_lines[index]),
        )
        if not new_lines[index].strip() or language.is_comment(new_lines[index].strip()):
            index += 1
            continue
        start = next((start for start, line in enumerate(lines) if _get_defined_name(line) == name), None)
        old = language.match_statement(lines, start, True) if name and start is not None else None
        # An assignment that reads `name`, such as `x = f(x)`, depends on the earlier definition and cannot replace
        # it.
        if not (statement and old) or start is None or name in snippet.names.required:
            return False
        indent = lines[start][: len(lines[start]) - len(lines[start].lstrip())]
        lines[start : old.end] = textwrap.indent("\n".join(new_lines[index : statement.end]), indent).split(
            "\n"
        )
        index = statement.end
    snippets[-1] = _rebuild_snippet(snippets[-1], "\n".join(lines), snippet.text, language)
    return True


def _get_defined_name(line: str) -> str | None:
    match = _DEFINED_NAME.match(line[:200])
    return match and (match[1] or match[2])
