"""Applies `ScriptChanges` to a script, and copies into it the library definitions that they refer to."""

import ast
import re
from collections.abc import Mapping, Sequence
from functools import cache
from pathlib import Path

from crashlab.languages.edits import apply_edits, insert_text
from crashlab_worker.runtimes.python.completion.resources.context import ResourceContext

PROLOGUE_START = "# Stubs for the files, downloads and arguments that the report does not provide."
PROLOGUE_END = "# End of the stubs."


@cache
def _read_definitions(library: Path) -> dict[str, str]:
    source = library.read_text()
    return {
        node.name: re.sub(r"  # noqa.*", "", ast.get_source_segment(source, node) or "")
        for node in ast.parse(source).body
        if isinstance(node, ast.FunctionDef | ast.ClassDef)
    }


def list_definitions(source: str, libraries: Sequence[Path]) -> list[str]:
    """Return the definitions in `libraries` that `source` refers to, directly or through one another."""
    definitions: Mapping[str, str] = {
        name: text for library in libraries for name, text in _read_definitions(library).items()
    }
    used_names: set[str] = set()
    pending_sources = [source]
    while pending_sources:
        # A name in backticks is part of a docstring.
        names = definitions.keys() & set(re.findall(r"(?<![`\w])\w+", pending_sources.pop())) - used_names
        used_names |= names
        pending_sources += [definitions[name] for name in names]
    return [text for name, text in definitions.items() if name in used_names]


def render_script(context: ResourceContext, libraries: Sequence[Path]) -> str:
    changes = context.changes
    definitions = list_definitions(
        "\n".join([*changes.statements, *(edit.text for edit in changes.edits)]), libraries
    )
    if not (definitions or changes.statements):
        return apply_edits(context.code, changes.edits)
    body = "\n\n\n".join(filter(None, [*definitions, "\n".join(changes.statements)]))
    prologue = insert_text(_find_prologue_offset(context), f"{PROLOGUE_START}\n{body}\n{PROLOGUE_END}\n\n")
    return apply_edits(context.code, [prologue, *changes.edits])


def _find_prologue_offset(context: ResourceContext) -> int:
    """Return the start of the line after the leading imports, whose order a crash may depend on."""
    for position, statement in enumerate(context.index.tree.body):
        is_docstring = position == 0 and isinstance(getattr(statement, "value", None), ast.Constant)
        if not (
            isinstance(statement, ast.Import | ast.ImportFrom)
            or (is_docstring and isinstance(statement, ast.Expr))
        ):
            first_node = next(iter(getattr(statement, "decorator_list", ())), statement)
            return context.get_span(first_node)[0] - first_node.col_offset
    return 0


def is_prologue_line(script: str, line_number: int) -> bool:
    lines = script.split("\n")
    return PROLOGUE_START in lines[:line_number] and PROLOGUE_END in lines[line_number:]
