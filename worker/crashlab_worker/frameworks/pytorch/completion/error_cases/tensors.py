"""The errors of operations on tensors.

The rules call native functions, whose errors have no Python frame that could contradict the reported stack.
"""

import re

import numpy as np
import torch

from crashlab_worker.runtimes.python.completion.generated_cases.error_rules import rebuilds_error


def create_tensor(shape, dtype=torch.float32):
    """Return zeros of `shape` that share one element, so that a large shape needs no memory."""
    return torch.zeros((), dtype=dtype).expand(tuple(shape))


def parse_sizes(text):
    return [int(size) for size in re.findall(r"\d+", text)]


def create_axis(size, axis, rank=0):
    """Return a tensor of at least `rank` dimensions that has `size` at `axis`, and 1 elsewhere."""
    return create_tensor([size if index == axis else 1 for index in range(max(rank, axis + 1))])


@rebuilds_error(
    r"size of tensor a \({left:int}\) must match the size of tensor b \({right:int}\) at non-singleton dimension"
    r" {axis:int}"
)
def broadcast_operands(left, right, axis):
    torch.mul(create_axis(left, axis), create_axis(right, axis))


@rebuilds_error(
    r"at non-singleton dimension \d+\. Target sizes: {target:shape}\. Tensor sizes: {shape:shape}"
)
def expand_tensor(target, shape):
    create_tensor(shape).expand(target)


@rebuilds_error(r"output with shape {output:shape} doesn't match the broadcast shape {shape:shape}")
def update_in_place(output, shape):
    torch.zeros(output).add_(create_tensor(shape))


@rebuilds_error(
    r"shapes cannot be multiplied \({rows:int}x{left:int} and {right:int}x{columns:int}\)",
    r"size mismatch, m1: \[{rows:int} x {left:int}\], m2: \[{right:int} x {columns:int}\]",
)
def multiply_matrices(rows, left, right, columns):
    torch.mm(create_tensor((rows, left)), create_tensor((right, columns)))


@rebuilds_error(r"first two dimensions of batch2 tensor to be: {expected:shape} but got: {actual:shape}")
def multiply_batches(expected, actual):
    torch.bmm(create_tensor((expected[0], 1, expected[1])), create_tensor((*actual, 1)))


@rebuilds_error(
    r"must match except in dimension {axis:int}\. Expected size {first:int} but got size {other:int}"
    r" for tensor number {index:int}",
    r"must match except in dimension {axis:int}\. Got {first:int} and {other:int} in dimension {other_axis:int}"
    r"(?: \(The offending index is {index:int})?",
)
def concatenate_tensors(axis, first, other, index=1, other_axis=None):
    other_axis = int(axis == 0) if other_axis is None else other_axis
    tensors = [create_axis(size, other_axis, axis + 1) for size in [first] * index + [other]]
    torch.cat(tensors, axis)


@rebuilds_error(r"Tensors must have same number of dimensions: got {first:int} and {other:int}")
def concatenate_ranks(first, other):
    torch.cat([create_tensor([1] * first), create_tensor([1] * other)])


@rebuilds_error(r"to be equal size, but got {first:shape} at entry 0 and {other:shape} at entry {index:int}")
def stack_tensors(first, other, index):
    torch.stack([create_tensor(first)] * index + [create_tensor(other)])


@rebuilds_error(r"shape '{shape:shape}' is invalid for input of size {count:int}")
def reshape_tensor(shape, count):
    create_tensor([count]).reshape(shape)


@rebuilds_error(r"cannot reshape tensor of 0 elements into shape {shape:shape}")
def reshape_empty_tensor(shape):
    torch.zeros(0).reshape(shape)


@rebuilds_error(r"input\.dim\(\) = {rank:int} is not equal to len\(dims\) = {axis_count:int}")
def permute_axes(rank, axis_count):
    create_tensor([1] * rank).permute(*range(axis_count))


@rebuilds_error(
    r"Dimension out of range \(expected to be in range of \[-{rank:int}, \d+\], but got {axis:int}\)"
)
def reduce_axis(rank, axis):
    torch.sum(create_tensor([1] * rank), axis)


@rebuilds_error(
    r"IndexError: index {index:int} is out of bounds for dimension {axis:int} with size {size:int}"
)
def select_index(index, axis, size):
    torch.Tensor.__getitem__(create_axis(size, axis), (slice(None),) * axis + (index,))


@rebuilds_error(
    r"RuntimeError: index {index:int} is out of bounds for dimension {axis:int} with size {size:int}"
)
def gather_index(index, axis, size):
    torch.gather(create_axis(size, axis), axis, torch.full([1] * (axis + 1), index, dtype=torch.int64))


@rebuilds_error(
    r"shape of the mask {mask:shape} at index {mask_axis:int} does not match the shape of the indexed tensor"
    r" {shape:shape} at index {axis:int}"
)
def select_by_mask(mask, mask_axis, shape, axis):
    index = (slice(None),) * (axis - mask_axis) + (create_tensor(mask) > 0,)
    torch.Tensor.__getitem__(create_tensor(shape), index)


@rebuilds_error(
    r"value tensor of shape {value:shape} cannot be broadcast to indexing result of shape {target:shape}"
)
def assign_rows(value, target):
    torch.zeros(target).index_put_((torch.arange(target[0]),), create_tensor(value))


@rebuilds_error(r"a Tensor with {count:int} elements cannot be converted to Scalar")
def convert_to_scalar(count):
    create_tensor([count]).item()


@rebuilds_error(r"len\(\) of a 0-d tensor")
def get_scalar_length():
    len(torch.zeros(()))


@rebuilds_error(r"iteration over a 0-d tensor")
def iterate_scalar():
    iter(torch.zeros(()))


@rebuilds_error(r"stride in the given numpy array is negative|strides of a given numpy array are negative")
def convert_reversed_array():
    torch.from_numpy(np.zeros(2)[::-1])


@rebuilds_error(r"can't convert np\.ndarray of type numpy\.{dtype:word}")
def convert_array(dtype):
    torch.from_numpy(np.zeros(1, getattr(np, dtype)))


@rebuilds_error(r"both buffer length \(0\) and count \({count:int}\) must not be 0")
def read_empty_buffer(count):
    torch.frombuffer(bytearray(), dtype=torch.float32, count=count)
