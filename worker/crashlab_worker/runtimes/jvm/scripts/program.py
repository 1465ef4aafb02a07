"""Wraps bare Java statements or methods in a class with a `main` method."""

import re

from tree_sitter import Node

from crashlab.languages.edits import (
    SourceEdit,
    apply_edits,
    insert_text,
    replace_node_preserving_lines,
)
from crashlab.languages.java.parser import COMMENTS, TYPE_DECLARATIONS, require_java_tree
from crashlab.languages.syntax_trees import get_declared_name, get_node_text
from crashlab.primitives.errors import InvalidScriptError

_HEADER_NODES = frozenset({"package_declaration", "import_declaration"})
_MAIN_SIGNATURE = "public static void main(String[] args) throws Throwable {"
_DISABLED_ANNOTATION = r"@(?:[\w.]+\.)?(?:Ignore|Disabled)\b"


def build_program(text: str, file_stem: str) -> tuple[str, str]:
    """Return the source of a complete program, and the name of its main class.

    Raises CouldNotRunError if `text` has no statements, `main` method or tests.
    """
    root = require_java_tree(text)
    top_level_nodes = [node for node in root.named_children if node.type not in COMMENTS]
    package = next(
        (
            get_node_text(node.named_children[-1]) + "."
            for node in top_level_nodes
            if node.type == "package_declaration"
        ),
        "",
    )
    body = [node for node in top_level_nodes if node.type not in _HEADER_NODES and get_node_text(node) != ";"]
    if any(node.type in TYPE_DECLARATIONS for node in body) and (
        root.has_error or all(node.type in TYPE_DECLARATIONS for node in body)
    ):
        edits, name = _find_entry_point(body, root.has_error)
        return apply_edits(text, edits), package + name
    declared_names = {get_declared_name(node) for node in body if node.type in TYPE_DECLARATIONS}
    name = (
        file_stem if re.fullmatch(r"Repro\w*", file_stem) and file_stem not in declared_names else "Snippet"
    )
    return _wrap_in_class(text, top_level_nodes, body, name), package + name


def _find_entry_point(classes: list[Node], has_syntax_error: bool) -> tuple[list[SourceEdit], str]:
    named_classes = [(get_declared_name(node), node) for node in classes if node.type in TYPE_DECLARATIONS]
    for name, node in named_classes:
        members = _list_members(node)
        if main := next(filter(_is_main, members), None):
            return _normalize_main(main), name
        named_classes += [
            (f"{name}${get_declared_name(member)}", member)
            for member in members
            if member.type in TYPE_DECLARATIONS
        ]
    for name, node in named_classes:
        if tests := _find_tests(_list_members(node), is_annotation_required=True):
            tests = [] if re.search(_DISABLED_ANNOTATION, _get_modifiers(node)) else tests
            calls = _format_test_calls(tests, _list_members(node), get_declared_name(node))
            return [insert_text(node.end_byte - 1, f" {_MAIN_SIGNATURE}{calls} }} ")], name
    if has_syntax_error:
        # Leave the syntax error to the compiler, whose message is more precise.
        return [], named_classes[0][0]
    raise InvalidScriptError("no main method, @Test method or top-level statement was found.")


def _wrap_in_class(text: str, top_level_nodes: list[Node], body: list[Node], name: str) -> str:
    header = sorted(
        (node for node in top_level_nodes if node.type in _HEADER_NODES),
        key=lambda node: node.type != "package_declaration",
    )
    members = [node for node in body if node.type in TYPE_DECLARATIONS or node.type == "method_declaration"]
    statements = [node for node in body if node not in members]
    class_header = (
        "".join(" ".join(get_node_text(node).split()) + " " for node in header) + f"public class {name} {{ "
    )
    edits = [replace_node_preserving_lines(node) for node in header]
    main = next(filter(_is_main, members), None)
    has_only_fields = all(node.type == "local_variable_declaration" for node in statements)
    tests = _find_tests(members, is_annotation_required=False) if has_only_fields and not main else []
    if not body:
        raise InvalidScriptError("no statements were found.")
    if not main and not tests:
        # Methods and classes that precede a statement move to the end, which changes their line numbers.
        end = max((node.end_byte for node in statements), default=0)
        moved_members = [node for node in members if node.start_byte < end]
        moved_text = "\n".join(_get_static_prefix(node) + get_node_text(node) for node in moved_members)
        edits += [replace_node_preserving_lines(node) for node in moved_members]
        edits += [edit for node in statements for edit in _remove_field_modifiers(node)]
        kept_members = members[len(moved_members) :]
        edits += [
            insert_text(node.start_byte, "} " * (node == kept_members[0]) + _get_static_prefix(node))
            for node in kept_members
        ]
        main_end = "" if kept_members else "}"
        return f"{class_header}{_MAIN_SIGNATURE} {apply_edits(text, edits)}\n{main_end}\n{moved_text}\n}}\n"
    for node in body:
        if node in members or node.type == "local_variable_declaration":
            edits += (
                _normalize_main(node)
                if node == main
                else [insert_text(node.start_byte, _get_static_prefix(node))]
            )
        else:
            edits += [insert_text(node.start_byte, "static { "), insert_text(node.end_byte, " }")]
    calls = "" if main else _MAIN_SIGNATURE + _format_test_calls(tests, members, None) + " }"
    return f"{class_header}{apply_edits(text, edits)}\n{calls}\n}}\n"


def _format_test_calls(tests: list[Node], members: list[Node], class_name: str | None) -> str:
    """Return statements that run `tests` as JUnit would. If `class_name` is None, the methods are static."""

    def format_annotated_calls(annotation: str, receiver: str) -> str:
        methods = (
            member
            for member in members
            if re.search(rf"@(?:[\w.]+\.)?{annotation}\b", _get_modifiers(member))
        )
        return "".join(f" {receiver}{get_declared_name(method)}();" for method in methods)

    constructor_statement, receiver = (
        (f" {class_name} testInstance = new {class_name}();", "testInstance.") if class_name else ("", "")
    )
    setup, teardown = (format_annotated_calls(f"{stage}(?:Each)?", receiver) for stage in ("Before", "After"))
    calls = []
    for test in tests:
        call = f" {receiver}{get_declared_name(test)}();"
        if expected := re.search(r"\bexpected\s*=\s*([\w.]+)\.class", _get_modifiers(test)):
            call = f" try {{{call} }} catch ({expected[1]} expected) {{ }}"
        if not re.search(_DISABLED_ANNOTATION, _get_modifiers(test)):
            calls.append(f" {{{constructor_statement}{setup}{call}{teardown} }}")
    class_setup, class_teardown = (
        format_annotated_calls(f"{stage}(?:Class|All)", "") for stage in ("Before", "After")
    )
    return class_setup + "".join(calls) + class_teardown


def _list_members(declaration: Node) -> list[Node]:
    body = declaration.child_by_field_name("body")
    return body.named_children if body else []


def _get_modifiers(node: Node) -> str:
    return next((get_node_text(child) for child in node.children if child.type == "modifiers"), "")


def _get_static_prefix(node: Node) -> str:
    return "" if "static" in _get_modifiers(node).split() else "static "


def _is_main(node: Node) -> bool:
    parameters = get_node_text(node.child_by_field_name("parameters"))
    has_main_parameters = re.fullmatch(r"\(\s*(?:[^,]*String[^,]*(?:\[|\.\.\.)[^,]*)?\)", parameters)
    return (
        node.type == "method_declaration" and get_declared_name(node) == "main" and bool(has_main_parameters)
    )


def _normalize_main(method: Node) -> list[SourceEdit]:
    """Return edits that give `method` the standard signature of `main`.

    Reporters often omit `throws`, and Java 25 allows omitting `static` and the parameter.
    """
    parameters = method.child_by_field_name("parameters")
    assert parameters
    edits = [insert_text(method.start_byte, _get_static_prefix(method))]
    if not parameters.named_children:
        edits.append(replace_node_preserving_lines(parameters, "(String[] args)"))
    if not any(child.type == "throws" for child in method.children):
        edits.append(insert_text(parameters.end_byte, " throws Throwable"))
    return edits


def _find_tests(members: list[Node], is_annotation_required: bool) -> list[Node]:
    """Return the `@Test` methods.

    If there are none and `is_annotation_required` is false, return the uncalled parameterless methods.
    """
    methods = [
        node
        for node in members
        if node.type == "method_declaration" and get_node_text(node.child_by_field_name("parameters")) == "()"
    ]
    annotated_methods = [node for node in methods if re.search(r"@(?:[\w.]+\.)?Test\b", _get_modifiers(node))]
    if annotated_methods or is_annotation_required or not methods:
        return annotated_methods
    source = get_node_text(methods[0].parent)
    return [
        node
        for node in methods
        if len(re.findall(rf"\b{re.escape(get_declared_name(node))}\s*\(", source)) == 1
    ]


def _remove_field_modifiers(statement: Node) -> list[SourceEdit]:
    """Return edits that turn a field declaration among statements into a local variable declaration."""
    modifiers = (child for child in statement.children if child.type == "modifiers")
    keywords = (keyword for modifier_list in modifiers for keyword in modifier_list.children)
    return [
        replace_node_preserving_lines(keyword)
        for keyword in keywords
        if keyword.type in ("public", "protected", "private", "static")
    ]
