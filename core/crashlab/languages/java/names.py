"""Finds the names that Java code defines and requires."""

from collections.abc import Iterator

from tree_sitter import Node

from crashlab.languages.java.parser import (
    COMMENTS,
    MEMBER_DECLARATIONS,
    TYPE_DECLARATIONS,
    parse_top_level_nodes,
)
from crashlab.languages.name_usage import NameUsage
from crashlab.languages.syntax_trees import get_node_text

_NOT_STATEMENTS = (*MEMBER_DECLARATIONS, "import_declaration", "package_declaration", *COMMENTS)
_DECLARATIONS = (
    *("variable_declarator", "formal_parameter", "catch_formal_parameter", "enhanced_for_statement"),
    *("resource", "enum_constant", "instanceof_expression", "constructor_declaration", *TYPE_DECLARATIONS),
)
_NODES_WITHOUT_VARIABLES = (
    *("import_declaration", "package_declaration", "marker_annotation", "annotation"),
    *("break_statement", "continue_statement", "switch_label"),
)
_PACKAGE_ROOTS = frozenset({"java", "javax", "org", "com"})
_OBJECT_METHODS = frozenset({"getClass()", "toString()", "hashCode()", "equals()"})


def analyze_names(code: str) -> NameUsage:
    """Return the names that `code` defines and requires. Scopes are ignored: any declaration applies everywhere."""
    top_nodes = parse_top_level_nodes(code)
    declared_names: set[str] = set()
    used_names: dict[str, None] = {}
    non_variable_ids: set[int] = set()
    for node in walk_variable_nodes(top_nodes):
        if node.type == "identifier" and node.id not in non_variable_ids:
            used_names[get_node_text(node)] = None
        else:
            non_variable_ids.update(
                identifier.id for identifier in _record_names(node, declared_names, used_names)
            )
    static_imports = (get_node_text(node) for node in top_nodes if node.type == "import_declaration")
    imports = {line.rstrip("; ").rpartition(".")[2] for line in static_imports if " static " in line}
    imports |= {f"{name}()" for name in imports}
    required_names = [
        name for name in used_names if name not in declared_names and name not in imports and _is_value(name)
    ]
    is_executable = "main()" in declared_names or "@Test" in code or any(map(_is_entry_point, top_nodes))
    return NameUsage(
        frozenset(declared_names),
        frozenset(imports),
        tuple(required_names),
        is_executable,
    )


def walk_variable_nodes(top_nodes: list[Node]) -> Iterator[Node]:
    """Yield `top_nodes` and their descendants in preorder, without entering imports, annotations or labels."""
    pending_nodes = top_nodes[::-1]
    while pending_nodes:
        yield (node := pending_nodes.pop())
        if node.type not in _NODES_WITHOUT_VARIABLES:
            pending_nodes += node.named_children[::-1]


def _is_entry_point(node: Node) -> bool:
    """Return whether `node` is a statement or a parameterless method, which the worker calls."""
    return node.type not in _NOT_STATEMENTS or get_node_text(node.child_by_field_name("parameters")) == "()"


def _record_names(node: Node, declared_names: set[str], used_names: dict[str, None]) -> list[Node]:
    """Record what `node` declares or calls, and return its identifiers that are not variable references."""
    name = node.child_by_field_name("name")
    if node.type in _DECLARATIONS and name:
        declared_names.add(get_node_text(name))
    elif node.type == "method_declaration":
        declared_names.add(f"{get_node_text(name)}()")
    elif node.type == "method_invocation" and not node.child_by_field_name("object"):
        used_names[f"{get_node_text(name)}()"] = None
    elif node.type == "lambda_expression" and (parameters := node.child_by_field_name("parameters")):
        declared_names.update(map(get_node_text, parameters.named_children or [parameters]))
    elif node.type == "field_access":
        name = node.child_by_field_name("field")
    elif node.type in ("method_reference", "labeled_statement"):
        name = node.named_children[-1 if node.type == "method_reference" else 0]
    return [name] if name else []


def _is_value(name: str) -> bool:
    """Return whether `name` is a variable or method. The worker resolves class names from the release's jars."""
    is_class = name[:1].isupper() and not name.isupper()
    return bool(name) and not is_class and name not in _PACKAGE_ROOTS and name not in _OBJECT_METHODS
