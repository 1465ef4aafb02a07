"""Builds the node of a stub ONNX model: the op that the report names, with valid constants as further operands."""

import re
from collections.abc import Mapping
from typing import NamedTuple

from crashlab.domain.facts import ReportFacts
from crashlab_worker.runtimes.python.completion.resources.plan import ArraySpec

_UNARY_OPS = (
    "Abs Neg Relu LeakyRelu Elu Selu Sigmoid HardSigmoid Tanh Softmax LogSoftmax Softplus Exp Log Sqrt Erf Floor Ceil"
    " Round Sign Reciprocal Sin Cos Clip Not NonZero Shape Flatten Transpose Squeeze Dropout ArgMax ArgMin Det Unique"
    " ReduceSum ReduceMean ReduceMax ReduceMin ReduceProd ReduceL2 GlobalAveragePool GlobalMaxPool MaxPool AveragePool"
)
_BINARY_OPS = "Add Sub Mul Div Mod Pow Max Min Sum Equal Less Greater And Or Xor PRelu Concat"
_OTHER_OPS = "MatMul Gemm Conv ConvTranspose Gather GatherElements Reshape Expand Tile TopK CumSum Unsqueeze"
_OPS = frozenset(f"{_UNARY_OPS} {_BINARY_OPS} {_OTHER_OPS}".split())
_NODE_NAME = re.compile(
    r"\b(?<![.!?] )(?<!\n)(?!ONNX|Runtime|Python|Custom)([A-Z]\w{2,40})`? (?:node|op|operator)s?\b"
)
_MAX_OP_COUNT = 3
_MAX_ATTRIBUTE_COUNT = 20
# The attribute for each name that prose uses instead.
_ATTRIBUTE_NAMES = {
    "kernel_size": "kernel_shape",
    "stride": "strides",
    "dilation": "dilations",
    "groups": "group",
    "block_size": "blocksize",
}
_GATHER_RANGE = re.compile(r"inclusive range \[-(\d{1,7}),")
_REQUESTED_SHAPE = re.compile(r"requested shape: ?\{([-\d,]{1,80})\}")


class Node(NamedTuple):
    op_type: str
    # The source of each operand: the quoted name of an input, or an array.
    operands: list[str]
    attributes: dict[str, object]


def list_op_types(facts: ReportFacts) -> list[str]:
    """Return the ops that an error names, and then those that the prose does."""
    operations = sorted(facts.operations, key=lambda operation: operation.source != "error")
    names = [operation.name for operation in operations]
    names += re.findall(r"onnxruntime::([A-Z]\w+)", facts.text)
    node_names = _NODE_NAME.findall(facts.text)
    names += node_names + re.findall(r"(?:(?<=[a-z,] |.`)|(?<= \())[A-Z]\w+", facts.text)
    return list(dict.fromkeys(name for name in names if name in _OPS or name in node_names))[:_MAX_OP_COUNT]


def _build_node(facts: ReportFacts, op_type: str, inputs: Mapping[str, ArraySpec]) -> Node:
    """Return `op_type` on `inputs`, or `Identity` if the report omits a constant on which the error depends."""
    names, first_input = list(map(repr, inputs)), next(iter(inputs.values()))
    attributes: dict[str, object] = {"axis": 0} if op_type == "Concat" else {}
    if op_type in ("MaxPool", "AveragePool"):
        attributes["kernel_shape"] = 2
    # The script keeps those that the op's schema defines.
    stated_facts = [fact for fact in facts.scalars if fact.source != "code" and fact.value is not None]
    for fact in reversed(stated_facts[:_MAX_ATTRIBUTE_COUNT] if op_type != "Identity" else []):
        attributes[_ATTRIBUTE_NAMES.get(fact.name, fact.name)] = fact.value
    for name in attributes.keys() & {"kernel_shape", "strides", "dilations"}:
        if isinstance(attributes[name], int):
            attributes[name] = [attributes[name]] * max(len(first_input.shape) - 2, 1)
    if op_type == "Identity" or op_type in _UNARY_OPS.split():
        return Node(op_type, names[:1], attributes)
    if op_type not in _OPS:
        return Node(op_type, names, attributes)
    if len(names) > 1:
        return Node(op_type, names if op_type in ("Concat", "Sum") else names[:2], attributes)
    if (constant := _format_constant(facts, op_type, first_input)) is None:
        return Node("Identity", names[:1], {})
    return Node(op_type, [constant, *names] if op_type == "Gather" else [*names, constant], attributes)


def _format_constant(facts: ReportFacts, op_type: str, first_input: ArraySpec) -> str | None:
    shape, dtype = first_input.shape, first_input.dtype
    weight = next(
        (fact.dimensions for fact in facts.shapes if fact.role == "weight" and all(fact.dimensions)), None
    )
    if op_type in ("MatMul", "Gemm") and shape:
        return f"create_stub_array({weight or (shape[-1], 8)}, {dtype!r})"
    if op_type.startswith("Conv") and len(shape) > 2:
        return f"create_stub_array({weight or (shape[1], shape[1], *[1] * (len(shape) - 2))}, {dtype!r})"
    if op_type == "Gather" and (bound := _GATHER_RANGE.search(facts.text)):
        return f"create_stub_array(({int(bound[1])}, 8))"
    if op_type == "Reshape" and (requested_shape := _REQUESTED_SHAPE.search(facts.text)):
        return f"create_stub_constant({[int(size) for size in re.findall(r'-?\d+', requested_shape[1])]}, 'int64')"
    if op_type in _BINARY_OPS.split() and op_type != "Concat":
        return f"create_stub_constant(1, {dtype!r})"
    values = {"TopK": [1], "CumSum": 0, "Unsqueeze": [0], "Tile": [2] * len(shape), "Expand": [2, *shape]}
    return f"create_stub_constant({values[op_type]}, 'int64')" if op_type in values else None


def format_model_arguments(
    facts: ReportFacts,
    op_type: str,
    inputs: Mapping[str, ArraySpec],
    output_names: list[str],
    has_shapes: bool,
) -> tuple[str, Node]:
    """Return the arguments of `build_stub_onnx_model`, and the node. Without `has_shapes`, inputs have any shape."""
    node = _build_node(facts, op_type, inputs)
    signature = {name: (spec.dtype, spec.shape if has_shapes else None) for name, spec in inputs.items()}
    stated_opset = facts.find_scalar("opset")
    opset = stated_opset.value if stated_opset and type(stated_opset.value) is int else 13
    operands = f"[{', '.join(node.operands)}]"
    return (
        f"{signature!r}, {output_names!r}, {node.op_type!r}, {operands}, {node.attributes!r}, {opset}",
        node,
    )
