"""Selects and orders the snippets that form one script.

Omitting the snippet that crashes would turn a real bug into a pass, so only redundant snippets are omitted.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from crashlab.domain.report import Inference
from crashlab.intake.snippets.language import Snippet, SnippetLanguage

_MAX_SECTION_COUNT = 6
_INTRODUCES_REPRODUCER = re.compile(
    r"(?i)minimal|reproduc|\brepro\b|self-contained|stand-?alone|smaller|\bm[wr]e\b"
)


@dataclass(frozen=True)
class AssembledScript:
    code: str
    unbound: list[str]
    invalid_line: str | None
    is_executable: bool
    # Whether the report states that all of this code works, and whether part of the code was truncated or omitted.
    is_working: bool = False
    is_fragment: bool = False
    inferred: tuple[Inference, ...] = ()


class ScriptAssembler:
    def __init__(
        self, snippets: Sequence[Snippet], language: SnippetLanguage, definitions: Sequence[Snippet] = ()
    ) -> None:
        """Prepare `snippets` for assembly.

        `definitions`, like the snippets that are described as working, are used only for the names that they
        define.
        """
        failing_snippets = [snippet for snippet in snippets if not snippet.is_working]
        has_failing_code = any(snippet.calls for snippet in failing_snippets)
        self._snippets, self._language = failing_snippets if has_failing_code else snippets, language
        self._sources = [*snippets, *(snippet for snippet in definitions if not snippet.invalid_line)]

    def assemble_scripts(self) -> list[AssembledScript]:
        """Return one script per section of the report, in order. Failure output separates sections."""
        sections = sorted({snippet.section for snippet in self._snippets})[:_MAX_SECTION_COUNT]
        selections = list(filter(None, map(self._select_snippets, sections)))
        # A reproducer in a later comment does not depend on the incomplete code before it.
        selections += [
            self._add_definitions([snippet], self._sources)
            for snippet in self._snippets[1:]
            if _INTRODUCES_REPRODUCER.search(snippet.lead[-200:])
            and self._is_last_in_section(snippet)
            and not self._find_unbound_names([snippet])
        ][:_MAX_SECTION_COUNT]
        return list(map(self._build_script, selections))

    def assemble_single_snippets(self) -> list[AssembledScript]:
        """Return a script for each executable snippet that has several calls, with the definitions that it needs."""
        snippets = [
            snippet for snippet in self._snippets if snippet.names.is_executable and len(snippet.calls) > 1
        ]
        return [
            self._build_script(self._add_definitions([snippet], self._sources))
            for snippet in snippets[-_MAX_SECTION_COUNT:]
        ]

    def _is_last_in_section(self, snippet: Snippet) -> bool:
        section_snippets = [
            other_snippet for other_snippet in self._snippets if other_snippet.section == snippet.section
        ]
        return len(section_snippets) > 1 and section_snippets[-1] is snippet

    def _select_snippets(self, section: int) -> list[Snippet]:
        section_snippets = [snippet for snippet in self._snippets if snippet.section == section]
        complete_snippets = [
            snippet
            for snippet in section_snippets
            if not snippet.invalid_line
            and not self._find_unbound_names(self._add_definitions([snippet], section_snippets))
        ]
        complete_calls = {call for snippet in complete_snippets for call in snippet.calls}
        relevant_snippets = [
            snippet
            for snippet in section_snippets
            if snippet in complete_snippets
            or not _is_redundant(snippet, complete_calls, bool(complete_snippets))
        ]
        selected_snippets = self._add_definitions(relevant_snippets, self._sources)
        for snippet in self._snippets:
            uses_selected_names = any(
                earlier_snippet.names.defined.intersection(snippet.names.required)
                for earlier_snippet in selected_snippets
            )
            is_candidate = (
                snippet.section > section and snippet not in selected_snippets and not snippet.invalid_line
            )
            # Code after the failure output continues the script if it adds no unbound name.
            if (
                is_candidate
                and uses_selected_names
                and self._find_unbound_names([*selected_snippets, snippet])
                == self._find_unbound_names(selected_snippets)
            ):
                selected_snippets.append(snippet)
        return selected_snippets

    def _add_definitions(
        self, requested_snippets: Sequence[Snippet], available_snippets: Sequence[Snippet]
    ) -> list[Snippet]:
        """Return `requested_snippets`, each preceded by the `available_snippets` that define its required names."""
        ordered_snippets: list[Snippet] = []
        visited_ids: set[int] = set()
        defined_names: set[str] = set()

        def add_snippet(snippet: Snippet) -> None:
            if id(snippet) in visited_ids:
                return
            visited_ids.add(id(snippet))
            for name in snippet.names.required:
                sources = (
                    candidate
                    for candidate in available_snippets
                    if _defines_name(candidate, name) and candidate is not snippet
                )
                source = None if name in defined_names else next(sources, None)
                # Prefer a conventional import to including an unrelated snippet only for its import line.
                if source and (source in requested_snippets or not self._language.is_predefined(name, "")):
                    add_snippet(source)
            ordered_snippets.append(snippet)
            defined_names.update(snippet.names.defined, snippet.names.imported)

        for snippet in requested_snippets:
            add_snippet(snippet)
        return ordered_snippets

    def _find_unbound_names(self, snippets: Sequence[Snippet]) -> list[str]:
        code = "\n".join(snippet.text for snippet in snippets)
        defined_names = {
            name
            for snippet in snippets
            for name in snippet.names.defined.union(snippet.names.imported).difference(snippet.names.required)
        }
        required_names = dict.fromkeys(name for snippet in snippets for name in snippet.names.required)
        return [
            name
            for name in required_names
            if name not in defined_names and not self._language.is_predefined(name, code)
        ]

    def _build_script(self, snippets: Sequence[Snippet]) -> AssembledScript:
        code = self._language.join_snippets(snippets)
        invalid_lines = (snippet.invalid_line for snippet in snippets if snippet.invalid_line)
        invalid_line = next(invalid_lines, None)
        # A snippet that joining left unchanged has already been checked.
        if not invalid_line and code.rstrip() != snippets[0].text.rstrip():
            invalid_line = self._language.find_invalid_line(code)
        return AssembledScript(
            code,
            [] if invalid_line else self._find_unbound_names(snippets),
            invalid_line,
            any(snippet.names.is_executable for snippet in snippets),
            all(snippet.is_working for snippet in snippets if snippet.calls)
            and any(snippet.calls for snippet in snippets),
            any(snippet.is_fragment for snippet in snippets),
            tuple(inference for snippet in snippets for inference in snippet.inferred),
        )


def _defines_name(snippet: Snippet, name: str) -> bool:
    names = snippet.names
    return (name in names.defined or name in names.imported) and name not in names.required


def _is_redundant(snippet: Snippet, complete_calls: set[str], has_complete_snippet: bool) -> bool:
    """Return whether an incomplete `snippet` quotes library source or only repeats `complete_calls`."""
    quotes_library = not snippet.names.is_executable or "self" in snippet.names.required
    return has_complete_snippet and (quotes_library or snippet.calls <= complete_calls)
