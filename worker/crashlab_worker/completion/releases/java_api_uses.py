"""Lists the classes and members that Java code refers to."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from tree_sitter import Node

from crashlab.languages.java.parser import COMMENTS, TYPE_DECLARATIONS, parse_java
from crashlab.languages.syntax_trees import get_declared_name, get_node_text, walk_tree

_CHAIN_NODES = ("method_invocation", "field_access", "object_creation_expression")
_MAX_CHAIN_LENGTH = 24
# A framework may define a class with one of these names, but without an import the name refers to the JDK's class.
_JDK_CLASSES = frozenset(
    ("Random", "Function", "Supplier", "Consumer", "Predicate", "Optional", "Timer", "Assert", "Record")
)


@dataclass(frozen=True)
class MemberAccess:
    name: str
    # None for a field or a nested class.
    argument_count: int | None = None


@dataclass(frozen=True)
class JavaApiUse:
    """A class, and the members that an expression accesses on it, each on the result of the previous one."""

    # A qualified name if the code imports it, and otherwise a simple one.
    class_name: str
    accesses: tuple[MemberAccess, ...] = ()


def list_java_api_uses(code: str) -> list[JavaApiUse]:
    root = parse_java(code.encode() + b"\n")
    nodes = list(walk_tree(root)) if root else []
    imports = [
        get_node_text(node.named_children[0])
        for node in nodes
        if node.type == "import_declaration" and len(node.children) == len(("import", "name", ";"))
    ]
    imported_names = {name.rpartition(".")[2]: name for name in imports}
    ignored_names = {get_declared_name(node) for node in nodes if node.type in TYPE_DECLARATIONS}
    ignored_names |= _JDK_CLASSES - imported_names.keys()
    variable_types = dict(_iterate_variable_types(nodes))
    chains = [_read_chain(node, variable_types) for node in nodes if _is_outermost_access(node)]
    chains += [(type_name, ()) for type_name in variable_types.values()]
    uses = []
    for type_name, accesses in chains:
        name, *nested_names = type_name.split(".")
        if name[:1].isupper() and name not in ignored_names:
            uses.append(
                JavaApiUse(imported_names.get(name, name), (*map(MemberAccess, nested_names), *accesses))
            )
            if name in imported_names:
                # Also record the simple name, since the import is repaired on a release that has the class in
                # another package.
                uses.append(JavaApiUse(name, uses[-1].accesses))
    return list(dict.fromkeys([*uses, *map(JavaApiUse, imports)]))


def _get_type_name(node: Node) -> str:
    return "".join(get_node_text(node.child_by_field_name("type")).partition("<")[0].split())


def _iterate_variable_types(nodes: list[Node]) -> Iterator[tuple[str, str]]:
    for node in nodes:
        declaration = node.parent if node.type == "variable_declarator" else node
        if declaration and node.type in ("variable_declarator", "formal_parameter", "enhanced_for_statement"):
            yield get_declared_name(node), _get_type_name(declaration)


def _is_outermost_access(node: Node) -> bool:
    return node.type in _CHAIN_NODES and not (
        node.parent and node.parent.child_by_field_name("object") == node
    )


def _read_chain(node: Node | None, variable_types: Mapping[str, str]) -> tuple[str, tuple[MemberAccess, ...]]:
    """Return the type at which the expression starts, or "" if it is unknown, and its accesses in order."""
    accesses: list[MemberAccess] = []
    type_name = ""
    while node and node.type in _CHAIN_NODES:
        arguments = node.child_by_field_name("arguments")
        count = sum(child.type not in COMMENTS for child in arguments.named_children) if arguments else None
        if node.type == "object_creation_expression":
            type_name = _get_type_name(node)
            accesses.append(MemberAccess("<init>", count))
            break
        accesses.append(
            MemberAccess(get_declared_name(node) or get_node_text(node.child_by_field_name("field")), count)
        )
        node = node.child_by_field_name("object")
    if node and node.type == "identifier":
        type_name = variable_types.get(get_node_text(node), get_node_text(node))
    return type_name, tuple(accesses[::-1][:_MAX_CHAIN_LENGTH])
