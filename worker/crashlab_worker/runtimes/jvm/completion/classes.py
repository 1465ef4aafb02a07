"""Replaces the classes of the reporter's project that the report omits, and test infrastructure."""

import re
from collections.abc import Iterator

from tree_sitter import Node

from crashlab.languages.edits import SourceEdit, apply_edits, replace_node, replace_node_preserving_lines
from crashlab.languages.java.parser import TYPE_DECLARATIONS, require_java_tree
from crashlab.languages.syntax_trees import get_declared_name, get_node_text
from crashlab_worker.runtimes.jvm.completion.declarations import format_class
from crashlab_worker.runtimes.jvm.completion.factory import StubFactory
from crashlab_worker.runtimes.jvm.completion.plan import INFERRED_TYPE
from crashlab_worker.runtimes.jvm.completion.syntax import (
    append_member,
    find_ancestor,
    find_nodes,
    get_declared_type,
    get_field_text,
    list_arguments,
)
from crashlab_worker.runtimes.jvm.completion.usage import Usage

_TEST_SUPERCLASS = re.compile(r"(?:Base|Abstract)\w*(?:Test|Validation)\w*|\w+Test(?:Base|Case)")
# Annotations that only configure a test runner or generate a logger. Their libraries are not on the class path.
_INERT_ANNOTATIONS = frozenset(
    {
        "Slf4j",
        "Log4j2",
        "RunWith",
        "ExtendWith",
        "ParameterizedTest",
        "MethodSource",
        "NativeTag",
        "Tag",
        "Rule",
    }
)


def find_test_superclasses(root: Node) -> frozenset[str]:
    """Return the test base classes that the code extends and does not define."""
    names = {get_node_text(node.named_children[-1]) for node in find_nodes(root, "superclass")}
    names -= {get_declared_name(node) for node in find_nodes(root, *TYPE_DECLARATIONS)}
    return frozenset(filter(_TEST_SUPERCLASS.fullmatch, names))


def remove_inert_annotations(code: str, factory: StubFactory) -> str:
    edits = []
    for node in find_nodes(require_java_tree(code), "annotation", "marker_annotation"):
        if (name := get_declared_name(node)) in _INERT_ANNOTATIONS | factory.plan.classes:
            factory.record_stub(f"@{name}", "removed", "its library is not part of the case")
            edits.append(replace_node_preserving_lines(node))
    return apply_edits(code, edits)


def declare_classes(code: str, factory: StubFactory) -> str:
    """Return `code` with a stub for each of `Plan.classes`."""
    if INFERRED_TYPE in factory.plan.classes:
        # Before Java 10, an empty class named `INFERRED_TYPE` makes the compiler report the type of each
        # initializer.
        code += f"\nclass {INFERRED_TYPE} {{}}\n"
    for class_name in sorted(factory.plan.classes - {INFERRED_TYPE}):
        code = re.sub(rf"(?m)^[ \t]*import (?:static )?[\w.]*\b{re.escape(class_name)}\b[\w.*]*;", "", code)
        root = require_java_tree(code)
        edits = list(_remove_inheritance(root, class_name, factory))
        if not edits and re.search(rf"\b{re.escape(class_name)}\b", code) and "." not in class_name:
            edits = _replace_with_known_type(root, class_name, factory) or [
                _declare_class(root, class_name, factory)
            ]
        code = apply_edits(code, edits)
    return code


def replace_class(root: Node, class_name: str, type_name: str, factory: StubFactory) -> list[SourceEdit]:
    """Return edits that replace `class_name` with `type_name`, and each of its instances with a stub."""
    edits = []
    for node in find_nodes(root, "object_creation_expression"):
        if get_field_text(node, "type") == class_name:
            variable = find_ancestor(node, "variable_declarator")
            usage = factory.usages[get_declared_name(variable)] if variable else Usage()
            if expression := factory.create_stub(f"new {class_name}", type_name, usage):
                edits.append(replace_node_preserving_lines(node, expression))
    types = (node for node in find_nodes(root, "type_identifier") if get_node_text(node) == class_name)
    return edits and edits + [replace_node(node, type_name) for node in types]


def _replace_with_known_type(root: Node, class_name: str, factory: StubFactory) -> list[SourceEdit]:
    """Replace a class whose instances are assigned to, or used as, a type that has stubs."""
    for name, variable in factory.variables.items():
        value = variable.child_by_field_name("value")
        if not value or get_field_text(value, "type") != class_name:
            continue
        if (declared_type := get_declared_type(variable)) != class_name:
            return replace_class(root, class_name, declared_type, factory)
        type_names = factory.list_types(class_name, factory.usages[name])
        if type_names and factory.usages[name].contexts and type_names[0][0].isupper():
            return replace_class(root, class_name, type_names[0], factory)
    return []


def _declare_class(root: Node, class_name: str, factory: StubFactory) -> SourceEdit:
    instances = [name for name, node in factory.variables.items() if get_declared_type(node) == class_name]
    factory.record_stub(
        class_name, "a class with the members that the code uses", "it is not defined", "value"
    )
    return append_member(root, None, format_class(class_name, [class_name, *instances], factory))


def _remove_inheritance(root: Node, class_name: str, factory: StubFactory) -> Iterator[SourceEdit]:
    for clause in find_nodes(root, "superclass", "super_interfaces"):
        if clause.parent and re.fullmatch(rf"\w+\s+{re.escape(class_name)}(?:<.*>)?", get_node_text(clause)):
            factory.record_stub(class_name, "removed as a supertype", "the report does not define it")
            yield replace_node_preserving_lines(clause)
            for node in find_nodes(clause.parent, "marker_annotation", "explicit_constructor_invocation"):
                if get_node_text(node) == "@Override" or (
                    get_field_text(node, "constructor") == "super" and list_arguments(node)
                ):
                    yield replace_node_preserving_lines(node)
            for node in find_nodes(clause.parent, "expression_statement"):
                if get_node_text(node).startswith("super."):
                    yield replace_node_preserving_lines(node)
