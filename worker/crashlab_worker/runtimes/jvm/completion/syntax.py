"""Queries and edits on Java syntax trees that the completion passes share."""

import re
from collections.abc import Iterator

from tree_sitter import Node

from crashlab.languages.edits import SourceEdit, insert_text
from crashlab.languages.java.parser import COMMENTS, MEMBER_DECLARATIONS, TYPE_DECLARATIONS
from crashlab.languages.syntax_trees import get_declared_name, get_node_text, walk_tree

_HEADERS = frozenset({"import_declaration", "package_declaration"})
_NAMED_DECLARATIONS = ("formal_parameter", "resource", "enhanced_for_statement")


def find_nodes(root: Node, *node_types: str) -> Iterator[Node]:
    return (node for node in walk_tree(root) if node.type in node_types)


def get_field_text(node: Node, field_name: str) -> str:
    return get_node_text(node.child_by_field_name(field_name))


def get_modifiers(node: Node) -> str:
    return next((get_node_text(child) for child in node.children if child.type == "modifiers"), "")


def list_ancestors(node: Node) -> list[Node]:
    """Return the ancestors of `node`, innermost first."""
    ancestors = []
    while parent := node.parent:
        ancestors.append(node := parent)
    return ancestors


def find_ancestor(node: Node, *node_types: str) -> Node | None:
    return next((ancestor for ancestor in list_ancestors(node) if ancestor.type in node_types), None)


def list_children(node: Node | None) -> list[Node]:
    """Return the named children of `node`, without comments, imports and the package declaration."""
    return [child for child in node.named_children if child.type not in COMMENTS | _HEADERS] if node else []


def list_arguments(call: Node) -> list[Node]:
    return list_children(call.child_by_field_name("arguments"))


def list_statements(block: Node | None) -> list[Node]:
    return [child for child in list_children(block) if child.type not in MEMBER_DECLARATIONS]


def has_only_classes(root: Node) -> bool:
    return all(node.type in TYPE_DECLARATIONS for node in list_children(root))


def get_simple_type(type_name: str) -> str:
    """Return `type_name` without packages and whitespace: `List<INDArray>`."""
    return re.sub(r"\b(?:[a-z_]\w*\.)+(?=[A-Z])|\s", "", type_name)


def get_declared_type(variable: Node) -> str:
    """Return the type of a declarator, parameter, resource or loop variable. `var` is resolved for `new`."""
    declaration = variable.parent if variable.type == "variable_declarator" else variable
    type_name = get_field_text(declaration, "type") if declaration else ""
    if type_name in ("var", "val"):
        value = variable.child_by_field_name("value")
        return get_simple_type(get_field_text(value, "type")) if value else ""
    return get_simple_type(type_name + get_field_text(variable, "dimensions"))


def find_variables(root: Node) -> dict[str, Node]:
    """Return the last declaration of each variable. Scopes are ignored."""
    return {
        get_declared_name(node): node
        for node in find_nodes(root, "variable_declarator", *_NAMED_DECLARATIONS)
    }


def get_indentation(code: str, node: Node) -> str:
    line = code.encode()[: node.start_byte].rpartition(b"\n")[2].decode()
    return line[: len(line) - len(line.lstrip())]


def insert_before(code: str, statement: Node, text: str) -> SourceEdit:
    """Insert `text` on its own line, so that the line of `statement` stays as the reporter wrote it."""
    return insert_text(statement.start_byte, f"{text}\n{get_indentation(code, statement)}")


def insert_after(code: str, statement: Node, text: str) -> SourceEdit:
    sibling = statement.next_sibling
    has_comment = sibling and sibling.type in COMMENTS and sibling.start_point.row == statement.end_point.row
    end = sibling.end_byte if sibling and has_comment else statement.end_byte
    return insert_text(end, f"\n{get_indentation(code, statement)}{text}")


def append_member(root: Node, owner: Node | None, text: str) -> SourceEdit:
    """Append the member `text` to the class `owner`, or with None, to a script that has no enclosing class."""
    if owner is None:
        return insert_text(root.end_byte, f"\n{text}\n")
    return insert_text(owner.end_byte - 1, "\n" + "".join(f"    {line}\n" for line in text.split("\n")))


def add_imports(code: str, names: list[str]) -> str:
    package = re.search(r"^\s*package [\w.]+;[^\n]*\n", code, re.MULTILINE)
    offset = package.end() if package else 0
    imports = "".join(f"import {name};\n" for name in names if f"import {name};" not in code)
    return code[:offset] + imports + code[offset:]
