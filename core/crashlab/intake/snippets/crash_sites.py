"""Compares the statement of the reporter's script at which the report and a trial crashed."""

import ast
import re
import textwrap
from pathlib import PureWindowsPath
from typing import NamedTuple

from crashlab.intake.markup import BLOCK_SEPARATOR
from crashlab.intake.report_bundle import ReportBundle, get_original_name
from crashlab.intake.snippets.python_calls import calls_framework, list_computing_calls
from crashlab.intake.snippets.scanner import MAX_SNIPPET_COUNT
from crashlab.languages.python.ast_parser import find_invalid_line, parse_python_ast
from crashlab.languages.python.names import analyze_names
from crashlab.patterns.report_rules import ReportRules
from crashlab.signatures.parsers.stacks import ScriptFrame, read_script_frames

_SCOPES = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)


class CrashSite(NamedTuple):
    statement: ast.stmt
    function: str

    @property
    def source(self) -> str:
        return ast.unparse(self.statement)


def is_other_statement(
    bundle: ReportBundle, rules: ReportRules, script_name: str, code: str, output: str
) -> bool:
    """Return whether the reported stack certainly ends at a statement of `code` that `output`'s stack lacks."""
    tree = parse_python_ast(code)
    frames = read_script_frames(bundle.evidence.output)
    trial_frames = [
        frame for frame in read_script_frames(output) if frame.file == PureWindowsPath(script_name).name
    ]
    if not (tree and frames and trial_frames) or not (innermost := _find_site(tree, trial_frames[0].line)):
        return False
    observed = {site.source for frame in trial_frames if (site := _find_site(tree, frame.line))}
    if quoted_source := frames[0].source:
        numbers = (number for number, line in enumerate(code.split("\n"), 1) if line.strip() == quoted_source)
        sites = [_find_site(tree, number) for number in list(numbers)[:MAX_SNIPPET_COUNT]]
        return bool(sites) and all(site and site.source not in observed for site in sites)
    reported = _resolve_line_numbers(bundle, rules, frames, innermost)
    if reported is None or reported.source in observed:
        return False
    # If the prose names `innermost` but not `reported`, the report's line numbers are shifted and show no
    # mismatch.
    return _is_named_in_prose(reported, bundle, code) or not _is_named_in_prose(innermost, bundle, code)


def _resolve_line_numbers(
    bundle: ReportBundle, rules: ReportRules, frames: list[ScriptFrame], observed: CrashSite
) -> CrashSite | None:
    """Return the site of `frames[0]`, if one complete file in `bundle` has `observed` and matches every frame."""
    attached_sources = [
        text for name, text in bundle.sources.items() if get_original_name(name) == frames[0].file
    ]
    blocks = (
        textwrap.dedent(block).strip("\n") for block in bundle.body.split(BLOCK_SEPARATOR)[:MAX_SNIPPET_COUNT]
    )
    # A leading comment, such as the file name, may have been added when pasting, which shifts line numbers.
    sources = attached_sources or [block for block in blocks if not block.startswith("#")]
    programs = [
        (source, tree)
        for source in sources
        if (tree := parse_python_ast(source))
        and observed.source in map(ast.unparse, _list_simple_statements(tree))
    ]
    if len(programs) != 1:
        return None
    source, tree = programs[0]
    if find_invalid_line(source) or analyze_names(source).required:
        return None
    script_frames = [frame for frame in frames if frame.file == frames[0].file]
    sites = [_find_site(tree, frame.line) for frame in script_frames]
    if not all(
        site and site.function == frame.function for site, frame in zip(sites, script_frames, strict=True)
    ):
        return None
    return sites[0] if sites[0] and calls_framework(sites[0].statement, tree, rules) else None


def _list_simple_statements(tree: ast.Module) -> list[ast.stmt]:
    return [
        node
        for node in ast.walk(tree)
        if isinstance(node, ast.stmt) and not (hasattr(node, "body") or isinstance(node, ast.Match))
    ]


def _find_site(tree: ast.Module, line_number: int) -> CrashSite | None:
    """Return the simple statement that spans `line_number`, or None unless there is exactly one."""

    def contains_line(node: ast.stmt) -> bool:
        return node.lineno <= line_number <= (node.end_lineno or node.lineno)

    statements = list(filter(contains_line, _list_simple_statements(tree)))
    scopes = [node.name for node in ast.walk(tree) if isinstance(node, _SCOPES) and contains_line(node)]
    return CrashSite(statements[0], scopes[-1] if scopes else "<module>") if len(statements) == 1 else None


def _is_named_in_prose(site: CrashSite, bundle: ReportBundle, code: str) -> bool:
    code_lines = set(map(str.strip, code.split("\n")))
    prose = "\n".join(line for line in bundle.report_text.text.split("\n") if line.strip() not in code_lines)
    return not list_computing_calls(site.statement).isdisjoint(re.findall(r"\w+", prose))
