"""The errors that TensorFlow raises in Python, when a node is added to a graph or a graph is fed."""

import ast
import inspect
import re

import numpy as np
import tensorflow as tf

from crashlab_worker.frameworks.tensorflow.completion.error_cases.graphs import (
    create_array,
    find_op,
    get_graph_api,
)
from crashlab_worker.runtimes.python.completion.generated_cases.error_rules import rebuilds_error


def parse_sizes(text):
    return [None if size == "?" else int(size) for size in re.findall(r"-?\d+|\?", text)]


def parse_attributes(text):
    """Return the attributes of a printed node that are numbers, lists, strings or booleans."""
    pairs = re.findall(r'\b([a-z]\w*)=(\[[-\d, ]*\]|"\w*"|-?\d+\b|true|false)', text)
    return {name: ast.literal_eval(value.title() if value.isalpha() else value) for name, value in pairs}


def create_node_inputs(shapes, inputs, parameters):
    """Return a placeholder for each of the printed `shapes`, or a constant if its value is printed too."""
    shape_text, _, constant_text = shapes.partition(" and with ")
    constants = dict(re.findall(r"input\[(\d+)\] = [<\[]([^>\]]*)", constant_text))
    names = [name.strip().partition(":")[0] or None for name in inputs.split(",")]
    for index, text in enumerate(re.findall(r"\[[^\]]*\]|\?", shape_text)):
        shape, name = None if text == "?" else parse_sizes(text), dict(enumerate(names)).get(index)
        if str(index) in constants:
            values = [-1 if value is None else value for value in parse_sizes(constants[str(index)])]
            yield tf.constant(values, tf.int32, shape, name=name)
        else:
            is_integer = re.search(
                "shape|size|axis|indices|perm|begin|end|strides", "".join(parameters[index:][:1])
            )
            yield get_graph_api().placeholder(tf.int32 if is_integer else tf.float32, shape, name)


@rebuilds_error(
    r"(?:subtracting {window:int} from \d+ )?for '\W{0,2}node {node:name}\W{0,2} = {op_type:word}"
    r"\[(?P<attributes>[^\n]{0,600}?)\]\((?P<inputs>[^()\n]{0,600})\)' with input shapes: (?P<shapes>[^\n]{1,600})",
    r"(?:subtracting {window:int} from \d+ )?for '{node:name}' \(op: '{op_type:word}'\) "
    r"with input shapes: (?P<shapes>[^\n]{1,600})",
)
def add_node(op_type, node, shapes, attributes="", inputs="", window=1):
    function = find_op(op_type)
    parameters = list(inspect.signature(function).parameters)
    has_list = parameters[0] in ("values", "inputs")
    with tf.Graph().as_default():
        operands = list(create_node_inputs(shapes, inputs, [] if has_list else parameters))
        if has_list:
            operands = [operands[:-1], operands[-1]] if op_type == "ConcatV2" else [operands]
        # Old releases do not print the attributes.
        spatial_rank = 3 if "3D" in op_type else 2
        values = {
            "ksize": [1, *[window] * spatial_rank, 1],
            "strides": [1] * (spatial_rank + 2),
            "padding": "VALID",
        }
        values.update(parse_attributes(attributes), name=node)
        function(*operands, **{name: values[name] for name in parameters[len(operands) :] if name in values})


@rebuilds_error(
    r"Input '\w+' of '{op_type:word}' Op has type {right:word} that does not match type {left:word} of"
)
def add_node_with_dtypes(op_type, left, right):
    with tf.Graph().as_default():
        find_op(op_type)(*[get_graph_api().placeholder(dtype) for dtype in (left, right)])


@rebuilds_error(
    r"cannot compute {op_type:word} as input #1\S{0,12} was expected to be an?\s{left:word} tensor "
    r"but is an?\s{right:word} tensor"
)
def run_op_with_dtypes(op_type, left, right):
    operands = [tf.zeros((1, 1), dtype) for dtype in (left, right)]
    print(tf.concat(operands, 0) if op_type == "ConcatV2" else find_op(op_type)(*operands))


@rebuilds_error(
    r"Cannot feed value of shape {actual:shape} for Tensor u?'?{name:name}:0'?, which has shape '?{expected:shape}"
)
def feed_placeholder(actual, name, expected):
    with tf.Graph().as_default():
        placeholder = get_graph_api().placeholder(tf.float32, expected, name)
        get_graph_api().Session().run(placeholder + 1, {placeholder: create_array(actual)})


@rebuilds_error(
    r"feed a value for placeholder tensor '{name:name}' with dtype {dtype:word}(?: and shape {shape:shape})?"
)
def omit_placeholder(name, dtype, shape=None):
    with tf.Graph().as_default():
        get_graph_api().Session().run(tf.identity(get_graph_api().placeholder(dtype, shape, name)))


def create_interpreter(shape, dtype, name):
    function = tf.function(lambda inputs: inputs + inputs).get_concrete_function(
        tf.TensorSpec(shape, dtype, name)
    )
    model = tf.lite.TFLiteConverter.from_concrete_functions([function]).convert()
    interpreter = tf.lite.Interpreter(model_content=model)
    interpreter.allocate_tensors()
    return interpreter


@rebuilds_error(
    r"Cannot set tensor: Dimension mismatch\. Got {actual:int} but expected {expected:int} "
    r"for (?:dimension {axis:int} of )?input 0"
)
def set_lite_tensor_shape(actual, expected, axis=None):
    """Without `axis`, `actual` and `expected` are ranks."""
    actual_shape, shape = [[1] * size if axis is None else [1] * axis + [size] for size in (actual, expected)]
    create_interpreter(shape, "float32", "input").set_tensor(0, create_array(actual_shape))


@rebuilds_error(
    r"Cannot set tensor: Got \w+ of type {actual:word} but expected type {expected:word} for input 0, name: {name:word}"
)
def set_lite_tensor_dtype(actual, expected, name):
    create_interpreter([1], expected.lower(), name).set_tensor(0, np.zeros(1, actual.lower()))


@rebuilds_error(r"Tensor conversion requested dtype {expected:word} for Tensor with dtype {actual:word}")
def convert_tensor(expected, actual):
    tf.convert_to_tensor(tf.zeros((), actual), expected)


@rebuilds_error(r"NumPy array to a Tensor \(Unsupported object type (?P<type_name>float|int|list)\)")
def convert_object_array(type_name):
    array = np.empty(1, object)
    array[0] = {"float": 0.0, "int": 0, "list": [0]}[type_name]
    tf.convert_to_tensor(array)


@rebuilds_error(
    r"Value for attr 'T' of {dtype:word} is not in the list of allowed values:[^;]{1,400}; NodeDef: \W{0,2}node "
    r"{op_type:word}"
)
def run_op_with_dtype(dtype, op_type):
    function = find_op(op_type)
    parameters = inspect.signature(function).parameters.values()
    print(function(*[tf.zeros((1, 1), dtype) for entry in parameters if entry.default is entry.empty]))
