"""Infers the input that a stub model must accept from the expression that the script passes to it."""

import ast
import re
from collections.abc import Iterator

from crashlab_worker.runtimes.python.completion.resources.context import ResourceContext
from crashlab_worker.runtimes.python.completion.resources.plan import ArraySpec
from crashlab_worker.runtimes.python.completion.stubs.models import derive_described_input
from crashlab_worker.runtimes.python.completion.stubs.script_index import find_argument, get_callee_name
from crashlab_worker.runtimes.python.completion.stubs.tensors import convert_shape, list_input_facts

_SHAPED_FUNCTION = re.compile(r"zeros|ones|empty|full|rand\w*|normal|uniform|standard_normal|reshape")
_DTYPE = re.compile(r"\b(?:u?int(?:8|16|32|64)|float(?:16|32|64)|bool)\b")
_MAX_DEPTH = 8


def choose_model_input(context: ResourceContext, key: str, node: ast.expr | None) -> ArraySpec:
    """Return and register the input for which the script passes `node`, or else the one that the report states."""
    sources = list(_list_sources(context, node))
    shape = next(filter(None, (_evaluate_shape(context, source) for source in sources)), None)
    fact = next(iter(list_input_facts(context.facts)), None)
    default_shape = ("batch", *(derive_described_input(context.facts) or ("features",)))
    shape = shape or context.inference.sizes.resolve_shape(convert_shape(fact) if fact else default_shape)
    text = " ".join(map(ast.unparse, sources))
    # In a chain of calls, the last conversion determines the type.
    dtypes = (names[-1] for source in sources if (names := _DTYPE.findall(ast.unparse(source))))
    default_dtype = "int64" if re.search(r"randint|arange", text) else (fact and fact.dtype) or "float32"
    return context.register_array(key, ArraySpec(shape, next(dtypes, default_dtype), is_model_input=True))


def _list_sources(context: ResourceContext, node: ast.expr | None) -> Iterator[ast.expr]:
    """Yield `node` and the expressions that it is computed from, outermost first."""
    for _ in range(_MAX_DEPTH):
        if node is None:
            return
        yield node
        match node:
            case ast.Call(func=ast.Attribute(value=receiver)) if (
                isinstance(receiver, ast.Call) or not node.args
            ):
                node = receiver
            case ast.Call(func=ast.Attribute(value=receiver, attr="astype")) | ast.BinOp(left=receiver):
                node = receiver
            case ast.Call(args=[argument, *_]):
                node = argument
            case _:
                node = context.index.find_value(node)


def _evaluate_shape(context: ResourceContext, node: ast.expr) -> tuple[int, ...] | None:
    if not (isinstance(node, ast.Call) and _SHAPED_FUNCTION.fullmatch(get_callee_name(node))):
        return None
    sequences = (argument for argument in node.args if isinstance(argument, ast.Tuple | ast.List))
    argument = (
        find_argument(node, "size", None) or find_argument(node, "shape", None) or next(sequences, None)
    )
    shape = context.inference.evaluate_shape(argument or ast.Tuple(node.args))
    return context.inference.sizes.resolve_shape(shape) if shape else None
