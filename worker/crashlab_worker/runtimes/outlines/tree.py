"""A Python or Java syntax tree stored as arrays, since tree-sitter takes linear time to find a node's parent."""

import re

from tree_sitter import Node

from crashlab.languages.syntax_trees import get_node_text

CALLS = frozenset({"call", "method_invocation", "object_creation_expression", "method_reference"})
FUNCTIONS = frozenset({"function_definition", "method_declaration", "constructor_declaration"})
CLASSES = frozenset({"class_definition", "class_declaration", "enum_declaration", "record_declaration"})
HANDLERS = frozenset({"except_clause", "except_group_clause", "catch_clause"})
LOOPS = frozenset({"for_statement", "enhanced_for_statement", "while_statement", "do_statement"})
IDENTIFIERS = frozenset({"identifier", "type_identifier"})
MEMBER_FIELDS = {"attribute": "attribute", "field_access": "field", "method_invocation": "name"}

_OTHER_STATEMENTS = frozenset({"finally_clause", "field_declaration", "local_variable_declaration"})
_STATEMENTS = FUNCTIONS | CLASSES | HANDLERS | _OTHER_STATEMENTS
_SEQUENCES = frozenset({"list", "tuple", "array_initializer"})
_NAME = re.compile(rb"\b[A-Za-z_]")


class IndexedTree:
    """A syntax tree whose nodes are identified by their index in source order."""

    def __init__(self, root: Node) -> None:
        self.nodes: list[Node] = []
        self.types: list[str] = []
        self.parents: list[int] = []
        # For each node, the innermost statement that contains it (itself, for a statement), or 0 for the root.
        self.owners: list[int] = []
        self.children: list[list[int]] = []
        self._indexes: dict[int, int] = {}
        pending_nodes = [(root, 0)]
        while pending_nodes:
            node, parent = pending_nodes.pop()
            index = self._add_node(node, parent)
            # The elements of a literal without names are skipped, since it may hold megabytes of numbers.
            if node.type not in _SEQUENCES or _NAME.search(node.text or b""):
                pending_nodes += [
                    (child, index) for child in reversed(node.named_children) if not child.is_extra
                ]

    def _add_node(self, node: Node, parent: int) -> int:
        index, node_type = len(self.nodes), node.type
        self._indexes[node.id] = index
        self.nodes.append(node)
        self.types.append(node_type)
        self.parents.append(parent)
        self.children.append([])
        if index:
            self.children[parent].append(index)
        self.owners.append(index if not index or self._is_statement(index) else self.owners[parent])
        return index

    def _is_statement(self, index: int) -> bool:
        node_type, parent = self.types[index], self.parents[index]
        if node_type == "local_variable_declaration" and self.types[parent] == "for_statement":
            return False
        if node_type == "lambda_expression":
            body = self.nodes[index].child_by_field_name("body")
            return body is not None and body.type == "block"
        if node_type == "decorated_definition":
            return True
        return self.types[parent] != "decorated_definition" and (
            node_type in _STATEMENTS or node_type.endswith("_statement")
        )

    def get_field(self, index: int | None, name: str) -> int | None:
        child = None if index is None else self.nodes[index].child_by_field_name(name)
        return None if child is None else self._indexes.get(child.id)

    def get_text(self, index: int | None) -> str:
        return "" if index is None else get_node_text(self.nodes[index])

    def get_definition(self, statement: int) -> int:
        """Return the function or class that `statement` decorates, or `statement` itself."""
        is_decorated = self.types[statement] == "decorated_definition"
        return (self.get_field(statement, "definition") if is_decorated else None) or statement

    def get_decorators(self, statement: int) -> list[int]:
        """Return the Python decorators or Java modifiers of `statement`."""
        return [
            child for child in self.children[statement] if self.types[child] in ("decorator", "modifiers")
        ]

    def get_member_name(self, index: int) -> str:
        """Return the last name in `a.b`, `a.b(...)` or `b(...)`, and `__init__` for `new B(...)`."""
        if self.types[index] == "call":
            index = self.get_field(index, "function") or index
        node_type = self.types[index]
        if node_type == "object_creation_expression":
            return "__init__"
        if node_type == "method_reference":
            return self.get_text(self.children[index][-1])
        if node_type in MEMBER_FIELDS:
            return self.get_text(self.get_field(index, MEMBER_FIELDS[node_type]))
        return self.get_text(index) if node_type in IDENTIFIERS else ""

    def get_receiver(self, call: int) -> int | None:
        """Return the node of `a` in `a.b(...)`."""
        if self.types[call] == "method_reference":
            return self.children[call][0]
        return self.get_field(self.get_field(call, "function") or call, "object")

    def get_key(self, identifier: int) -> str | None:
        """Return `name` for a variable, `.name` for a member, and None for a keyword or a definition's name."""
        parent = self.parents[identifier]
        parent_type, name = self.types[parent], self.get_text(identifier)
        if parent_type in MEMBER_FIELDS and self.get_field(parent, MEMBER_FIELDS[parent_type]) == identifier:
            return f".{name}" if self.get_field(parent, "object") else name
        if parent_type == "method_reference" and self.children[parent][0] != identifier:
            return f".{name}"
        is_named = parent_type == "keyword_argument" or parent_type in FUNCTIONS or parent_type in CLASSES
        return None if is_named and self.get_field(parent, "name") == identifier else name
