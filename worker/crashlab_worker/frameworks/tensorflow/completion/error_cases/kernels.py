"""The errors that TensorFlow's kernels raise. `node` is the name of the reported node."""

import re

import numpy as np
import tensorflow as tf

from crashlab_worker.frameworks.tensorflow.completion.error_cases.graphs import (
    create_array,
    get_graph_api,
    run_op,
)
from crashlab_worker.runtimes.python.completion.generated_cases.error_rules import rebuilds_error


def create_indices(position, value):
    """Return indices that are 0, except for `value` at `position`."""
    indices = create_array([index + 1 for index in position] + list(np.shape(value)), "int64")
    indices[position] = value
    return indices


@rebuilds_error(r"indices(?:{position:shape})? = {value:int} is not in \[0, {bound:int}\)")
def gather_rows(value, bound, position=(), node=None):
    run_op("Gather", node, create_array((bound, 1)), create_indices(position, value))


@rebuilds_error(r"indices(?:{position:shape})? = {value:shape} does not index into param shape {shape:shape}")
def gather_slices(value, shape, position=(), node=None):
    run_op("GatherNd", node, create_array(shape), create_indices(position, value))


@rebuilds_error(r"indices{position:shape} = {value:shape} does not index into shape {shape:shape}")
def scatter_slices(position, value, shape, node=None):
    indices = create_indices(position, value)
    updates = create_array(indices.shape[:-1] + shape[len(value) :])
    run_op("ScatterNd", node, indices, updates, np.array(shape, "int64"))


@rebuilds_error(r"segment_ids{position:shape} = {value:int} is out of range \[0, {bound:int}\)")
def sum_segments(position, value, bound, node=None):
    indices = create_indices(position, value)
    run_op("UnsortedSegmentSum", node, create_array(indices.shape), indices, bound)


@rebuilds_error(r"Incompatible shapes: {left:shape} vs\. {right:shape}")
def broadcast_operands(left, right, op_type="Mul", node=None):
    is_binary = re.fullmatch(
        r"Add(V2)?|Sub|(Real|Floor)?Div|Pow|SquaredDifference|M..imum|(Not)?Equal|(Less|Greater)(Equal)?",
        op_type,
    )
    run_op(op_type if is_binary else "Mul", node, create_array(left), create_array(right))


@rebuilds_error(
    r"logits and labels must be [\w\s]{1,20}: logits_size={logits:shape} labels_size={labels:shape}"
)
def compute_cross_entropy(logits, labels, node=None):
    run_op("SoftmaxCrossEntropyWithLogits", node, create_array(logits), create_array(labels))


@rebuilds_error(r"same first dimension, got logits shape {logits:shape} and labels shape {labels:shape}")
def compute_sparse_cross_entropy(logits, labels, node=None):
    run_op("SparseSoftmaxCrossEntropyWithLogits", node, create_array(logits), create_array(labels, "int64"))


@rebuilds_error(
    r"label value of {label:int} which is outside the valid range of \[0, {class_count:int}\)"
    r"(?:\. Label values:(?P<labels>(?:[^\S\n]-?\d{1,18}){1,2000}))?"
)
def compute_label_loss(label, class_count, labels="", node=None):
    values = [int(value) for value in labels.split()]
    values = np.array(values if label in values else [*values, label], "int64")
    run_op("SparseSoftmaxCrossEntropyWithLogits", node, create_array((len(values), class_count)), values)


@rebuilds_error(
    r"Input to reshape is a tensor with {element_count:int} values, but the requested shape "
    r"(?:has|(?P<relation>requires) a multiple of) {size:int}"
)
def reshape_tensor(element_count, size, relation=None, node=None):
    run_op(
        "Reshape", node, create_array([element_count]), np.array([-1, size] if relation else [size], "int64")
    )


@rebuilds_error(r"Matrix size-incompatible: In\[0\]: {left:shape}, In\[1\]: {right:shape}")
def multiply_matrices(left, right, node=None):
    # A gradient multiplies by a transposed operand.
    run_op("MatMul", node, create_array(left), create_array(right), transpose_a=left[1] == right[0])


@rebuilds_error(
    r"In\[0\] mismatch In\[1\] shape: \d+ vs\. \d+: {left:shape} {right:shape} {adj_x:int}\s{adj_y:int}"
)
def multiply_matrix_batches(left, right, adj_x, adj_y, node=None):
    run_op("BatchMatMul", node, create_array(left), create_array(right), adj_x=bool(adj_x), adj_y=bool(adj_y))


@rebuilds_error(
    r"ConcatOp : (?:Dimension {dimension:int})?[\w\s]{1,60}: shape\[0\] = {first:shape} vs\. "
    r"shape\[{index:int}\] = {other:shape}"
)
def concatenate_tensors(first, index, other, dimension=None, node=None):
    # The axis is not printed. Sizes may differ along it, so it is one that leaves the reported difference.
    differences = [axis for axis, sizes in enumerate(zip(first, other)) if sizes[0] != sizes[1]]
    reported_axes = differences[:1] if dimension is None else [dimension]
    axis = next(axis for axis in [*differences, *range(len(first)), -1] if axis not in reported_axes)
    run_op("ConcatV2", node, [create_array(first)] * index + [create_array(other)], axis)


@rebuilds_error(
    r"All dimensions except {axis:int} must match\. Input {index:int} has shape {other:shape} "
    r"and doesn't match input 0 with shape {first:shape}"
)
def compute_concatenation_offsets(axis, index, other, first, node=None):
    run_op("ConcatOffset", node, axis, [np.array(first, "int32")] * index + [np.array(other, "int32")])


@rebuilds_error(r"values\[0\]\.shape = {first:shape} != values\[{index:int}\]\.shape = {other:shape}")
def stack_tensors(first, index, other, node=None):
    run_op("Pack", node, [create_array(first)] * index + [create_array(other)])


@rebuilds_error(
    r"Assign requires shapes of both tensors to match\. lhs shape= {left:shape} rhs shape= {right:shape}"
)
def assign_variable(left, right, node=None):
    api = get_graph_api()
    with tf.Graph().as_default():
        variable = api.get_variable("variable", left, use_resource=False)
        value = api.placeholder(tf.float32)
        api.Session().run(api.assign(variable, value, name=node), {value: create_array(right)})


@rebuilds_error(r"Expected size\[{axis:int}\] in \[0, {bound:int}\], but got {size:int}")
def slice_tensor(axis, bound, size, node=None):
    sizes = np.array([1] * axis + [size], "int32")
    run_op("Slice", node, create_array([1] * axis + [bound]), np.zeros_like(sizes), sizes)


@rebuilds_error(r"Can not squeeze dim\[{axis:int}\], expected a dimension of 1, got {size:int}")
def squeeze_tensor(axis, size, node=None):
    run_op("Squeeze", node, create_array([1] * axis + [size]), (axis,))


@rebuilds_error(r"but got split_dim {axis:int} \(size = {size:int}\) and num_split {part_count:int}")
def split_tensor(axis, size, part_count, node=None):
    run_op("Split", node, axis, create_array([1] * axis + [size]), part_count)


@rebuilds_error(
    r"transpose expects a vector of size {rank:int}\. But input\(1\) is a vector of size {size:int}"
)
def transpose_tensor(rank, size, node=None):
    run_op("Transpose", node, create_array([1] * rank), np.arange(size, dtype="int32"))


@rebuilds_error(r"Invalid reduction dimension \({axis:int} for input with {rank:int} dimension")
def reduce_tensor(axis, rank, node=None):
    run_op("Sum", node, create_array([1] * rank), axis)


@rebuilds_error(r"Reduction axis {axis:int} is empty in shape {shape:shape}")
def find_maximum_index(axis, shape, node=None):
    run_op("ArgMax", node, create_array(shape), axis)


@rebuilds_error(r"input must have at least k columns\. Had {column_count:int}, needed {k:int}")
def find_largest_values(column_count, k, node=None):
    run_op("TopKV2", node, create_array([column_count]), k)


@rebuilds_error(
    r"(?:divisible by filter depth|must have the same depth): {depth:int} vs {filter_depth:int}",
    r"Depth of input \({depth:int}\) is not a multiple of input depth of filter \({filter_depth:int}\)",
)
def convolve_channels(depth, filter_depth, node=None):
    images, filters = create_array((1, 4, 4, depth)), create_array((1, 1, filter_depth, 1))
    run_op("Conv2D", node, images, filters, strides=[1, 1, 1, 1], padding="SAME")


@rebuilds_error(r"input must be 4-dimensional\W{0,2}?{shape:shape}")
def convolve_tensor(shape, node=None):
    run_op(
        "Conv2D", node, create_array(shape), create_array((1, 1, 1, 1)), strides=[1, 1, 1, 1], padding="SAME"
    )


@rebuilds_error(r"(?P<kernel>[Cc]onv|MaxPool|AvgPool|Bias)[\w\s]{0,40}only supports? (?:the )?NHWC")
def run_channels_first(kernel, op_type="", node=None):
    images = create_array((1, 2, 4, 4))
    attributes = {"strides": [1, 1, 1, 1], "padding": "SAME", "data_format": "NCHW"}
    if kernel == "Bias":
        run_op("BiasAdd", node, images, create_array([2]), data_format="NCHW")
    elif kernel.endswith("Pool"):
        run_op(kernel, node, images, ksize=[1, 1, 2, 2], **attributes)
    else:
        shape, filters = np.array(images.shape, "int32"), create_array((2, 2, 2, 2))
        operands = {
            "Conv2DBackpropInput": (shape, filters, images),
            "Conv2DBackpropFilter": (images, np.array(filters.shape, "int32"), images),
        }
        op_type = op_type if op_type in operands else "Conv2D"
        run_op(op_type, node, *operands.get(op_type, (images, filters)), **attributes)


@rebuilds_error(r"Cast {source:word} to {target:word} is not supported")
def cast_tensor(source, target, node=None):
    api = get_graph_api()
    with tf.Graph().as_default():
        tensor = api.placeholder_with_default(tf.zeros([1], source), None)
        api.Session().run(tf.cast(tensor, target, name=node))


@rebuilds_error(
    r"different shapes in component {component:int}\. First element had shape {first:shape} "
    r"and element {index:int} had shape {other:shape}"
)
def batch_elements(component, first, index, other, node=None):
    def generate_elements():
        for shape in [first] * index + [other]:
            yield (0.0,) * component + (create_array(shape),)

    api = get_graph_api()
    with tf.Graph().as_default():
        dataset = api.data.Dataset.from_generator(generate_elements, (tf.float32,) * (component + 1))
        api.Session().run(dataset.batch(index + 1).make_one_shot_iterator().get_next(name=node))
