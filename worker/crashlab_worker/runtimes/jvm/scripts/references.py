"""Finds the classes that a Java source file imports, declares and uses."""

import re
from dataclasses import dataclass

from tree_sitter import Node

from crashlab.languages.java.parser import TYPE_DECLARATIONS, require_java_tree
from crashlab.languages.syntax_trees import get_declared_name, get_node_text, walk_tree

# The grammar does not support module imports, and would parse one as an unused class import.
_MODULE_IMPORT = re.compile(r"import\s+module\s+\w")
_DECLARING_NODES = TYPE_DECLARATIONS | {
    *("variable_declarator", "formal_parameter", "catch_formal_parameter"),
    *("enum_constant", "resource", "enhanced_for_statement"),
}
_QUALIFYING_NODES = ("method_invocation", "field_access", "method_reference", "scoped_type_identifier")


@dataclass(frozen=True)
class ImportDeclaration:
    node: Node
    # The class or, for `import scope.*`, the package or class.
    scope: str
    # The text after `scope`: `.*`, `.member` for a static import, or the empty string.
    suffix: str
    is_static: bool

    @property
    def is_wildcard(self) -> bool:
        return self.suffix == ".*"

    @property
    def bound_name(self) -> str:
        """The simple name of the imported class or member, or `*`."""
        return (self.scope + self.suffix).rpartition(".")[2]


class ClassReferences:
    def __init__(self, source: str) -> None:
        self.source = source
        self.root = require_java_tree(source)
        self.imports = [
            _parse_import(node)
            for node in self.root.named_children
            if node.type == "import_declaration" and not _MODULE_IMPORT.match(get_node_text(node))
        ]
        # Maps each referenced name to the members that are accessed on it.
        self.used_names: dict[str, set[str]] = {}
        self.declared_names: set[str] = set()
        for top_level_node in self.root.named_children:
            if top_level_node.type not in ("import_declaration", "package_declaration"):
                for node in walk_tree(top_level_node):
                    self._record_node(node)

    def _record_node(self, node: Node) -> None:
        if node.type in _DECLARING_NODES:
            self.declared_names.add(get_declared_name(node))
        elif node.type == "type_parameter":
            self.declared_names.update(get_node_text(child) for child in node.named_children[:1])
        children = node.named_children
        if node.type in _QUALIFYING_NODES:
            is_qualified = node.type != "method_invocation" or node.child_by_field_name("object")
            if is_qualified and len(children) > 1 and children[0].type in ("identifier", "type_identifier"):
                self.used_names.setdefault(get_node_text(children[0]), set()).add(get_node_text(children[1]))
            return
        is_annotation = node.type.endswith("annotation")
        for child in children[:1] if is_annotation else children:
            if child.type == "type_identifier" or (is_annotation and child.type == "identifier"):
                self.used_names.setdefault(get_node_text(child), set())


def _parse_import(node: Node) -> ImportDeclaration:
    child_types = [child.type for child in node.children]
    path = next((child for child in node.named_children if child.type.endswith("identifier")), None)
    name, is_static = "".join(get_node_text(path).split()), "static" in child_types
    if "asterisk" in child_types:
        return ImportDeclaration(node, name, ".*", is_static)
    if not is_static:
        return ImportDeclaration(node, name, "", False)
    scope, _, member = name.rpartition(".")
    return ImportDeclaration(node, scope, f".{member}", True)
