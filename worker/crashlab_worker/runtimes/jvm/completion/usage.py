"""Describes how Java code uses each name, which is the evidence for a stub's type and value."""

import re
from collections import defaultdict
from dataclasses import dataclass, field

from tree_sitter import Node

from crashlab.languages.java.names import walk_variable_nodes
from crashlab.languages.syntax_trees import get_declared_name, get_node_text
from crashlab_worker.runtimes.jvm.completion.syntax import (
    find_ancestor,
    find_variables,
    get_declared_type,
    get_field_text,
    get_simple_type,
    list_children,
)

_LITERAL_TYPES = {
    "string_literal": "String",
    "decimal_integer_literal": "int",
    "decimal_floating_point_literal": "double",
    "true": "boolean",
    "false": "boolean",
}
# The methods whose result has the type of their receiver.
_COPYING_METHODS = frozenset({"clone", "copy", "dup"})
_CONDITIONAL_NODES = (
    "if_statement",
    "while_statement",
    "do_statement",
    "for_statement",
    "ternary_expression",
)


@dataclass
class Usage:
    """The uses of one variable (`x`), method (`load()`) or member (`Config.SIZE`, `config.getSize()`)."""

    nodes: list[Node] = field(default_factory=list)
    # The type that an assignment, a `return` or a condition requires.
    required_type: str | None = None
    # The variables to which the value is assigned.
    aliases: list[str] = field(default_factory=list)
    # The members that are accessed on the value: `size` for a method, and `.length` for a field.
    members: list[str] = field(default_factory=list)
    # `callee:index/count` for an argument, `=callee` for an assigned call, or one of `arithmetic`, `concatenation`,
    # `index`, `indexed` and `discarded`. A static method or a constructor has its class: `Math.max:0/2`.
    contexts: list[str] = field(default_factory=list)

    def has_context(self, pattern: str) -> bool:
        return any(re.fullmatch(pattern, context) for context in self.contexts)


def collect_usages(root: Node) -> defaultdict[str, Usage]:
    """Return the usage of each name in `root`. A value also has the contexts of the variables that receive it."""
    variable_types = {name: get_declared_type(node) for name, node in find_variables(root).items()}
    usages: defaultdict[str, Usage] = defaultdict(Usage)
    for node in walk_variable_nodes(root.named_children):
        if name := _get_reference_name(node):
            usages[name].nodes.append(node)
            _record_use(node, usages[name], variable_types)
    for usage in list(usages.values()):
        for alias in usage.aliases:
            usage.contexts += [context for context in usages[alias].contexts if ":" in context]
    return usages


def format_callee(call: Node) -> str:
    """Return `Class.method` for a static call, the class for a constructor, and otherwise the method."""
    if call.type != "method_invocation":
        return get_simple_type(get_field_text(call, "type"))
    receiver = get_field_text(call, "object")
    is_static = re.fullmatch(r"[A-Z]\w*[a-z]\w*", receiver)
    return f"{receiver}.{get_declared_name(call)}" if is_static else get_declared_name(call)


def _get_reference_name(node: Node) -> str | None:
    parent, receiver = node.parent, node.child_by_field_name("object")
    if node.type == "identifier" and parent:
        is_member_name = node in (parent.child_by_field_name("name"), parent.child_by_field_name("field"))
        return None if is_member_name else get_node_text(node)
    if node.type not in ("method_invocation", "field_access") or (
        receiver and receiver.type not in ("identifier", "this")
    ):
        return None
    member = get_field_text(node, "field") or f"{get_declared_name(node)}()"
    return f"{get_node_text(receiver)}.{member}" if receiver and receiver.type != "this" else member


def _record_use(node: Node, usage: Usage, variable_types: dict[str, str]) -> None:
    while node.parent and node.parent.type == "parenthesized_expression":
        node = node.parent
    parent = node.parent
    assert parent
    required_type = _find_required_type(node, parent)
    match parent.type:
        case "method_invocation":
            usage.members.append(get_declared_name(parent))
            if get_declared_name(parent) in _COPYING_METHODS:
                _record_use(parent, usage, variable_types)
        case "field_access":
            usage.members.append(f".{get_field_text(parent, 'field')}")
        case "argument_list" if parent.parent:
            arguments = list_children(parent)
            usage.contexts.append(f"{format_callee(parent.parent)}:{arguments.index(node)}/{len(arguments)}")
        case "variable_declarator" | "resource":
            usage.aliases.append(get_declared_name(parent))
        case "assignment_expression":
            required_type = _record_assignment(node, parent, usage, variable_types)
        case "array_access":
            usage.contexts.append("index" if node == parent.child_by_field_name("index") else "indexed")
        case "expression_statement":
            usage.contexts.append("discarded")
        case "binary_expression" | "unary_expression" if "null" not in map(
            get_node_text, parent.named_children
        ):
            usage.contexts.append("concatenation" if '"' in get_node_text(parent) else "arithmetic")
    usage.required_type = usage.required_type or required_type or None


def _find_required_type(node: Node, parent: Node) -> str | None:
    match parent.type:
        case "variable_declarator" | "resource":
            return get_declared_type(parent)
        case "return_statement" if method := find_ancestor(node, "method_declaration", "lambda_expression"):
            return get_simple_type(get_field_text(method, "type"))
        case "cast_expression":
            return get_simple_type(get_field_text(parent, "type"))
        case "enhanced_for_statement":
            return f"{get_declared_type(parent)}[]"
        case "array_initializer" if parent.parent and parent.parent.type != "array_initializer":
            array_type = get_field_text(parent.parent, "type") or get_declared_type(parent.parent)
            return array_type.removesuffix("[]").replace("long", "int")
    is_condition = parent.type in _CONDITIONAL_NODES and node == parent.child_by_field_name("condition")
    return "boolean" if is_condition or get_field_text(parent, "operator") in ("!", "&&", "||") else None


def _record_assignment(
    node: Node, assignment: Node, usage: Usage, variable_types: dict[str, str]
) -> str | None:
    """Record the other side of `assignment`, and return the type that it requires of `node`."""
    value = assignment.child_by_field_name("right")
    assert value
    if node == value:
        usage.aliases.append(target := get_field_text(assignment, "left").removeprefix("this."))
        return variable_types.get(target)
    if value.type == "method_invocation":
        usage.contexts.append(f"={format_callee(value)}")
    if value.type in ("object_creation_expression", "cast_expression"):
        return get_simple_type(get_field_text(value, "type")).removesuffix("<>")
    return _LITERAL_TYPES.get(value.type) or variable_types.get(get_node_text(value))
