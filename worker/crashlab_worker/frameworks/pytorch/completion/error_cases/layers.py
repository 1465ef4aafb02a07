"""The errors of layers and losses that reject the shape of their input."""

import torch

from crashlab_worker.frameworks.pytorch.completion.error_cases.tensors import create_tensor, parse_sizes
from crashlab_worker.runtimes.python.completion.generated_cases.error_rules import rebuilds_error


def run_convolution(shape, weight, groups=1, prefix="conv"):
    convolve = getattr(torch, "%s%dd" % (prefix, len(weight) - 2))
    convolve(create_tensor(shape), create_tensor(weight), groups=groups)


@rebuilds_error(
    r"Given groups={groups:int}, weight(?: of size)? (?P<weight>\[?[\d, ]{5,60}\]?),"
    r" (?:so )?expected input{shape:shape}"
)
def convolve_channels(groups, weight, shape):
    run_convolution(shape, parse_sizes(weight), groups)


@rebuilds_error(
    r"Given transposed=1, weight of size (?P<weight>\[?[\d, ]{5,60}\]?), expected input{shape:shape}"
)
def convolve_transposed(weight, shape):
    run_convolution(shape, parse_sizes(weight), prefix="conv_transpose")


@rebuilds_error(
    r"-dimensional weight (?P<weight>\[?[\d, ]{5,60}\]?), but got \d-dimensional input of size {shape:shape}"
)
def convolve_with_weight(weight, shape):
    run_convolution(shape, parse_sizes(weight))


@rebuilds_error(r"\(batched\) input to conv{rank:int}d, but got input of size: {shape:shape}")
def convolve_rank(rank, shape):
    run_convolution(shape, [1] * (rank + 2))


@rebuilds_error(
    r"input size per channel: \((?P<size>[\dx ]{1,40})\)\. Kernel size: \((?P<kernel>[\dx ]{1,40})\)"
)
def convolve_small_input(size, kernel):
    run_convolution([1, 1, *parse_sizes(size)], [1, 1, *parse_sizes(kernel)])


@rebuilds_error(
    r"normalized_shape={expected:shape}, expected input with shape .{1,80}?"
    r" got input of size {shape:shape}"
)
def normalize_layer(expected, shape):
    torch.layer_norm(create_tensor(shape), expected)


@rebuilds_error(r"running_mean should contain {actual:int} elements not {expected:int}")
def normalize_channels(actual, expected):
    torch.nn.BatchNorm1d(expected)(create_tensor((2, actual)))


@rebuilds_error(
    r"more than 1 value per channel when training, got input size (?:torch\.Size\()?{shape:shape}"
)
def normalize_single_value(shape):
    layer_class = getattr(torch.nn, "BatchNorm%dd" % max(len(shape) - 2, 1))
    layer_class(shape[1])(create_tensor(shape))


@rebuilds_error(r"expected (?:2D or )?{expected:int}D input \(got {rank:int}D input\)")
def normalize_rank(expected, rank):
    getattr(torch.nn, "BatchNorm%dd" % (expected - 2))(2)(create_tensor([2] * rank))


@rebuilds_error(r"input\.size\(-1\) must be equal to input_size\. Expected {expected:int}, got {actual:int}")
def run_recurrent_input(expected, actual):
    torch.nn.LSTM(expected, 1)(create_tensor((1, 1, actual)))


@rebuilds_error(r"Expected hidden(?P<state_index>\[0\])? size {expected:shape}, got {actual:shape}")
def run_recurrent_state(expected, actual, state_index=None):
    layer_count, batch_size, hidden_size = expected
    layer = (torch.nn.LSTM if state_index else torch.nn.GRU)(1, hidden_size, layer_count)
    state = create_tensor(actual)
    layer(create_tensor((1, batch_size, 1)), (state, state) if state_index else state)


@rebuilds_error(r"was expecting embedding dimension of {expected:int}, but got {actual:int}")
def run_attention(expected, actual):
    query = create_tensor((1, 1, actual))
    torch.nn.MultiheadAttention(expected, 1)(query, query, query)


@rebuilds_error(r"Expected input batch_size \({inputs:int}\) to match target batch_size \({targets:int}\)")
def compare_batches(inputs, targets):
    torch.nn.CrossEntropyLoss()(create_tensor((inputs, 1)), create_tensor([targets], torch.int64))


@rebuilds_error(r"Expected target size {expected:shape}, got (?:torch\.Size\()?{actual:shape}")
def compare_class_maps(expected, actual):
    scores = create_tensor((expected[0], 1, *expected[1:]))
    torch.nn.CrossEntropyLoss()(scores, create_tensor(actual, torch.int64))


@rebuilds_error(
    r"Target size \(torch\.Size\({target:shape}\)\) must be the same as input size \(torch\.Size\({shape:shape}"
)
def compare_logits(target, shape):
    torch.nn.BCEWithLogitsLoss()(create_tensor(shape), create_tensor(target))


@rebuilds_error(
    r"ValueError: Using a target size \(torch\.Size\({target:shape}\)\) that is different to the input size"
    r" \(torch\.Size\({shape:shape}"
)
def compare_probabilities(target, shape):
    torch.nn.BCELoss()(create_tensor(shape), create_tensor(target))
