"""Replaces missing files and command-line arguments. The script creates the files, inside the sandbox."""

import re
from collections.abc import Iterator

from tree_sitter import Node

from crashlab.languages.edits import SourceEdit, apply_edits, replace_node_preserving_lines
from crashlab.languages.java.parser import require_java_tree
from crashlab.languages.syntax_trees import get_declared_name, get_node_text
from crashlab_worker.runtimes.completion import Failure
from crashlab_worker.runtimes.jvm.completion.factory import StubFactory, Value, get_file_name
from crashlab_worker.runtimes.jvm.completion.syntax import (
    find_ancestor,
    find_nodes,
    insert_before,
    list_ancestors,
    list_arguments,
    list_statements,
)
from crashlab_worker.runtimes.jvm.completion.usage import Usage, format_callee

_NOT_FOUND = re.compile(
    r"(?i)FileNotFound|NoSuchFile|no such file|not (?:be )?found|does(?:n't| not) exist|can(?:no|')t (?:read|find)"
)
# For each pattern of calls that read from the class path, the equivalent expression for a file's path.
_RESOURCE_READERS = {
    r"ClassPathResource\.get(?:File|TempFileFromArchive)|Resources\.asFile": "new File({})",
    r"ClassPathResource\.getInputStream|Resources\.asStream|(?:\w+\.)?getResourceAsStream": "StubFiles.openFile({})",
    r"(?:\w+\.)?getResource": "new File({}).toURI().toURL()",
    "ClassPathResource": 'new ClassPathResource("") {{ public File getFile() {{ return new File({}); }} }}',
}


def replace_paths(code: str, factory: StubFactory) -> str:
    """Return `code` with a stub in place of each path in `Plan.files`."""
    edits = []
    for literal in find_nodes(require_java_tree(code), "string_literal"):
        path = _read_literal(literal)
        if not {path, get_node_text(literal)[1:-1]} & factory.plan.files:
            continue
        file = factory.create_file(path, _describe_operand(literal, factory))
        factory.record_stub(path, file.description, file.evidence or "the code reads it", "file")
        node = literal
        while node.parent and node.parent.type == "binary_expression":
            node = node.parent
        call = node.parent.parent if node.parent and node.parent.type == "argument_list" else None
        if call and (edit := _replace_resource(call, file.expression)):
            edits.append(edit)
        elif (
            call
            and format_callee(call) in ("File", "Paths.get", "Path.of")
            and list_arguments(call)[-1] == node
        ):
            # Replace the whole argument list, since the parent directory in the other arguments is also missing.
            edits.append(replace_node_preserving_lines(node.parent or node, f"({file.expression})"))
        else:
            edits.append(replace_node_preserving_lines(node, file.expression))
    return apply_edits(code, edits)


def supply_arguments(code: str, factory: StubFactory) -> str:
    """Return `code` with values for the command-line arguments that it reads: numbers, or else files."""
    values: dict[int, str] = {}
    first_statement = None
    for node in find_nodes(require_java_tree(code), "array_access"):
        match = re.fullmatch(r"args\[(\d)\]", get_node_text(node))
        method = find_ancestor(node, "method_declaration")
        if not match or int(match[1]) in values or (method and get_declared_name(method) != "main"):
            continue
        usage, block = (
            _describe_operand(node, factory),
            method.child_by_field_name("body") if method else None,
        )
        first_statement = first_statement or list_statements(block or list_ancestors(node)[-1])[0]
        name = next(iter(usage.aliases), match[0])
        if usage.has_context(r"(?:Integer|Long|Float|Double)\.\w+:0/1"):
            number, evidence = factory.select_number(name, usage, usage.has_context("(?:Integer|Long).*"))
            value = Value(f'"{number}"', evidence, str(number))
        else:
            value = factory.create_file(re.sub(r"\W", "", name), usage)
        values[int(match[1])] = value.expression
        factory.record_stub(match[0], value.description, value.evidence or "the code reads it", value.kind)
    if first_statement is None:
        return code
    elements = ", ".join(values.get(index, '""') for index in range(max(values) + 1))
    return apply_edits(code, [insert_before(code, first_statement, f"args = new String[] {{{elements}}};")])


def find_unreadable_paths(root: Node, failure: Failure) -> frozenset[str]:
    """Return the string literals that name a file which `failure` reports as missing."""
    text = f"{failure.error_type}: {failure.message}"
    if not _NOT_FOUND.search(text):
        return frozenset()
    paths = (_read_literal(literal) for literal in find_nodes(root, "string_literal"))
    return frozenset(path for path in paths if re.search(r"[/\\.]\w", path) and get_file_name(path) in text)


def _replace_resource(call: Node, path: str) -> SourceEdit | None:
    """Return an edit that reads the file at the expression `path`, if `call` looks up a class path resource."""
    callee, parent = format_callee(call), call.parent
    if callee == "ClassPathResource" and parent and parent.child_by_field_name("object") == call:
        call, callee = parent, f"{callee}.{get_declared_name(parent)}"
    templates = (template for pattern, template in _RESOURCE_READERS.items() if re.fullmatch(pattern, callee))
    return next((replace_node_preserving_lines(call, template.format(path)) for template in templates), None)


def _read_literal(literal: Node) -> str:
    return get_node_text(literal)[1:-1].replace("\\\\", "\\")


def _describe_operand(node: Node, factory: StubFactory) -> Usage:
    """Return the calls that receive `node`, directly or through the variable that it initializes."""
    usage = Usage([node], contexts=list(_list_enclosing_callees(node)))
    if variable := find_ancestor(node, "variable_declarator"):
        usage.aliases.append(get_declared_name(variable))
        usage.contexts += factory.usages[usage.aliases[0]].contexts
    return usage


def _list_enclosing_callees(node: Node) -> Iterator[str]:
    while call := find_ancestor(node, "method_invocation", "object_creation_expression"):
        yield f"{format_callee(node := call)}:0/1"
