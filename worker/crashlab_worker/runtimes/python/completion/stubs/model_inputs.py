"""Finds the input that an undefined model must accept."""

import ast
import re
from dataclasses import replace

from crashlab_worker.runtimes.python.completion.stubs.inference import ValueInference
from crashlab_worker.runtimes.python.completion.stubs.models import derive_described_input
from crashlab_worker.runtimes.python.completion.stubs.script_index import find_argument, get_callee_name
from crashlab_worker.runtimes.python.completion.stubs.sizes import get_default_shape
from crashlab_worker.runtimes.python.completion.stubs.tensors import convert_shape, list_input_facts
from crashlab_worker.runtimes.python.completion.stubs.usages import Usage
from crashlab_worker.runtimes.python.completion.stubs.values import Model, Tensor

_TENSOR_CONSTRUCTOR = re.compile(
    r"randn?|ones|zeros|empty|full|normal|uniform|random|random_sample|\w*Tensor"
)
_EXAMPLE_CONSUMER = re.compile(r"export|trace")
_DEFAULT_RANKS = {"convolutional": 4, "recurrent": 3, "attention": 3}


def find_model_input(usage: Usage, model: Model, inference: ValueInference) -> Tensor | None:
    """Return the input of the model `usage`, or None if the script passes one whose shape is unknown."""
    if model.input_shape:
        return Tensor(model.input_shape)
    arguments = _list_input_arguments(usage, inference)
    for argument in arguments:
        if tensor := _evaluate_tensor(argument, inference):
            return tensor
    facts = [inference.tensors.find_named_fact(usage), *list_input_facts(inference.facts)]
    if fact := next(filter(None, facts), None):
        shape = convert_shape(fact)
        has_batch = shape[0] == "batch" or len(shape) in (2, 4, 5)
        return Tensor(shape if has_batch else ("batch", *shape), fact.dtype or "float32")
    if arguments or usage.calls:
        return None
    if model.architecture == "described" and (described_shape := derive_described_input(inference.facts)):
        return Tensor(("batch", *described_shape))
    return Tensor(
        get_default_shape(_DEFAULT_RANKS.get(model.architecture, 2), inference.toolkit.is_channels_last)
    )


def _list_input_arguments(usage: Usage, inference: ValueInference) -> list[ast.expr]:
    methods = [
        usage,
        *(usage.attributes[name] for name in usage.attributes if _is_run_method(name, inference)),
    ]
    arguments = [find_argument(call, "x", 0) for method in methods for call in method.calls]
    examples = [
        find_argument(consumer.call, "args", 1)
        for consumer in usage.consumers
        if _EXAMPLE_CONSUMER.fullmatch(get_callee_name(consumer.call))
    ]
    return [next(iter(getattr(node, "elts", ())), node) for node in (*arguments, *examples) if node]


def _is_run_method(name: str, inference: ValueInference) -> bool:
    return bool(inference.toolkit.model_methods.fullmatch(name))


def _evaluate_tensor(node: ast.expr, inference: ValueInference) -> Tensor | None:
    if usage := inference.usage_by_node.get(node):
        value = inference.get_value(usage)
        return value if isinstance(value, Tensor) else None
    source = inference.index.resolve_object(node)
    if not isinstance(source, ast.Call):
        return None
    name = get_callee_name(source)
    if name == "randint":
        size = find_argument(source, "size", len(source.args) - 1)
        shape = inference.evaluate_shape(size) if size else None
        return replace(Tensor(shape), dtype="int64") if shape else None
    if not _TENSOR_CONSTRUCTOR.fullmatch(name):
        return None
    size = find_argument(source, "size", None) or find_argument(source, "shape", 0)
    dimensions = size if isinstance(size, ast.Tuple | ast.List) else ast.Tuple(source.args)
    shape = inference.evaluate_shape(dimensions)
    return Tensor(shape) if shape else None
