"""Finds the code that a completed statement may not have executed: lambdas, comprehensions and wrapped functions."""

import re

from crashlab_worker.runtimes.outlines.tree import CALLS, IDENTIFIERS, IndexedTree

COMPREHENSIONS = frozenset(
    {"list_comprehension", "set_comprehension", "dictionary_comprehension", "generator_expression"}
)
# Matches the wrappers that return a function and execute nothing until that function is called.
_LAZY_WRAPPER = re.compile(r"jit|grad|value_and_grad|[vp]map|jac(?:fwd|rev)|hessian|function|compile")


def is_expression_lambda(tree: IndexedTree, index: int) -> bool:
    """Return whether node `index` is a lambda with an expression body. One with a block body is a statement."""
    return tree.types[index] in ("lambda", "lambda_expression") and tree.owners[index] != index


def find_enclosing_expressions(tree: IndexedTree) -> list[int]:
    """Return, for each node, the innermost lambda or comprehension of its statement that encloses it, or 0."""
    enclosing = [0] * len(tree.nodes)
    for index, parent in enumerate(tree.parents):
        if tree.owners[index] != index:
            is_deferred = tree.types[parent] in COMPREHENSIONS or is_expression_lambda(tree, parent)
            is_body = is_deferred and tree.get_field(parent, "body") == index
            enclosing[index] = parent if is_body else enclosing[parent]
    return enclosing


def is_lazy_wrapper(tree: IndexedTree, index: int) -> bool:
    """Return whether node `index` is a decorator or a call such as `jit`, `tf.function` or `jit(...)`."""
    return bool(_LAZY_WRAPPER.fullmatch(tree.get_member_name(index)))


def find_wrapped_function(tree: IndexedTree, statement: int) -> int | None:
    """Return the node of `f`, a name or a lambda, if `statement` has the form `name = jit(grad(f))`."""
    assignment = next(iter(tree.children[statement]), statement)
    target, value = tree.get_field(assignment, "left"), tree.get_field(assignment, "right")
    if tree.types[assignment] != "assignment" or tree.types[target or 0] not in IDENTIFIERS:
        return None
    wrapped_node = None
    while value and tree.types[value] in CALLS and is_lazy_wrapper(tree, value):
        arguments = tree.children[tree.get_field(value, "arguments") or value]
        positional_arguments = [
            argument for argument in arguments if tree.types[argument] != "keyword_argument"
        ]
        wrapped_node = value = positional_arguments[0] if len(positional_arguments) == 1 else None
    return wrapped_node if wrapped_node and tree.types[wrapped_node] in ("identifier", "lambda") else None
