"""Extracts every script that a report's code can form, including those that are too incomplete to be a case."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

from crashlab.domain.facts import StackTrace
from crashlab.domain.report import Inference, Report
from crashlab.intake.excerpts import excerpt_text
from crashlab.intake.extraction.cases import add_reported_fields, validate_extraction
from crashlab.intake.extraction.result import ExtractionResult
from crashlab.intake.extraction.scripts import ScriptAnalysis, analyze_script, build_script_extraction
from crashlab.intake.extraction.traceback_code import add_implied_imports, list_quoted_code
from crashlab.intake.facts.stacks import read_stacks
from crashlab.intake.report_bundle import ReportBundle
from crashlab.intake.snippets.assembly import AssembledScript, ScriptAssembler
from crashlab.intake.snippets.collection import collect_snippets, create_snippet_language
from crashlab.intake.snippets.inline_code import find_inline_snippets
from crashlab.intake.snippets.language import Snippet, SnippetLanguage
from crashlab.intake.snippets.scanner import build_snippet
from crashlab.patterns.report_rules import ReportRules

_MAX_DRAFT_COUNT = 4
_MAX_SCRIPT_COUNT = 16
_MAX_RECOVERED_SNIPPET_COUNT = 12
_COMPUTATION = re.compile(r"(?<![\w.])(?!print|System\.)[A-Za-z_][\w.]*+\(| @ ")


@dataclass(frozen=True)
class DraftExtraction:
    """One extracted script. `fields` are valid case fields, as in `Report.case`, even if `analysis` has gaps."""

    fields: dict[str, Any]
    analysis: ScriptAnalysis
    inferred: list[Inference]
    uncalled_definitions: list[str]


def extract_drafts(report: Report, bundle: ReportBundle, rules: ReportRules) -> list[DraftExtraction]:
    """Return the drafts of `bundle`, best first."""
    language = create_snippet_language(rules)
    analyses: dict[str, ScriptAnalysis] = {}
    stacks = [stack for stack in read_stacks(bundle.report_text.text) if stack.language == rules.language]
    stacks = stacks[:_MAX_DRAFT_COUNT]
    for script in _assemble_scripts(bundle, language, stacks, has_case=report.case is not None):
        if len(analyses) == _MAX_SCRIPT_COUNT:
            break
        if script.invalid_line or script.code in analyses:
            continue
        has_computation = bool(_COMPUTATION.search(script.code))
        if rules.language == "python":
            analysis = analyze_script(add_implied_imports(script, stacks, rules), bundle, language)
            # `runs_framework` includes a script of only imports if the report fails on import.
            if has_computation or analysis.runs_framework:
                analyses[script.code] = analysis
        elif has_computation:
            analyses[script.code] = analyze_script(script, bundle, language)
    drafts = []
    for analysis in sorted(analyses.values(), key=_rank_analysis):
        extraction = build_script_extraction(analysis, bundle, language, report.signature)
        fields = add_reported_fields(extraction.fields or {}, report, bundle, rules)
        extraction = validate_extraction(
            ExtractionResult(inferred=extraction.inferred), fields, bundle, rules
        )
        if extraction.fields:
            uncalled_names = language.list_uncalled_definitions(analysis.script.code)
            drafts.append(DraftExtraction(extraction.fields, analysis, extraction.inferred, uncalled_names))
    return drafts[:_MAX_DRAFT_COUNT]


def _rank_analysis(analysis: ScriptAnalysis) -> tuple[bool, bool, bool]:
    """Rank the case first, then code that calls the framework. Otherwise the order of assembly is kept."""
    is_case = not (analysis.missing or analysis.script.is_fragment)
    return not is_case, analysis.script.is_working, not analysis.runs_framework


def _assemble_scripts(
    bundle: ReportBundle, language: SnippetLanguage, stacks: Sequence[StackTrace], has_case: bool
) -> Iterator[AssembledScript]:
    """Yield the scripts of the code blocks, then those of inline code, then those that tracebacks quote."""
    snippets = collect_snippets(bundle, language)
    code = "\n".join(snippet.text for snippet in snippets)
    inline_snippets = find_inline_snippets(excerpt_text(bundle.body), language)
    inline_snippets = [snippet for snippet in inline_snippets if snippet.text.rstrip(";") not in code]
    yield from (
        script for script in ScriptAssembler(snippets, language).assemble_scripts() if not script.unbound
    )
    assembler = ScriptAssembler(_recover_snippets(snippets, language), language, definitions=inline_snippets)
    yield from assembler.assemble_scripts()
    yield from map(_mark_as_fragment, assembler.assemble_single_snippets())
    for fragments in (
        inline_snippets,
        *([snippet] for snippet in _find_quoted_statements(stacks, language, code, has_case)),
    ):
        if any(snippet.calls or snippet.names.imported for snippet in fragments):
            scripts = ScriptAssembler(
                fragments, language, definitions=[*snippets, *inline_snippets]
            ).assemble_scripts()
            yield from map(_mark_as_fragment, scripts)


def _mark_as_fragment(script: AssembledScript) -> AssembledScript:
    return replace(script, is_fragment=True)


def _recover_snippets(snippets: list[Snippet], language: SnippetLanguage) -> list[Snippet]:
    """Return `snippets`, with each syntactically invalid one repaired or omitted."""
    invalid_snippets = [snippet for snippet in snippets if snippet.invalid_line][
        :_MAX_RECOVERED_SNIPPET_COUNT
    ]
    recovered_snippets = []
    for snippet in snippets:
        if not snippet.invalid_line:
            recovered_snippets.append(snippet)
        elif snippet in invalid_snippets and (text := language.recover_fragment(snippet.text)).strip():
            reason = "the code is truncated or omits a part here, so the rest of it was used"
            inference = Inference(field="script", value=snippet.invalid_line[:200], reason=reason)
            recovered_snippets.append(
                replace(
                    snippet,
                    text=text,
                    names=language.analyze_names(text),
                    invalid_line=None,
                    is_fragment=True,
                    inferred=(*snippet.inferred, inference),
                )
            )
    return recovered_snippets


def _find_quoted_statements(
    stacks: Sequence[StackTrace], language: SnippetLanguage, code: str, has_case: bool
) -> Iterator[Snippet]:
    """Yield the code that `stacks` quote and `code` lacks.

    If the report has a case, a library's statements are omitted: they would bypass the library that it tests.
    """
    for stack in stacks:
        for source in list_quoted_code(stack, language.rules, includes_libraries=not has_case):
            if not all(line.strip() in code for line in source.split("\n")):
                reason = "the report has no code for this line, so it was taken from the traceback"
                inference = Inference(field="script", value=source[-200:], reason=reason)
                yield replace(
                    build_snippet(language.recover_fragment(source), language), inferred=(inference,)
                )
