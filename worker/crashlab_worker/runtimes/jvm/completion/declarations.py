"""Declares the variables and methods that Java code uses and never defines."""

from collections import defaultdict
from collections.abc import Iterator

from tree_sitter import Node

from crashlab.languages.edits import SourceEdit, apply_edits, insert_text, replace_node
from crashlab.languages.java.parser import TYPE_DECLARATIONS, require_java_tree
from crashlab.languages.syntax_trees import get_declared_name, get_node_text
from crashlab_worker.runtimes.jvm.completion.factory import StubFactory
from crashlab_worker.runtimes.jvm.completion.syntax import (
    append_member,
    find_nodes,
    get_declared_type,
    get_field_text,
    get_indentation,
    has_only_classes,
    insert_before,
    list_ancestors,
    list_children,
)
from crashlab_worker.runtimes.jvm.completion.usage import Usage, collect_usages

_METHODS = ("method_declaration", "constructor_declaration")


def declare_names(code: str, factory: StubFactory) -> str:
    """Return `code` with a declaration for each of `Plan.names` whose type can be inferred."""
    root = require_java_tree(code)
    edits: list[SourceEdit] = []
    usages, variables = collect_usages(root), {}
    for name, usage in usages.items():
        if name not in factory.plan.names or not usage.nodes:
            continue
        member = format_member(name, name, usage, factory)
        if member is None and usage.members and not name.endswith("()"):
            class_name = f"{name[0].upper()}{name[1:]}Stub"
            edits.append(append_member(root, None, format_class(class_name, [name], factory)))
            member = f"{class_name} {name} = new {class_name}();"
        if member and name.endswith("()"):
            edits += [append_member(root, owner, f"static {member}") for owner in _find_owners(root, usage)]
        elif member:
            variables[name] = member
    # A stub's initializer may call a method of another stub, as in `x = graph.var(...)`. Declare `graph` before
    # `x`.
    dependents = {
        name: [other for other in variables if f"= {name}." in variables[other]] for name in variables
    }
    for name in sorted(variables, key=lambda name: not dependents[name]):
        nodes = [node for user in (name, *dependents[name]) for node in usages[user].nodes]
        edits += _insert_declaration(
            code,
            root,
            variables[name],
            sorted(nodes, key=lambda node: node.start_byte),
            is_shared=factory.plan.scale.is_concurrent,
        )
    return apply_edits(code, edits)


def initialize_variables(code: str, factory: StubFactory) -> str:
    """Return `code` with a stub for each variable that is declared and used, but has no value or only null."""
    root = require_java_tree(code)
    assigned_names = {
        get_field_text(node, "left").rpartition(".")[2] for node in find_nodes(root, "assignment_expression")
    }
    edits = []
    for variable in find_nodes(root, "variable_declarator"):
        name, value = get_declared_name(variable), variable.child_by_field_name("value")
        usage = factory.usages[name]
        # Replace a null only if the code accesses its members. A null that is only an argument may be the cause of
        # the crash.
        is_missing = usage.members if get_node_text(value) == "null" else not value and usage.nodes
        is_parameter = variable.parent and variable.parent.type == "spread_parameter"
        if name in assigned_names or not is_missing or is_parameter:
            continue
        if expression := factory.create_stub(name, get_declared_type(variable)):
            edits.append(
                replace_node(value, expression)
                if value
                else insert_text(variable.end_byte, f" = {expression}")
            )
    return apply_edits(code, edits)


def format_member(name: str, member_name: str, usage: Usage, factory: StubFactory) -> str | None:
    """Return the declaration of the stub `name` as `member_name`, or None if no type fits `usage`."""
    is_method = member_name.endswith("()")
    signature = f"{member_name[:-2]}(Object... arguments)"
    if is_method and len(usage.nodes) == usage.contexts.count("discarded"):
        factory.record_stub(name, "does nothing", "the code ignores its result")
        return f"void {signature} {{}}"
    required_type = factory.plan.types.get(name)
    for type_name in [required_type] if required_type else factory.list_types(name, usage):
        if expression := factory.create_stub(name, type_name, usage):
            if is_method:
                return f"{type_name} {signature} {{ return {expression}; }}"
            return f"{type_name} {member_name} = {expression};"
    return None


def format_class(class_name: str, receivers: list[str], factory: StubFactory) -> str:
    """Return a class with the members that the code accesses on `receivers`.

    They are static, since Java also allows access to a static member through an instance.
    """
    members: dict[str, str | None] = {"": f"{class_name}(Object... arguments) {{}}"}
    for name, usage in list(factory.usages.items()):
        receiver, _, member_name = name.partition(".")
        if receiver in receivers and member_name and member_name not in members:
            member = format_member(name, member_name, usage, factory)
            members[member_name] = member and f"static {member}"
    body = "".join(f"    {member}\n" for member in members.values() if member)
    return f"class {class_name} {{\n{body}}}"


def _find_owners(root: Node, usage: Usage) -> list[Node | None]:
    """Return the top-level classes that contain the uses, or None for the class that wraps a bare script."""
    if not has_only_classes(root):
        return [None]
    return list(dict.fromkeys(list_ancestors(node)[-2] for node in usage.nodes))


def _insert_declaration(
    code: str, root: Node, declaration: str, nodes: list[Node], is_shared: bool
) -> Iterator[SourceEdit]:
    """Yield the edits that declare a variable as late as possible, as earlier statements may configure it.

    If `is_shared`, a variable that a method uses becomes a field, so that all threads have the same instance.
    """
    statements_by_scope: defaultdict[Node | None, list[Node]] = defaultdict(list)
    for node in nodes:
        path = [*reversed(list_ancestors(node)), node]
        index = next((index for index, ancestor in enumerate(path) if ancestor.type in _METHODS), None)
        if index is not None:
            statements_by_scope[path[index]].append(path[index + 2])
        else:
            statements_by_scope[None if path[1].type in TYPE_DECLARATIONS else root].append(path[1])
    has_fields = has_only_classes(root) or (
        root not in statements_by_scope and not any(map(_is_executable, list_children(root)))
    )
    is_local = len(statements_by_scope) == 1 and not is_shared
    if None not in statements_by_scope and (is_local or not has_fields):
        yield from (
            insert_before(code, statements[0], declaration) for statements in statements_by_scope.values()
        )
    elif has_only_classes(root) or None in statements_by_scope:
        for owner in dict.fromkeys(list_ancestors(node)[-2] for node in nodes):
            if body := owner.child_by_field_name("body"):
                indentation = get_indentation(code, owner)
                yield insert_text(body.start_byte + 1, f"\n{indentation}    static {declaration}")
    else:
        yield insert_before(code, list_children(root)[0], declaration)


def _is_executable(node: Node) -> bool:
    return not node.type.endswith("_declaration")
