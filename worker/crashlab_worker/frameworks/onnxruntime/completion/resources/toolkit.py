"""Builds a stub for a missing ONNX model, with the inputs and outputs that the script uses."""

import ast
import re
from pathlib import Path

from crashlab_worker.frameworks.onnxruntime.completion.resources.nodes import (
    format_model_arguments,
    list_op_types,
)
from crashlab_worker.runtimes.python.completion.resources.context import ResourceContext
from crashlab_worker.runtimes.python.completion.resources.model_inputs import choose_model_input
from crashlab_worker.runtimes.python.completion.resources.toolkit import FileStub, Reader, ResourceToolkit
from crashlab_worker.runtimes.python.completion.stubs.mismatches import MismatchPattern
from crashlab_worker.runtimes.python.completion.stubs.script_index import find_argument

_READS_INPUT_SHAPE = re.compile(r"get_inputs\(\)|check_model|graph\.input")


def _list_feeds(context: ResourceContext) -> dict[str, ast.expr | None]:
    """Return the expression for each input's name. An input whose name the script looks up gets a default one."""
    feeds: dict[str, ast.expr | None] = {}
    for call in context.list_calls(r".*\.run"):
        argument = find_argument(call, "input_feed", 1)
        feed = argument and context.index.resolve_object(argument)
        if isinstance(feed, ast.Dict):
            for position, (key, value) in enumerate(zip(feed.keys, feed.values, strict=True)):
                feeds.setdefault(str(context.evaluate_literal(key, default=f"input{position}")), value)
        elif isinstance(feed, ast.Call):
            feeds |= {keyword.arg: keyword.value for keyword in feed.keywords if keyword.arg}
    for call in context.list_calls(r".*\.bind_(?:cpu_|ortvalue_)?input"):
        feeds.setdefault(
            str(context.evaluate_argument(call, "name", 0) or "input0"), find_argument(call, None, 1)
        )
    return feeds or {"input0": None}


def _list_output_names(context: ResourceContext) -> list[str]:
    names: list[str] = []
    count = 1
    for call in context.list_calls(r".*\.run"):
        requested_names = context.evaluate_argument(call, "output_names", 0)
        names += map(str, requested_names) if isinstance(requested_names, list) else []
        usage = context.trace_result(call)
        count = max(count, usage.unpack_count, *(key + 1 for key in usage.items if isinstance(key, int)))
    bound_names = (
        context.evaluate_argument(call, "name", 0) for call in context.list_calls(r".*\.bind_\w*output")
    )
    names += [name for name in bound_names if isinstance(name, str)]
    return list(dict.fromkeys(names)) or [f"output{index}" for index in range(min(count, 32))]


def _build_model_stub(context: ResourceContext, call: ast.Call | None, path: str) -> FileStub:
    inputs = {
        name: choose_model_input(context, f"input {name}", node)
        for name, node in _list_feeds(context).items()
    }
    has_shapes = bool(_READS_INPUT_SHAPE.search(context.code)) and bool(
        re.search(r"\.shape|check_model", context.code)
    )
    op_type = context.select_model([*list_op_types(context.facts), "Identity"])
    arguments, node = format_model_arguments(
        context.facts, op_type, inputs, _list_output_names(context), has_shapes
    )
    description = f"an ONNX model of one {node.op_type} node, with the inputs {', '.join(inputs)}"
    return FileStub(f"write_stub_onnx_model, {arguments}", description)


RESOURCE_TOOLKIT = ResourceToolkit(
    libraries=(Path(__file__).with_name("library.py"),),
    readers=(Reader(r"onnxruntime\.(?:.*\.)?InferenceSession|onnx\.load(?:_model)?", _build_model_stub),),
    suffix_formats=((r"onnx", _build_model_stub),),
    content_error_pattern=(
        r"INVALID_PROTOBUF|INVALID_GRAPH|Load model from|Invalid (?:Feed )?(?:[Ii]nput|[Oo]utput) [Nn]ame"
        r"|Required inputs|Model requires \d+ inputs|Invalid rank for input|invalid dimensions for input"
        r"|Unexpected input data type|ShapeInferenceError"
    ),
    mismatch_patterns=(
        MismatchPattern("dtype", r"Actual: \(tensor\({actual}\)\) ?, expected: \(tensor\({expected}\)\)"),
    ),
)
