"""The errors of operations that reject the data type of an operand."""

import re

import torch

from crashlab_worker.runtimes.python.completion.generated_cases.error_rules import rebuilds_error


def parse_dtype(name):
    """Return the dtype that a message calls `name`, such as `Half`, `torch.DoubleTensor` or `c10::BFloat16`."""
    name = re.sub(r".*[.:]|Tensor$|Type$", "", name).replace("CPU", "").lower()
    aliases = {"byte": "uint8", "char": "int8", "complexfloat": "complex64", "complexdouble": "complex128"}
    return getattr(torch, aliases.get(name, name))


def run_typed_operation(operation, first_dtype, second_dtype):
    """Run `operation` on an input of `first_dtype` and a weight or a target of `second_dtype`."""

    def create_operand(dtype, *shape):
        return torch.ones(shape).to(dtype)

    inputs, other = create_operand(first_dtype, 2, 2), create_operand(second_dtype, 2, 2)
    if re.search("conv", operation):
        inputs = create_operand(first_dtype, 1, 1, 2, 2)
        torch.conv2d(inputs, create_operand(second_dtype, 1, 1, 1, 1), create_operand(second_dtype, 1))
    elif re.search("(?i)layer_?norm", operation):
        torch.layer_norm(inputs, [2], other[0], other[0])
    elif re.search("batch_norm", operation):
        torch.batch_norm(inputs, other[0], other[0], other[0], other[0], False, 0.1, 1e-5, False)
    elif re.search("binary_cross_entropy", operation):
        torch.nn.functional.binary_cross_entropy(inputs, other)
    elif re.search("nll_loss|cross_entropy", operation):
        torch.nn.functional.nll_loss(inputs, other[0])
    elif re.search("mse", operation):
        torch.nn.functional.mse_loss(inputs.requires_grad_(), other).backward()
    elif re.search("bmm", operation):
        torch.bmm(inputs[None], other[None])
    elif re.search("linear|mm|matmul", operation):
        torch.mm(inputs, other)
    elif re.search("softmax", operation):
        (torch.log_softmax if "log" in operation else torch.softmax)(inputs, 1)
    elif re.search("pool|upsample", operation):
        function = getattr(torch.nn.functional, re.match(r"\w+?2d|upsample", operation).group())
        function(inputs[None, None], 2)
    else:
        getattr(torch, re.sub(r"_(vml_cpu|cpu|kernel|impl|out).*", "", operation))(inputs)


@rebuilds_error(r"\"{kernel:word}\" not implemented for '{dtype:word}'")
def run_unsupported_dtype(kernel, dtype):
    run_typed_operation(kernel, parse_dtype(dtype), parse_dtype(dtype))


@rebuilds_error(
    r"mat1 and mat2 must have the same dtype, but got {left:word} and {right:word}",
    r"expected m1 and m2 to have the same dtype, but got: {left:name} != {right:name}",
)
def multiply_dtypes(left, right):
    inputs, weight = torch.ones(2, 2).to(parse_dtype(left)), torch.ones(2, 2).to(parse_dtype(right))
    torch.nn.functional.linear(inputs, weight, weight[0])


@rebuilds_error(
    r"Input type \((?!\S*cuda){inputs:name}\) and (?:weight|bias) type \((?!\S*cuda){weight:name}\)"
)
def convolve_dtypes(inputs, weight):
    run_typed_operation("conv2d", parse_dtype(inputs), parse_dtype(weight))


@rebuilds_error(r"result type {result:word} can't be cast to the desired output type {output:word}")
def update_with_wider_dtype(result, output):
    torch.ones(1, dtype=parse_dtype(output)).mul_(torch.ones(1, dtype=parse_dtype(result)))


@rebuilds_error(r"argument #1 'indices' to have .{1,60}? but got (?!\S*cuda){dtype:name} instead")
def look_up_embedding(dtype):
    torch.embedding(torch.ones(1, 1), torch.zeros(1, dtype=parse_dtype(dtype)))


@rebuilds_error(r"Got unsupported ScalarType {dtype:word}")
def convert_to_array(dtype):
    torch.zeros(1, dtype=parse_dtype(dtype)).numpy()
