"""The errors that ONNX Runtime's kernels raise. `op_type` and `node` describe the reported node."""

import numpy as np

from crashlab_worker.frameworks.onnxruntime.completion.error_cases.sessions import create_array, run_node
from crashlab_worker.runtimes.python.completion.generated_cases.error_rules import rebuilds_error


@rebuilds_error(
    r"broadcast an axis by a dimension other than 1\. {left:int} by {right:int}",
    r"Can broadcast {left:int} by 0 or 1\. {right:int} is invalid",
)
def broadcast_operands(left, right, op_type="Add", node=None):
    dtype = "bool" if op_type in ("And", "Or", "Xor") else "int64" if op_type in ("Equal", "Mod") else "float"
    operands = [create_array([left], dtype), create_array([right], dtype)]
    if op_type == "Expand":
        operands[1] = np.array([right], "int64")
    run_node(op_type, node, *[create_array([1], "bool")] * (op_type == "Where"), *operands)


@rebuilds_error(r"Input shape: {shape:shape}, requested shape: {requested:shape}")
def reshape_tensor(shape, requested, node=None):
    run_node("Reshape", node, create_array(shape), np.array(requested, "int64"))


@rebuilds_error(r"idx={index:int} must be within the inclusive range \[-{bound:int},")
def gather_rows(index, bound, node=None):
    run_node("Gather", node, create_array((bound, 1)), np.array([index], "int64"))


def run_convolution(op_type, node, input_shape, weight_shape, **attributes):
    if op_type == "FusedConv":
        attributes["activation"] = "Relu"
    run_node(op_type, node, create_array(input_shape), create_array(weight_shape), **attributes)


@rebuilds_error(r"C: {channel_count:int} kernel channels: {kernel_channel_count:int} group: {group:int}")
def convolve_channels(channel_count, kernel_channel_count, group, op_type="Conv", node=None):
    run_convolution(op_type, node, (1, channel_count, 4, 4), (group, kernel_channel_count, 1, 1), group=group)


@rebuilds_error(r"X num_dims does not match W num_dims\. X: {shape:shape} W: {weight_shape:shape}")
def convolve_tensor(shape, weight_shape, op_type="Conv", node=None):
    run_convolution(op_type, node, shape, weight_shape)


@rebuilds_error(
    r"GEMM: Dimension mismatch, W: {weight_shape:shape} K: {inner_size:int} N: {column_count:int}"
)
def multiply_matrices(weight_shape, inner_size, column_count, node=None):
    is_transposed = weight_shape[0] == column_count
    operands = [create_array(shape) for shape in ((1, inner_size), weight_shape, [1])]
    run_node("Gemm", node, *operands, transB=int(is_transposed))


@rebuilds_error(r"Axis {axis:int} has mismatched dimensions of {size:int} and {first_size:int}")
def concatenate_tensors(axis, size, first_size, node=None):
    operands = [create_array([1] * axis + [extent, 1]) for extent in (first_size, size)]
    run_node("Concat", node, *operands, axis=axis + 1)


@rebuilds_error(r"k argument \[{k:int}\] should not be greater than specified axis dim value \[{size:int}\]")
def find_largest_values(k, size, node=None):
    run_node("TopK", node, create_array([size]), np.array([k], "int64"), output_count=2)


@rebuilds_error(
    r"Axis={axis:int} Input shape={shape:shape} NumOutputs={part_count:int}[^\n]{1,200}?selected axis\) was {total:int}"
)
def split_tensor(axis, shape, part_count, total, node=None):
    sizes = [total - part_count + 1] + [1] * (part_count - 1)
    run_node("Split", node, create_array(shape), output_count=part_count, axis=axis, split=sizes)


@rebuilds_error(r"Dimension of input {axis:int} must be 1 instead of \d+\. shape={shape:shape}")
def squeeze_tensor(axis, shape, node=None):
    run_node("Squeeze", node, create_array(shape), axes=[axis])


@rebuilds_error(
    r"perm: {permutation:shape} does not align with rank of input data: {rank:int}",
    r"perm size: {size:int} does not match input rank: {rank:int}",
)
def transpose_tensor(rank, permutation=(), size=0, node=None):
    run_node("Transpose", node, create_array([1] * rank), perm=list(permutation or reversed(range(size))))
