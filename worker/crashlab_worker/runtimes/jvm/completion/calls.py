"""Calls the methods that Java code defines and never calls."""

import re

from tree_sitter import Node

from crashlab.languages.edits import apply_edits
from crashlab.languages.java.parser import TYPE_DECLARATIONS, require_java_tree
from crashlab.languages.syntax_trees import get_declared_name, get_node_text
from crashlab_worker.runtimes.completion import ADDED_CALL_COMMENT
from crashlab_worker.runtimes.jvm.completion.factory import StubFactory
from crashlab_worker.runtimes.jvm.completion.syntax import (
    append_member,
    find_ancestor,
    find_nodes,
    get_declared_type,
    get_field_text,
    get_modifiers,
    get_simple_type,
    has_only_classes,
    list_children,
    list_statements,
)

_SETUP_ANNOTATION = r"@(?:Before\w*|PostConstruct)\b"
_SKIPPED_ANNOTATION = r"@(?:After\w*|Ignore|Disabled|Parameters)\b"
_SETUP_NAME = r"(?i)init|set_?up|load|build|create"
_OBJECT_METHODS = frozenset({"toString", "hashCode", "equals", "finalize", "close"})


def call_methods(code: str, factory: StubFactory) -> str:
    """Return `code` with calls to its uncalled methods, unless the runner has an entry point that reaches them."""
    root = require_java_tree(code)
    methods = [node for node in find_nodes(root, "method_declaration") if _is_callable(node)]
    if any(get_declared_name(method) == "main" for method in methods):
        return code
    targets = _select_targets(root, methods, factory)
    has_statements = any(node.type != "local_variable_declaration" for node in list_statements(root))
    if not targets or (not has_statements and _is_run_as_test(targets, factory)):
        return code
    owner = find_ancestor(targets[-1], *TYPE_DECLARATIONS)
    setup_methods = [method for method in methods if re.search(_SETUP_ANNOTATION, get_modifiers(method))]
    called_methods = [
        method for method in (*setup_methods, *targets) if find_ancestor(method, *TYPE_DECLARATIONS) == owner
    ]
    statements = _format_calls(called_methods, owner, factory)
    if has_statements:
        return "\n".join([code.rstrip("\n"), *statements, ""])
    body = "".join(f"    {statement}\n" for statement in statements)
    main = f"public static void main(String[] args) throws Throwable {{\n{body}}}"
    return apply_edits(code, [append_member(root, owner if has_only_classes(root) else None, main)])


def _is_callable(method: Node) -> bool:
    """Return whether `method` has a body, and is not in an anonymous or a local class."""
    is_local = find_ancestor(method, "object_creation_expression", "block")
    return bool(method.child_by_field_name("body")) and not is_local


def _select_targets(root: Node, methods: list[Node], factory: StubFactory) -> list[Node]:
    """Return the uncalled methods to call: those that lead to the report's stack, or else all of them."""
    called_names = {
        get_declared_name(node)
        for node in find_nodes(root, "method_invocation")
        if _is_local_call(node, factory)
    }
    called_names |= {get_node_text(node.named_children[-1]) for node in find_nodes(root, "method_reference")}
    uncalled_methods = [
        method
        for method in methods
        if get_declared_name(method) not in called_names | _OBJECT_METHODS
        and not re.search(f"{_SETUP_ANNOTATION}|{_SKIPPED_ANNOTATION}", get_modifiers(method))
    ]
    stack_names = {
        frame.function.rpartition(".")[2] for frame in factory.facts.frames if not frame.is_library
    }
    stack_methods = [method for method in uncalled_methods if get_declared_name(method) in stack_names]
    if any(node.type != "local_variable_declaration" for node in list_statements(root)):
        return stack_methods
    if tests := [method for method in uncalled_methods if "@Test" in get_modifiers(method)]:
        return tests
    initializers = [
        method
        for method in uncalled_methods
        if re.match(_SETUP_NAME, get_declared_name(method)) and get_field_text(method, "type") == "void"
    ]
    return list(dict.fromkeys([*initializers, *(stack_methods or uncalled_methods)]))


def _is_local_call(call: Node, factory: StubFactory) -> bool:
    """Return whether `call` may refer to a method of the script, as opposed to a library's of the same name."""
    receiver = get_field_text(call, "object")
    if receiver in ("", "this"):
        return True
    class_names = {get_declared_name(node) for node in find_nodes(factory.root, *TYPE_DECLARATIONS)}
    variable = factory.variables.get(receiver)
    return (get_declared_type(variable) if variable else re.sub(r"^new |\(.*", "", receiver)) in class_names


def _is_run_as_test(targets: list[Node], factory: StubFactory) -> bool:
    """Return whether the runner calls `targets` by itself, and nothing remains to be done with their results."""
    for method in targets:
        owner = find_ancestor(method, *TYPE_DECLARATIONS)
        constructor = owner and _find_constructor(owner)
        if _list_parameters(method) or (constructor and _list_parameters(constructor)):
            return False
        if (owner and "@Test" not in get_modifiers(method)) or (
            factory.plan.adds_calls and get_field_text(method, "type") != "void"
        ):
            return False
    return True


def _format_calls(methods: list[Node], owner: Node | None, factory: StubFactory) -> list[str]:
    statements, receiver = [], f"{get_declared_name(owner)}." if owner else ""
    if owner and any("static" not in get_modifiers(method).split() for method in methods):
        class_name, constructor = get_declared_name(owner), _find_constructor(owner)
        arguments = _format_arguments(constructor, factory) if constructor else ""
        statements.append(f"{class_name} instance = new {class_name}({arguments});")
        receiver = "instance."
    for method in methods:
        name = get_declared_name(method)
        call = f"{receiver}{name}({_format_arguments(method, factory)})"
        factory.record_stub(f"{name}()", "called", "the code defines it and never calls it")
        result_call = factory.format_result_call(get_simple_type(get_field_text(method, "type")), call)
        statements.append(result_call or f"{call}; // {ADDED_CALL_COMMENT}")
    return statements


def _format_arguments(method: Node, factory: StubFactory) -> str:
    """Return a stub for each parameter of `method`."""
    arguments = []
    for parameter in _list_parameters(method):
        name, type_name = get_declared_name(parameter), get_declared_type(parameter)
        argument = factory.create_stub(name, type_name)
        if argument is None and factory.usages[name].nodes:
            # A null argument could cause the reported exception, so call a constructor. If `type_name` is an
            # undefined class of the reporter's, the compile error leads to a stub class with this constructor.
            argument = f"new {type_name}()"
            factory.record_stub(name, argument, f"it is a parameter of {get_declared_name(method)}", "value")
        arguments.append(argument or f"({type_name}) null")
    return ", ".join(arguments)


def _list_parameters(method: Node) -> list[Node]:
    parameters = list_children(method.child_by_field_name("parameters"))
    return [parameter for parameter in parameters if parameter.type == "formal_parameter"]


def _find_constructor(owner: Node) -> Node | None:
    members = list_children(owner.child_by_field_name("body"))
    constructors = (member for member in members if member.type == "constructor_declaration")
    return min(constructors, key=lambda constructor: len(_list_parameters(constructor)), default=None)
