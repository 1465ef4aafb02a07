"""Reads the shapes of the data that a script's network accepts from its configuration."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass

from tree_sitter import Node

from crashlab.languages.syntax_trees import get_declared_name, get_node_text
from crashlab_worker.runtimes.jvm.completion.syntax import (
    find_nodes,
    get_field_text,
    list_arguments,
    list_children,
)
from crashlab_worker.runtimes.jvm.completion.usage import format_callee

type Shape = tuple[int, ...]
# Returns the value of a constant expression, or None.
type Evaluator = Callable[[Node], int | None]

_LAYER_BUILDER = re.compile(
    r"(\w*(?:Layer|LSTM|Rnn|Convolution\w*|convolution\w*|BatchNormalization|AutoEncoder|Autoencoder|RBM))\.Builder"
)
_ARRAY_FACTORY = re.compile(r"Nd4j\.(?:create|createUninitialized|zeros|ones|randn?)")
_SEQUENCE_LAYER = re.compile(r"LSTM|Rnn|1D|Attention")
# Matches the layers without an input size. A later layer then determines the channel count.
_SIZELESS_LAYER = re.compile(r"Activation|Dropout|Padding|Subsampling|Pooling|Loss")


@dataclass(frozen=True)
class DataLayout:
    """The input and label shapes of a network, without the batch dimension."""

    # One shape for each input of the network.
    inputs: tuple[Shape, ...]
    labels: Shape
    # The exclusive bound of the features, if they are the indices of an embedding.
    index_bound: int | None = None
    # The shapes of the labels for a graph's outputs after the first.
    other_labels: tuple[Shape, ...] = ()
    # Whether the code states the size of the network's input.
    has_input_size: bool = True
    # The output sizes of the layers before the last, except the size of the network's input.
    hidden_sizes: frozenset[int] = frozenset()


@dataclass(frozen=True)
class _Layer:
    name: str
    input_size: int | None
    output_size: int | None
    # In a graph, the layer's own name and the names of its inputs.
    vertex_names: tuple[str, ...]


def read_layout(root: Node, evaluate: Evaluator, size: int, extent: int) -> DataLayout | None:
    """Return the layout for the layers in `root`, or None if it has none.

    `size` replaces an unknown number of features or classes, and `extent` an unknown length, height or width.
    """
    layers = [
        _read_layer(node, match[1], evaluate)
        for node in find_nodes(root, "object_creation_expression")
        if (match := _LAYER_BUILDER.fullmatch(format_callee(node)))
    ]
    if not layers:
        return None
    first_layer = next((layer for layer in layers if not _SIZELESS_LAYER.search(layer.name)), layers[0])
    channel_count = first_layer.input_size or size
    input_layers = [
        next((layer for layer in layers if name in layer.vertex_names[1:]), first_layer)
        for name in _list_graph_names(root, "addInputs")
    ]
    stated_inputs = _read_input_types(root, evaluate, size, extent)
    inputs = stated_inputs or tuple(
        _infer_input(layer, layer.input_size or size, extent)
        for layer in (input_layers if len(input_layers) > 1 else [first_layer])
    )
    index_bound = channel_count if first_layer.name.startswith("Embedding") else None
    if index_bound:
        inputs = ((extent,) if "Sequence" in first_layer.name else (1,), *inputs[1:])
    last_layer = next(
        (layer for layer in reversed(layers) if re.search("Output|Loss", layer.name)), layers[-1]
    )
    output_layers = [
        next((layer for layer in layers if name in layer.vertex_names[:1]), last_layer)
        for name in _list_graph_names(root, "setOutputs")
    ]
    class_count = next((layer.output_size for layer in layers[::-1] if layer.output_size), size)
    positions = inputs[0][1:] or ((extent,) if index_bound else (1,))
    labels, *other_labels = (
        (layer.output_size or class_count, *(positions if layer.name.startswith(("Rnn", "Cnn")) else ()))
        for layer in output_layers or [last_layer]
    )
    has_input_size = bool(stated_inputs or first_layer.input_size)
    hidden_sizes = frozenset(layer.output_size for layer in layers[:-1] if layer.output_size) - {inputs[0][0]}
    return DataLayout(inputs, labels, index_bound, tuple(other_labels), has_input_size, hidden_sizes)


def is_layer_expression(node: Node) -> bool:
    """Return whether `node` is a chain of calls that builds one layer."""
    match = re.fullmatch(r"new([\w.]+)\(.*\.build\(\)", "".join(get_node_text(node).split()))
    return bool(match and _LAYER_BUILDER.fullmatch(match[1]))


def read_array_shape(node: Node, variables: Mapping[str, Node], evaluate: Evaluator) -> Shape | None:
    """Return the shape of the array that the expression `node` creates or names, if its sizes are constants."""
    variable = variables.get(get_node_text(node))
    call = (variable.child_by_field_name("value") if variable else node) or node
    if call.type != "method_invocation" or not _ARRAY_FACTORY.fullmatch(format_callee(call)):
        return None
    arguments = [node for node in list_arguments(call) if not re.match(r"DataType\.|'", get_node_text(node))]
    if len(arguments) == 1 and arguments[0].type == "array_creation_expression":
        is_shape = get_field_text(arguments[0], "type") in ("int", "long")
        arguments = list_children(arguments[0].child_by_field_name("value")) if is_shape else []
    sizes = [size for size in map(evaluate, arguments) if size is not None]
    return tuple(sizes) if sizes and len(sizes) == len(arguments) else None


def _read_layer(builder: Node, name: str, evaluate: Evaluator) -> _Layer:
    sizes: dict[str, int | None] = {}
    node = builder
    while (call := node.parent) and call.child_by_field_name("object") == node:
        if arguments := list_arguments(call):
            sizes[get_declared_name(call)] = evaluate(arguments[0])
        node = call
    vertex_names = _list_strings(node.parent) if node.parent and node.parent.type == "argument_list" else []
    return _Layer(name, sizes.get("nIn"), sizes.get("nOut"), tuple(vertex_names))


def _list_graph_names(root: Node, method: str) -> list[str]:
    """Return the names in the first call of the graph builder's `method`."""
    calls = (call for call in find_nodes(root, "method_invocation") if get_declared_name(call) == method)
    return next((_list_strings(call.child_by_field_name("arguments")) for call in calls), [])


def _list_strings(arguments: Node | None) -> list[str]:
    return [get_node_text(node) for node in list_children(arguments) if node.type == "string_literal"]


def _infer_input(layer: _Layer, channel_count: int, extent: int) -> Shape:
    if _SEQUENCE_LAYER.search(layer.name):
        return channel_count, extent
    axis_count = 3 if "3D" in layer.name else 2 if re.search("onvolution|Subsampling", layer.name) else 0
    return channel_count, *(extent,) * axis_count


def _read_input_types(root: Node, evaluate: Evaluator, size: int, extent: int) -> tuple[Shape, ...]:
    shapes: list[Shape] = []
    for call in find_nodes(root, "method_invocation"):
        if get_field_text(call, "object") != "InputType":
            continue
        arguments = list_arguments(call)
        texts = list(map(get_node_text, arguments))
        is_channels_last = any(re.search(r"N(?:D?H)?WC", text) for text in texts)
        sizes = [evaluate(node) for node, text in zip(arguments, texts, strict=True) if "Format" not in text]
        if not sizes:
            continue
        kind = get_declared_name(call)
        if kind == "feedForward":
            shapes.append((sizes[0] or size,))
            continue
        if kind == "recurrent":
            channel_count, positions = sizes[0] or size, [*sizes[1:], None][:1]
        else:
            channel_count, positions = sizes[-1] or size, sizes[:-1]
        lengths = tuple(length if length and length > 0 else extent for length in positions)
        if kind == "convolutionalFlat" and len(lengths) == 2:
            shapes.append((channel_count * lengths[0] * lengths[1],))
        else:
            # Without a format, InputType.convolutional3D means NDHWC.
            is_channels_last |= kind == "convolutional3D" and len(sizes) == len(arguments)
            shapes.append((*lengths, channel_count) if is_channels_last else (channel_count, *lengths))
    return tuple(shapes)
