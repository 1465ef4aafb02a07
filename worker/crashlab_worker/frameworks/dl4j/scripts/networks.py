"""Finds the declarations of networks in a script, and the calls that execute them."""

from collections.abc import Iterator

from tree_sitter import Node

from crashlab.languages.syntax_trees import get_declared_name, get_node_text, walk_tree
from crashlab_worker.runtimes.jvm.completion.syntax import find_ancestor

NETWORK_CLASSES = ("MultiLayerNetwork", "ComputationGraph")
_EXECUTING_METHODS = frozenset({"fit", "output", "outputSingle", "feedForward", "evaluate", "predict"})


def _find_variable_types(root: Node) -> dict[str, str]:
    """Return the simple type name of each variable, in declaration order."""
    variable_types = {}
    for node in walk_tree(root):
        if node.type in ("local_variable_declaration", "field_declaration", "formal_parameter"):
            for variable in node.children_by_field_name("declarator") or [node]:
                value, type_name = (
                    variable.child_by_field_name("value"),
                    get_node_text(node.child_by_field_name("type")),
                )
                if type_name == "var" and value:
                    type_name = get_node_text(value.child_by_field_name("type"))
                variable_types[get_declared_name(variable)] = type_name.rpartition(".")[2]
    return variable_types


def find_network_calls(root: Node) -> Iterator[tuple[Node, str, list[Node]]]:
    """Yield each call that executes a network, with the network's variable name and its non-boolean arguments."""
    file_types = _find_variable_types(root)
    for node in walk_tree(root):
        network, arguments = (
            get_node_text(node.child_by_field_name("object")),
            node.child_by_field_name("arguments"),
        )
        if not (arguments and get_declared_name(node) in _EXECUTING_METHODS):
            continue
        # Another method may use the same name for a variable of another type.
        method = find_ancestor(node, "method_declaration", "constructor_declaration")
        if (file_types | _find_variable_types(method or root)).get(network) in NETWORK_CLASSES:
            data_arguments = [
                argument for argument in arguments.named_children if argument.type not in ("true", "false")
            ]
            if data_arguments:
                yield node, network, data_arguments
