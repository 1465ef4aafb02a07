"""Converts a prepared script to the source file of an export."""

import re
import textwrap
from typing import cast

from tree_sitter import Node

from crashlab.languages.edits import SourceEdit, apply_edits, insert_text
from crashlab.languages.java.parser import TYPE_DECLARATIONS, require_java_tree
from crashlab.languages.syntax_trees import get_declared_name, walk_tree
from crashlab.primitives.files import read_text
from crashlab_worker.runtimes.jvm.jobs import ScriptJob
from crashlab_worker.runtimes.launch_spec import LaunchSpec

_GENERATED_DECLARATION = re.compile(
    r"((?:^|(?<=\s))import [\w.* ]+;|public class \w+ \{|throws Throwable \{) "
)


def export_script(launch_spec: LaunchSpec, setup_statements: str = "") -> tuple[str, str]:
    """Return the script's program without probes, starting with `setup_statements`, and its main class."""
    job = cast(ScriptJob, launch_spec.job)
    # The generated imports, class and `main` share the first line, to preserve the script's line numbers.
    first_line, _, other_lines = read_text(launch_spec.files[job["source"]], "script").partition("\n")
    source = _GENERATED_DECLARATION.sub("\\1\n", first_line) + "\n" + other_lines
    if setup_statements:
        source = _prepend_statements(setup_statements, source, job["main_class"])
    # A merged project has several public classes, and javac allows one in a file.
    edits = [
        SourceEdit(node.start_byte, node.end_byte + 1, "") for node in _find_public_modifiers(source)[1:]
    ]
    return apply_edits(source, edits), job["main_class"]


def find_public_class(source: str) -> str | None:
    """Return the name of the first public top-level type."""
    declarations = (node.parent and node.parent.parent for node in _find_public_modifiers(source))
    return next(map(get_declared_name, filter(None, declarations)), None)


def _find_public_modifiers(source: str) -> list[Node]:
    """Return the `public` keyword of each top-level type that has one."""
    return [
        modifier
        for node in require_java_tree(source).named_children
        if node.type in TYPE_DECLARATIONS
        for modifier in node.children[0].children
        if modifier.type == "public"
    ]


def _prepend_statements(statements: str, source: str, main_class: str) -> str:
    """Return `source` with `statements` in a static initializer that precedes those of `main_class`.

    An interface cannot have an initializer, so there the statements go at the start of its `main` method.
    """
    binary_name = main_class.rpartition(".")[2]
    declaration = next(
        node
        for node in walk_tree(require_java_tree(source))
        if node.type in TYPE_DECLARATIONS and f"${binary_name}".endswith(f"${get_declared_name(node)}")
    )
    text = f"\n{textwrap.indent(statements, ' ' * 8)}\n"
    if declaration.type == "interface_declaration":
        methods = (node for node in walk_tree(declaration) if node.type == "method_declaration")
        declaration = next(method for method in methods if get_declared_name(method) == "main")
    else:
        text = f"\n    static {{{text}    }}\n"
    body = declaration.child_by_field_name("body")
    assert body
    return apply_edits(source, [insert_text(body.start_byte + 1, text)])
