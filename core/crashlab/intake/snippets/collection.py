"""Collects the snippets of a report from its attached sources and its text."""

from pathlib import PurePosixPath

from crashlab.intake.markup import BLOCK_SEPARATOR
from crashlab.intake.report_bundle import ReportBundle, get_original_name, get_suffix
from crashlab.intake.snippets.inline_code import add_failing_calls
from crashlab.intake.snippets.java import JavaSnippetLanguage
from crashlab.intake.snippets.java_projects import merge_project
from crashlab.intake.snippets.language import Snippet, SnippetLanguage
from crashlab.intake.snippets.python import PythonSnippetLanguage
from crashlab.intake.snippets.scanner import MAX_SNIPPET_COUNT, build_snippet, find_snippets
from crashlab.intake.snippets.variants import resolve_variants
from crashlab.languages.python.imports import find_imported_modules
from crashlab.languages.python.notebooks import NOTEBOOK_SUFFIX
from crashlab.patterns.report_rules import ReportRules
from crashlab.runtimes.spec import RUNTIMES_BY_LANGUAGE, LanguageName

_SNIPPET_LANGUAGES: dict[LanguageName, type[SnippetLanguage]] = {
    "java": JavaSnippetLanguage,
    "python": PythonSnippetLanguage,
}


def create_snippet_language(rules: ReportRules) -> SnippetLanguage:
    return _SNIPPET_LANGUAGES[rules.language](rules)


def collect_snippets(bundle: ReportBundle, language: SnippetLanguage) -> list[Snippet]:
    """Return the attached scripts, then the pasted snippets, with the edits that the report describes."""
    script_suffix = RUNTIMES_BY_LANGUAGE[language.rules.language].script_suffix
    notebooks = [text for name, text in bundle.sources.items() if get_suffix(name) == NOTEBOOK_SUFFIX]
    pasted_snippets = find_snippets(BLOCK_SEPARATOR.join([*notebooks, bundle.body]), language)
    pasted_snippets = add_failing_calls(resolve_variants(pasted_snippets, language), language)
    files = {
        get_original_name(name): text
        for name, text in bundle.sources.items()
        if get_suffix(name) == script_suffix
    }
    if language.rules.language == "java":
        scripts = (
            merge_project(files, bundle.body + "".join(bundle.evidence.crash_files.values())) if files else []
        )
    else:
        scripts = _list_main_modules(files, pasted_snippets)
    attached_snippets = [
        _build_attached_snippet(text, language) for text in scripts[: MAX_SNIPPET_COUNT // 2]
    ]
    return attached_snippets + [
        snippet for snippet in pasted_snippets if not any(snippet.text in text for text in files.values())
    ]


def _build_attached_snippet(text: str, language: SnippetLanguage) -> Snippet:
    """Return the snippet of a file, with no-break spaces replaced. Code saved from a web page has them, and they
    do not parse.
    """
    snippet = build_snippet(text, language)
    plain_text = text.replace("\N{NO-BREAK SPACE}", " ")
    return build_snippet(plain_text, language) if snippet.invalid_line and plain_text != text else snippet


def _list_main_modules(files: dict[str, str], pasted_snippets: list[Snippet]) -> list[str]:
    """Return the texts of the `files` that no code imports. An imported module remains a separate file."""
    imported_modules = find_imported_modules(
        "\n".join([*files.values(), *(snippet.text for snippet in pasted_snippets)])
    )
    return [
        text
        for name, text in files.items()
        if PurePosixPath(name).parts[0].removesuffix(".py") not in imported_modules
    ]
