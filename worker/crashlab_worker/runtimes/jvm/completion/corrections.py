"""Corrects ordinary mistakes that prevent the reporter's code from compiling. No value changes."""

import re
from collections.abc import Iterator

from tree_sitter import Node

from crashlab.languages.edits import SourceEdit, apply_edits, insert_text, replace_node
from crashlab.languages.java.parser import require_java_tree
from crashlab.languages.syntax_trees import get_declared_name, get_node_text
from crashlab_worker.runtimes.jvm.completion.factory import StubFactory
from crashlab_worker.runtimes.jvm.completion.plan import INFERRED_TYPE, Conversion
from crashlab_worker.runtimes.jvm.completion.syntax import (
    find_ancestor,
    find_nodes,
    get_declared_type,
    get_modifiers,
)

# The text before and after an expression that converts it, by source and target type.
_WRAPPERS = {
    ("String", "File"): ("new File(", ")"),
    ("String", "Path"): ("Paths.get(", ")"),
    ("File", "String"): ("(", ").getPath()"),
    ("File", "Path"): ("(", ").toPath()"),
    ("Path", "File"): ("(", ").toFile()"),
    ("long[]", "int[]"): ("Arrays.stream(", ").mapToInt(Math::toIntExact).toArray()"),
    ("int[]", "long[]"): ("Arrays.stream(", ").asLongStream().toArray()"),
}


def remove_this_qualifiers(code: str, factory: StubFactory) -> str:
    """Return `code` without `this.` in the methods that were posted without their class, which become static."""
    edits = [
        SourceEdit(node.start_byte, node.end_byte + 1, "")
        for node in find_nodes(require_java_tree(code), "this")
        if get_node_text(node.next_sibling) == "." and not find_ancestor(node, "class_body", "enum_body")
    ]
    if edits:
        factory.record_stub("this", "removed", "the report omits the enclosing class")
    return apply_edits(code, edits)


def replace_lombok_types(code: str, factory: StubFactory) -> str:
    """Return `code` with Java's `var` in place of Lombok's `val`."""
    types = find_nodes(require_java_tree(code), "type_identifier")
    edits = [replace_node(node, INFERRED_TYPE) for node in types if get_node_text(node) == "val"]
    if edits:
        factory.record_stub("val", INFERRED_TYPE, "Lombok is not part of the case")
    return apply_edits(code, edits)


def convert_types(code: str, factory: StubFactory) -> str:
    """Return `code` with `Plan.conversions`, and with those that are evident without the compiler."""
    root, lines = require_java_tree(code), [line.strip() for line in code.split("\n")]
    targets: dict[Node, tuple[str, str]] = {}
    for variable in find_nodes(root, "variable_declarator"):
        value, types = variable.child_by_field_name("value"), ("String", get_declared_type(variable))
        if value and types in _WRAPPERS and _is_string(value):
            targets[value] = types
    edits: list[SourceEdit] = []
    for conversion in sorted(factory.plan.conversions):
        if conversion.target_type == INFERRED_TYPE:
            edits += _replace_inferred_types(root, lines, conversion, factory)
            continue
        for node in _find_operands(root, lines, conversion, factory):
            targets[node] = conversion.source_type, conversion.target_type
    for node, (source_type, target_type) in targets.items():
        # A truncated chain of builder calls lacks its last one.
        default_wrapper = (
            ("(", ").build()") if source_type.endswith("Builder") else (f"({target_type}) (", ")")
        )
        prefix, suffix = _WRAPPERS.get((source_type, target_type), default_wrapper)
        edits += [insert_text(node.start_byte, prefix), insert_text(node.end_byte, suffix)]
        name = get_declared_name(node.parent or node) or get_node_text(node)
        factory.record_stub(
            f"the type of {name}", f"converted to {target_type}", f"its value is a {source_type}"
        )
    return apply_edits(code, edits)


def declare_exceptions(code: str, factory: StubFactory) -> str:
    if not factory.plan.declares_exceptions:
        return code
    factory.record_stub("throws Exception", "added to each method", "the code has a checked exception")
    edits = []
    for method in find_nodes(require_java_tree(code), "method_declaration", "constructor_declaration"):
        clause = next((child for child in method.children if child.type == "throws"), None)
        parameters = method.child_by_field_name("parameters")
        if parameters and "@Override" not in get_modifiers(method):
            edits.append(
                insert_text((clause or parameters).end_byte, ", Exception" if clause else " throws Exception")
            )
    return apply_edits(code, edits)


def _replace_inferred_types(
    root: Node, lines: list[str], conversion: Conversion, factory: StubFactory
) -> Iterator[SourceEdit]:
    """Yield an edit that replaces `var` on the line with the type of its initializer, for Java 8."""
    for declaration in find_nodes(root, "local_variable_declaration", "resource"):
        node = declaration.child_by_field_name("type")
        declaration_lines = lines[declaration.start_point.row : declaration.end_point.row + 1]
        if node and get_node_text(node) == INFERRED_TYPE and conversion.line in declaration_lines:
            factory.record_stub(INFERRED_TYPE, "replaced with each type", "this JDK does not infer types")
            yield replace_node(node, conversion.source_type)


def _is_string(node: Node) -> bool:
    return node.type == "string_literal" or bool(re.match(r"Stub\w+\.create", get_node_text(node)))


def _find_operands(
    root: Node, lines: list[str], conversion: Conversion, factory: StubFactory
) -> Iterator[Node]:
    """Yield the initializers of the target type on the line, or else its arguments of the source type."""
    has_initializer = False
    for variable in find_nodes(root, "variable_declarator"):
        value = variable.child_by_field_name("value")
        rows = range(variable.start_point.row, variable.end_point.row + 1)
        is_on_line = any(lines[row] == conversion.line for row in rows)
        if value and is_on_line and get_declared_type(variable) == conversion.target_type:
            has_initializer = True
            yield value
    if has_initializer:
        return
    for arguments in find_nodes(root, "argument_list"):
        for node in arguments.named_children:
            variable_node = factory.variables.get(get_node_text(node))
            type_name = get_declared_type(variable_node) if variable_node else "String" * _is_string(node)
            if lines[node.start_point.row] == conversion.line and type_name == conversion.source_type:
                yield node
