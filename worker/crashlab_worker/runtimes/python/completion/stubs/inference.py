"""Chooses the value of each undefined name from how the script uses it."""

import ast
import operator
import re
from collections.abc import Callable, Iterator, Mapping
from typing import Any

from crashlab.domain.facts import ReportFacts
from crashlab_worker.runtimes.python.completion.stubs import naming
from crashlab_worker.runtimes.python.completion.stubs.models import list_models
from crashlab_worker.runtimes.python.completion.stubs.operands import Operand, OperandResolver
from crashlab_worker.runtimes.python.completion.stubs.scalars import find_stated_scalar, list_scalars
from crashlab_worker.runtimes.python.completion.stubs.script_index import (
    FORWARD_METHODS,
    ScriptIndex,
    find_method,
    get_callee_name,
)
from crashlab_worker.runtimes.python.completion.stubs.sizes import SizeTable, get_default_shape
from crashlab_worker.runtimes.python.completion.stubs.stated_values import find_stated_value
from crashlab_worker.runtimes.python.completion.stubs.tensors import (
    TensorInference,
    convert_shape,
    list_input_facts,
)
from crashlab_worker.runtimes.python.completion.stubs.toolkit import StubToolkit
from crashlab_worker.runtimes.python.completion.stubs.usages import PREPROCESSOR_NAME, Usage
from crashlab_worker.runtimes.python.completion.stubs.values import (
    Composite,
    Constant,
    Dimension,
    Instance,
    Shape,
    Size,
    StubPlan,
    Value,
)

_OPERATORS: Mapping[type, Callable[[int, int], Any]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.FloorDiv: lambda left, right: left // max(right, 1),
}
_TENSOR_NAMES = (naming.DATA, naming.LABEL, naming.IMAGE, naming.INDEX, naming.MASK, naming.SEQUENCE)
_SCALAR_ROLES = ("size", "shape", "path")
_MAX_EXPRESSION_DEPTH = 8
_SEQUENCE_FUNCTION = re.compile(r"len|sorted|reversed")


class ValueInference:
    """Lists the values that a usage may have. The first is its value, unless the plan overrides it."""

    def __init__(
        self,
        index: ScriptIndex,
        usage_by_node: Mapping[ast.AST, Usage],
        facts: ReportFacts,
        toolkit: StubToolkit,
        plan: StubPlan,
    ) -> None:
        self.index, self.usage_by_node = index, usage_by_node
        self.facts, self.toolkit, self.plan = facts, toolkit, plan
        self.sizes = SizeTable(index, facts, plan)
        self._operands = OperandResolver(index, toolkit, self.evaluate_shape)
        variable_names = {binding.name for binding in (*index.loads, *index.stores)}
        self.tensors = TensorInference(
            facts, variable_names, toolkit.is_channels_last, self.sizes.stated.get("batch")
        )
        self._options: dict[Usage, list[Value]] = {}

    def get_value(self, usage: Usage) -> Value:
        return self.plan.overrides.get(usage.path) or self.list_options(usage)[0]

    def list_options(self, usage: Usage) -> list[Value]:
        if usage not in self._options:
            # The placeholder ends the recursion where a value's consumer depends on that value.
            self._options[usage] = [Constant(("None",))]
            self._options[usage] = list(dict.fromkeys(self._generate_options(usage)))
        return self._options[usage]

    def list_operands(self, usage: Usage) -> list[Operand]:
        operands = []
        for consumer in usage.consumers:
            operand = self._operands.find_operand(consumer)
            if operand and consumer.is_nested and operand.role in ("shape", "feed"):
                role = "size" if operand.role == "shape" else "tensor"
                operand = Operand(operand.callee, role, factory="array")
            if operand and operand.role != "any":
                operands.append(operand)
        return operands

    def _generate_options(self, usage: Usage) -> Iterator[Value]:
        operands = self.list_operands(usage)
        tensor_operands = [operand for operand in operands if operand.role == "tensor"]
        is_plain = not (usage.attributes or usage.calls or usage.element or usage.items)
        is_tensor = self._is_tensor(usage, tensor_operands)
        yield from self._list_syntactic_values(usage)
        if not (is_plain or is_tensor) and usage.names and naming.OUTPUT_SINK.fullmatch(usage.names[0]):
            yield Instance("mock", evidence="it only logs, plots or saves")
        has_integer_dtype = any("int" in (operand.dtype or "") for operand in tensor_operands)
        if (is_tensor or usage.calls or _has_tensor_name(usage) or self._is_first_operand(usage)) and (
            stated := find_stated_value(usage, self.facts.text, self.toolkit, has_integer_dtype)
        ):
            yield stated
        if not (usage.attributes or usage.calls or is_tensor) and (
            stated := find_stated_scalar(usage, self.facts)
        ):
            yield stated
            return
        for operand in (operand for operand in operands if not (is_tensor and operand.role in _SCALAR_ROLES)):
            yield from self._list_role_values(usage, operand)
        yield from self._list_objects(usage, is_tensor)
        if usage.calls:
            yield from self._list_callables(usage)
            return
        if is_tensor:
            yield from self.tensors.list_tensors(usage, tensor_operands)
        yield from self._list_containers(usage)
        if is_tensor:
            return
        if is_plain:
            yield from list_scalars(usage, self.toolkit, has_tensor_name=_has_tensor_name(usage))
        if not is_plain or _has_tensor_name(usage) or self._is_first_operand(usage):
            yield from self.tensors.list_tensors(usage, tensor_operands)
        yield Constant(("2", "3"), evidence="nothing constrains its value")
        yield from self.tensors.list_tensors(usage, tensor_operands)
        yield Constant(("None",), evidence="nothing constrains its value")

    def _is_tensor(self, usage: Usage, tensor_operands: list[Operand]) -> bool:
        if usage.has_name(naming.CONFIG) or any(isinstance(key, str) for key in usage.items):
            return bool(tensor_operands)
        if usage.has_attribute(naming.DATASET_ATTRIBUTE) or usage.unpack_count:
            return False
        if any(map(usage.has_name, (naming.MODEL, naming.SHAPE, naming.LOADER, naming.DATASET))):
            return "shape" in usage.attributes
        return bool(
            tensor_operands
            or usage.has_attribute(naming.TENSOR_ATTRIBUTE)
            or usage.min_rank > 1
            or self.tensors.find_named_fact(usage)
            or (usage.attributes and all(map(naming.WEAK_TENSOR_ATTRIBUTE.fullmatch, usage.attributes)))
        )

    def _is_first_operand(self, usage: Usage) -> bool:
        """Return whether `usage` is passed where functions usually take data."""
        return any(
            consumer.position in (0, 1) and not get_callee_name(consumer.call)[:1].isupper()
            for consumer in usage.consumers
            if get_callee_name(consumer.call) not in ("print", "format", "str", "int", "float")
        )

    def _list_syntactic_values(self, usage: Usage) -> Iterator[Value]:
        if usage.nodes and self.index.find_global_alias(usage.nodes[0]):
            yield Constant(
                (usage.names[0],), is_stated=True, evidence="the code defines a variable of that name"
            )
        if "base" in usage.contexts:
            derived_class = self.index.find_ancestor(usage.nodes[0], ast.ClassDef)
            is_model = derived_class and find_method(derived_class, *FORWARD_METHODS)
            is_test = derived_class and "test" in derived_class.name.lower()
            macro = "model_base" if is_model else "test_base" if is_test else "plain_base"
            yield Instance(macro, evidence="the code derives a class from it")
        for context in ("decorator", "exception", "manager"):
            if context in usage.contexts:
                yield Instance(context, evidence=f"the code uses it as {_CONTEXT_NOUNS[context]}")
        if usage.contexts == {"annotation"} and not usage.calls:
            yield Instance("plain_base", evidence="the code uses it in an annotation")

    def _list_role_values(self, usage: Usage, operand: Operand) -> Iterator[Value]:
        evidence = f"the code passes it to {operand.callee}"
        match operand.role:
            case "model":
                yield from list_models(self.facts, evidence)
            case "dataset" | "function":
                yield Composite(operand.role, evidence=evidence)
            case "size" | "shape" | "path":
                yield from list_scalars(usage, self.toolkit, role=operand.role, evidence=evidence)
            case macro if self.toolkit.find_macro(macro) and macro != "tensor":
                yield Instance(macro, evidence=evidence)

    def _list_objects(self, usage: Usage, is_tensor: bool) -> Iterator[Value]:
        if usage.has_name(naming.CONFIG) and not usage.has_attribute(naming.OPTIMIZER_ATTRIBUTE):
            return
        if usage.has_attribute(naming.PROTO_ATTRIBUTE) and self.toolkit.find_macro("model_proto"):
            yield Instance("model_proto", evidence="the code uses it as a serialized model")
        is_model_name = usage.has_name(naming.MODEL) and not self._is_factory(usage)
        is_data_source = usage.element or usage.has_name(naming.LOADER)
        if usage.has_attribute(naming.MODEL_ATTRIBUTE) or (
            is_model_name and not (is_tensor or is_data_source)
        ):
            yield from list_models(self.facts, "the code uses it as a model")
        matches = {
            "optimizer": usage.has_name(naming.OPTIMIZER) or usage.has_attribute(naming.OPTIMIZER_ATTRIBUTE),
            "loss": usage.has_name(naming.LOSS) and bool(usage.calls),
            "tokenizer": usage.has_name(naming.TOKENIZER),
            "session": usage.has_name(naming.SESSION) or usage.has_attribute(naming.SESSION_ATTRIBUTE),
        }
        for macro, is_match in matches.items():
            if is_match and self.toolkit.find_macro(macro) and not self._is_factory(usage):
                yield Instance(macro, evidence=f"the code uses it as the {macro}")

    def _is_factory(self, usage: Usage) -> bool:
        """Return whether `usage` is a class or function that creates the object that its name mentions."""
        name = usage.names[0] if usage.names else ""
        return bool(
            usage.calls and re.match(r"[A-Z]\w|(?:build|create|make|get|load|init|setup)[_A-Z]", name)
        )

    def _list_callables(self, usage: Usage) -> Iterator[Value]:
        evidence = "the code calls it"
        result = usage.ensure_result()
        is_factory = self._is_factory(usage)
        if is_factory and not result.names:
            result.names.append(re.sub(r"^[a-z]+_", "", usage.names[0]))
        has_input = all(call.args for call in usage.calls)
        is_member = "." in usage.path and not (result.unpack_count or result.items)
        is_layer = (
            usage.has_name(naming.LAYER) or (is_member and _has_tensor_name(result))
        ) and not is_factory
        if has_input and usage.has_name(PREPROCESSOR_NAME) and not (is_factory or result.unpack_count):
            yield Instance("identity", evidence="the code transforms data with it")
        if has_input and is_layer:
            yield Instance("layer", evidence="the code applies it like a layer")
        yield Composite("function", evidence=evidence)
        if has_input:
            yield Instance("identity", evidence=evidence)
            yield from list_models(self.facts, evidence)[:1]

    def _list_containers(self, usage: Usage) -> Iterator[Value]:
        if usage.has_attribute(naming.TEXT_ATTRIBUTE):
            yield from list_scalars(usage, self.toolkit, role="text", evidence="the code uses it as a string")
        if usage.has_attribute(naming.LIST_ATTRIBUTE):
            yield Constant(("[]",), evidence="the code appends to it")
        has_keys = any(isinstance(key, str) for key in usage.items) or "keywords" in usage.contexts
        if has_keys or usage.has_attribute(naming.MAPPING_ATTRIBUTE):
            yield Composite("mapping", evidence="the code uses it as a dict")
        if usage.has_name(naming.SHAPE):
            yield from list_scalars(usage, self.toolkit, role="shape", evidence="its name denotes a shape")
        elif usage.unpack_count or (usage.items and not usage.attributes) or "starred" in usage.contexts:
            yield Composite("tuple", evidence="the code unpacks or indexes it")
        yield from self._list_iterables(usage)
        if usage.attributes or usage.has_name(naming.CONFIG):
            yield Composite("namespace", evidence="the code reads its attributes")

    def _list_iterables(self, usage: Usage) -> Iterator[Value]:
        evidence = "the code iterates over it"
        callees = {get_callee_name(consumer.call) for consumer in usage.consumers}
        if "next" in usage.contexts and "iter" not in callees:
            yield Composite("iterator", evidence=evidence)
        if usage.has_attribute(naming.DATASET_ATTRIBUTE):
            yield Composite("dataset", evidence="the code uses it as a dataset")
        if usage.has_name(naming.LOADER) or usage.has_name(naming.DATASET):
            if not usage.element:
                yield Composite("dataset", evidence="its name denotes a dataset")
            yield Composite("loader", evidence="the code reads batches from it")
        if (usage.element and not usage.attributes) or any(map(_SEQUENCE_FUNCTION.fullmatch, callees)):
            yield Composite("list", evidence=evidence)

    def evaluate_shape(self, node: ast.expr, depth: int = 0) -> Shape | None:
        """Return the dimensions that the integer or sequence `node` evaluates to, or None if they are unknown."""
        if depth > _MAX_EXPRESSION_DEPTH:
            return None
        match node:
            case ast.Constant(value=value):
                return (value,) if type(value) is int else ("extent",) if value is None else None
            case ast.Tuple(elts=elements) | ast.List(elts=elements):
                parts = [self.evaluate_shape(element, depth + 1) for element in elements]
                return None if None in parts else tuple(size for part in parts for size in part or ())
            case ast.BinOp() if type(node.op) in _OPERATORS:
                left, right = (self.evaluate_shape(side, depth + 1) for side in (node.left, node.right))
                if not (left and right) or len(left) + len(right) > 2:
                    return None
                return (_OPERATORS[type(node.op)](*self.sizes.resolve_shape((*left, *right))),)
        if usage := self.usage_by_node.get(node):
            return self._evaluate_stub(usage)
        source = node.value if isinstance(node, ast.Starred) else self.index.find_value(node)
        return self.evaluate_shape(source, depth + 1) if source else None

    def _evaluate_stub(self, usage: Usage) -> Shape | None:
        match value := self.get_value(usage):
            case Size(name=name):
                return (name,)
            case Constant():
                return self.evaluate_shape(
                    ast.parse(value.get_source(self.plan.variant), mode="eval").body, 1
                )
            case Instance(macro="shape"):
                return self.infer_shape_value(usage)
        return None

    def infer_shape_value(self, usage: Usage) -> Shape:
        """Return the dimensions for an undefined shape. One that declares an input excludes the batch."""
        facts = [self.tensors.find_named_fact(usage), *list_input_facts(self.facts)]
        match = re.search(r"(?i)(?:conv|pool)\w{0,10}?([123])d", self.index.code)
        rank = int(match[1]) + 2 if match else 3 if re.search(r"LSTM|GRU|RNN", self.index.code) else 2
        callees = {get_callee_name(consumer.call) for consumer in usage.consumers}
        excludes_batch = any(callee[:1].isupper() for callee in callees)
        if fact := next(filter(None, facts), None):
            shape = convert_shape(fact)
            return shape[1:] if excludes_batch and shape[0] == "batch" else shape
        dimensions: tuple[Dimension, ...] = get_default_shape(rank, self.toolkit.is_channels_last)
        return dimensions[excludes_batch:]


_CONTEXT_NOUNS = {"decorator": "a decorator", "exception": "an exception", "manager": "a context manager"}


def _has_tensor_name(usage: Usage) -> bool:
    return any(map(usage.has_name, _TENSOR_NAMES))
