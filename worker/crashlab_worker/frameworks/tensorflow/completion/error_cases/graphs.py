"""Builds and runs a graph of one op, on any release from 0.12 on."""

import sys

import numpy as np
import tensorflow as tf


def get_graph_api():
    return tf if hasattr(tf, "Session") else tf.compat.v1


def create_array(shape, dtype="float32"):
    """Return zeros. A dimension of `shape` that is None has the size 1."""
    return np.zeros([1 if size is None else size for size in shape], dtype)


def find_op(op_type):
    """Return the generated function that adds a node of `op_type`, or None. Old releases have no `tf.raw_ops`."""
    for module_name, module in list(sys.modules.items()):
        if ".python.ops.gen_" in module_name:
            for name, function in vars(module).items():
                if name.replace("_", "") == op_type.lower() and callable(function):
                    return function
    return None


def run_op(op_type, node, *operands, **attributes):
    """Run one node. Its arrays are fed without static shapes, so the kernel is the first to check them."""
    feed = {}

    def create_input(operand):
        if isinstance(operand, list):
            return [create_input(element) for element in operand]
        if not isinstance(operand, np.ndarray):
            return operand
        placeholder = get_graph_api().placeholder(tf.as_dtype(operand.dtype))
        feed[placeholder] = operand
        return placeholder

    with tf.Graph().as_default():
        output = find_op(op_type)(*map(create_input, operands), name=node, **attributes)
        print(get_graph_api().Session().run(output, feed))
