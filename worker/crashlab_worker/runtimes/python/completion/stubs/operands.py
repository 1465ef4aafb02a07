"""Finds what a library call expects of an argument, from a toolkit's operand tables.

A table entry lists the operands in positional order, separated by semicolons. Each is `keyword=` (optional) and:

    @model                  a role other than a tensor; `@any` for no constraint
    batch 3 features        a tensor's dimensions, as numbers or shared sizes
    features<in_size@0>     the layer's constructor argument by keyword or position, or else the shared size
    *<shape@0>              all dimensions in a constructor argument; the entry applies only if there is one
    int64, array, symbolic  a dtype, and the factory
    ...                     as the last operand: repeats the preceding one
"""

import ast
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

from crashlab.primitives.units import DTYPES
from crashlab_worker.runtimes.python.completion.stubs.script_index import (
    ScriptIndex,
    find_argument,
    get_callee_name,
)
from crashlab_worker.runtimes.python.completion.stubs.toolkit import StubToolkit
from crashlab_worker.runtimes.python.completion.stubs.usages import Consumer
from crashlab_worker.runtimes.python.completion.stubs.values import Dimension, Shape

_REFERENCE = re.compile(r"(\*|\w+)<(\w*)(?:@(\d))?>")
_FACTORIES = ("array", "symbolic")
_COMMON_OPERANDS = (
    (r"range|arange|eye|seed|manual_seed|PRNGKey|Dense|Linear|Embedding|Conv\w+", "@size; ..."),
    (
        r"open|makedirs|mkdir|listdir|exists|glob|load|loadtxt|read_csv|imread|load_model|load_weights",
        "@path",
    ),
    (r"from_numpy|fromarray|train_test_split", "array; ..."),
    (r"map|Compose", "@identity"),
    (r"Sequential|ModuleList", "@layer; ..."),
    (r"zeros|ones|empty", "shape=@shape"),
)


@dataclass(frozen=True)
class Operand:
    callee: str
    role: str = "tensor"
    shape: Shape | None = None
    dtype: str | None = None
    factory: str | None = None


class OperandResolver:
    def __init__(
        self, index: ScriptIndex, toolkit: StubToolkit, evaluate_shape: Callable[[ast.expr], Shape | None]
    ) -> None:
        self._index = index
        self._toolkit = toolkit
        self._evaluate_shape = evaluate_shape

    def find_operand(self, consumer: Consumer) -> Operand | None:
        """Return what the callee of `consumer` expects of that argument, or None if no table has it."""
        name = get_callee_name(consumer.call)
        if ast.unparse(consumer.call.func).endswith("path.join"):
            return Operand("os.path.join", "path")
        if operand := self._find_label_operand(consumer):
            return operand
        for layer in self._list_layers(consumer):
            if operand := self._match_table(self._toolkit.layer_operands, layer, consumer):
                return operand
        if self._index.find_value(consumer.call.func) and name:
            return None
        return self._match_table(
            (*self._toolkit.function_operands, *_COMMON_OPERANDS), consumer.call, consumer
        )

    def _find_label_operand(self, consumer: Consumer) -> Operand | None:
        name = get_callee_name(consumer.call)
        if not (
            self._toolkit.model_methods.fullmatch(name)
            and (consumer.position == 1 or consumer.keyword == "y")
        ):
            return None
        for pattern, entry in self._toolkit.label_operands:
            for call in reversed(self._index.calls):
                if get_callee_name(call) and re.fullmatch(pattern, ast.unparse(call)):
                    return self._parse_operand(entry.split(), name, call)
        return None

    def _list_layers(self, consumer: Consumer) -> Iterator[ast.Call]:
        """Yield the constructor calls of the layers that may be the first to receive the argument."""
        callee = consumer.call.func
        if isinstance(callee, ast.Attribute) and self._toolkit.model_methods.fullmatch(callee.attr):
            if consumer.position != 0 and consumer.keyword != "x":
                return
            callee = callee.value
        constructor = self._index.resolve_object(callee)
        if not isinstance(constructor, ast.Call):
            return
        yield constructor
        if self._toolkit.model_classes.fullmatch(get_callee_name(constructor)) or self._index.find_class(
            callee
        ):
            arguments = [element for node in constructor.args for element in getattr(node, "elts", [node])]
            layers = map(self._index.resolve_object, arguments)
            yield from (layer for layer in layers if isinstance(layer, ast.Call))
            # Any other call may construct a layer that is added to the model later or connected by calls.
            yield from self._index.calls

    def _match_table(
        self, table: Sequence[tuple[str, str]], call: ast.Call, consumer: Consumer
    ) -> Operand | None:
        name = get_callee_name(call)
        for pattern, entry in table:
            tokens = _select_operand(entry, consumer) if re.fullmatch(pattern, name) else None
            if tokens and (operand := self._parse_operand(tokens, name, call)):
                return operand
        return None

    def _parse_operand(self, tokens: list[str], callee: str, call: ast.Call) -> Operand | None:
        if tokens[0].startswith("@"):
            return Operand(callee, tokens[0][1:])
        shape: list[Dimension] = []
        for token in tokens:
            if token not in DTYPES and token not in _FACTORIES:
                if (dimensions := self._parse_dimensions(token, call)) is None:
                    return None
                shape += dimensions
        dtype = next((token for token in tokens if token in DTYPES), None)
        factory = next((token for token in tokens if token in _FACTORIES), None)
        return Operand(callee, shape=tuple(shape) or None, dtype=dtype, factory=factory)

    def _parse_dimensions(self, token: str, call: ast.Call) -> Shape | None:
        if not (reference := _REFERENCE.fullmatch(token)):
            return (int(token) if token.isdecimal() else token,)
        default, keyword, position = reference.groups()
        argument = find_argument(call, keyword, int(position) if position else None)
        dimensions = self._evaluate_shape(argument) if argument else None
        if default == "*":
            return dimensions
        return dimensions[-1:] if dimensions else self._parse_dimensions(default, call)


def _select_operand(entry: str, consumer: Consumer) -> list[str] | None:
    """Return the tokens of the operand in the table `entry` that `consumer` passes."""
    operands = [operand.strip().rpartition("=") for operand in entry.split(";")]
    is_variadic = operands[-1][2] == "..."
    operands = operands[: len(operands) - is_variadic]
    if consumer.position is None:
        return next((text.split() for keyword, _, text in operands if keyword == consumer.keyword), None)
    if consumer.position >= len(operands) and not is_variadic:
        return None
    return operands[min(consumer.position, len(operands) - 1)][2].split()
