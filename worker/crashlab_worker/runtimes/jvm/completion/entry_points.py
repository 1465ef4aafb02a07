"""Finds the statements of a script's entry point, and the one that the report's stack passes through."""

from collections.abc import Sequence

from tree_sitter import Node

from crashlab.domain.facts import ReportFacts
from crashlab.languages.syntax_trees import get_declared_name, get_node_text
from crashlab_worker.runtimes.jvm.completion.syntax import find_nodes, get_modifiers, list_statements


def list_entry_statements(root: Node) -> list[Node]:
    """Return the statements of `main`, a test, the only uncalled code or the top level, without `return`."""
    methods = [node for node in find_nodes(root, "method_declaration") if node.child_by_field_name("body")]
    entries = [method for method in methods if get_declared_name(method) == "main"]
    entries += [method for method in methods if "@Test" in get_modifiers(method)]
    statements = list_statements(root)
    if entries or (methods and all(node.type == "local_variable_declaration" for node in statements)):
        own_methods = (method for method in methods if "(Object... arguments)" not in get_node_text(method))
        entry = next(iter(entries), None) or next(own_methods, None)
        statements = list_statements(entry.child_by_field_name("body")) if entry else statements
    return [node for node in statements if node.type != "return_statement"]


def list_called_names(statement: Node) -> set[str]:
    """Return the methods that `statement` calls, except those that print."""
    return set(map(get_declared_name, find_nodes(statement, "method_invocation"))) - {"println", "info"}


def find_reported_index(statements: Sequence[Node], facts: ReportFacts) -> int | None:
    """Return the index of the last of `statements` that calls a method on the report's stack, or None."""
    stack_names = {frame.function.rpartition(".")[2] for frame in facts.frames}
    indexes = (index for index, node in enumerate(statements) if list_called_names(node) & stack_names)
    return max(indexes, default=None)
