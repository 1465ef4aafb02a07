"""Infers the output shapes of Keras layers. They build their weights from their inputs, so configs need no update."""

import math
import re
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from crashlab_worker.reduction.reducible_case import FieldPath, ReducibleSize, find_sizes
from crashlab_worker.reduction.shapes import (
    Shape,
    SlidingWindow,
    TensorLayout,
    concatenate_shapes,
    expand_per_axis,
    require_equal_shapes,
    require_numbers,
    require_valid_shape,
)

LayerConfig = dict[str, Any]

_SIZE_KEYS = (
    *(
        "units",
        "filters",
        "kernel_size",
        "pool_size",
        "strides",
        "dilation_rate",
        "groups",
        "depth_multiplier",
    ),
    *("size", "input_dim", "output_dim", "num_heads", "key_dim", "value_dim"),
)
_WRAPPED_LAYER_KEYS = ("layer", "backward_layer")


def infer_output_shape(layer: LayerConfig, shapes: Sequence[Shape]) -> Shape | None:
    """Return the output shape of `layer`, or None if its class has no rule. Raises ShapeMismatchError."""
    class_name = layer["class_name"]
    rule = next((rule for pattern, rule in _RULES.items() if re.fullmatch(pattern, class_name)), None)
    return rule(class_name, layer["config"], shapes) if rule else None


def list_layer_sizes(layer: LayerConfig, path: FieldPath = ()) -> Iterator[tuple[FieldPath, ReducibleSize]]:
    config = layer["config"]
    for name in _SIZE_KEYS:
        yield from find_sizes(config.get(name), (*path, "config", name))
    if "Padding" in layer["class_name"] or "Cropping" in layer["class_name"]:
        for name in ("padding", "cropping"):
            yield from find_sizes(config.get(name), (*path, "config", name), minimum=0)
    for name in _WRAPPED_LAYER_KEYS:
        if config.get(name):
            yield from list_layer_sizes(config[name], (*path, "config", name))


def _get_layout(class_name: str, config: LayerConfig, shapes: Sequence[Shape]) -> TensorLayout:
    dimensions = int(re.findall(r"(\d)D", class_name)[0])
    return TensorLayout.from_shape(shapes[0], config.get("data_format") != "channels_first", dimensions)


def _infer_sliding_window_shape(
    class_name: str, config: LayerConfig, shapes: Sequence[Shape]
) -> Shape | None:
    input_layout, groups = _get_layout(class_name, config, shapes), config.get("groups", 1)
    kernel = config.get("kernel_size") or config["pool_size"]
    padding = 0 if config["padding"] == "valid" else None
    window = SlidingWindow(kernel, config["strides"] or kernel, config.get("dilation_rate", 1), padding)
    channels = (
        config.get("filters")
        or input_layout.channels * expand_per_axis(config.get("depth_multiplier", 1), 1)[0]
    )
    require_valid_shape(input_layout.channels % groups == channels % groups == 0)
    extents = window.compute_output_extents(input_layout.extents, is_transposed="Transpose" in class_name)
    return None if config.get("output_padding") else input_layout.to_shape(channels, extents)


def _infer_global_pooling_shape(class_name: str, config: LayerConfig, shapes: Sequence[Shape]) -> Shape:
    input_layout = _get_layout(class_name, config, shapes)
    return input_layout.to_shape(extents=[1] * len(input_layout.extents) if config.get("keepdims") else ())


def _infer_padded_shape(class_name: str, config: LayerConfig, shapes: Sequence[Shape]) -> Shape:
    input_layout, borders = (
        _get_layout(class_name, config, shapes),
        config.get("cropping") or config["padding"],
    )
    return input_layout.pad_or_crop(
        [borders] if len(input_layout.extents) == 1 else borders, is_cropping="Cropping" in class_name
    )


def _infer_recurrent_shape(class_name: str, config: LayerConfig, shapes: Sequence[Shape]) -> Shape:
    batch, length, _ = shapes[0]
    return (batch, length, config["units"]) if config.get("return_sequences") else (batch, config["units"])


def _infer_bidirectional_shape(class_name: str, config: LayerConfig, shapes: Sequence[Shape]) -> Shape | None:
    direction_shapes = [
        infer_output_shape(config.get(name) or config["layer"], shapes) for name in _WRAPPED_LAYER_KEYS
    ]
    if not (direction_shapes[0] and direction_shapes[1] and config.get("merge_mode")):
        return None
    known_shapes = [direction_shapes[0], direction_shapes[1]]
    return (
        concatenate_shapes(known_shapes, -1)
        if config["merge_mode"] == "concat"
        else require_equal_shapes(known_shapes)
    )


def _infer_reshape_shape(class_name: str, config: LayerConfig, shapes: Sequence[Shape]) -> Shape:
    batch, *sizes = shapes[0]
    inferred_size = math.prod(sizes) // abs(math.prod(require_numbers(config["target_shape"])))
    target = [inferred_size if size == -1 else size for size in config["target_shape"]]
    require_valid_shape(math.prod(target) == math.prod(sizes))
    return (batch, *target)


def _infer_normalization_shape(class_name: str, config: LayerConfig, shapes: Sequence[Shape]) -> Shape:
    axis = config.get("axis", -1)
    require_valid_shape(max(axis if isinstance(axis, list) else [axis]) < len(shapes[0]))
    return shapes[0]


_RULES: dict[str, Callable[[str, LayerConfig, Sequence[Shape]], Shape | None]] = {
    r"(?:Separable|Depthwise)?Conv\dD(?:Transpose)?|(?:Max|Average)Pooling\dD": _infer_sliding_window_shape,
    r"Global\w+Pooling\dD": _infer_global_pooling_shape,
    r"UpSampling\dD": lambda class_name, config, shapes: _get_layout(
        class_name, config, shapes
    ).scale_extents(config["size"]),
    r"(?:ZeroPadding|Cropping)\dD": _infer_padded_shape,
    r"LSTM|GRU|SimpleRNN": _infer_recurrent_shape,
    r"Bidirectional": _infer_bidirectional_shape,
    r"Reshape": _infer_reshape_shape,
    r"\w*Normalization": _infer_normalization_shape,
    r"Dense": lambda _, config, shapes: (*shapes[0][:-1], config["units"]),
    r"Embedding": lambda _, config, shapes: (*shapes[0], config["output_dim"]),
    r"Flatten": lambda _, config, shapes: (shapes[0][0], math.prod(shapes[0][1:])),
    r"Concatenate": lambda _, config, shapes: concatenate_shapes(shapes, config.get("axis", -1)),
    r"Add|Subtract|Multiply|Average|Maximum|Minimum": lambda _, config, shapes: require_equal_shapes(shapes),
    r"Activation|\w*ReLU|ELU|Softmax|\w*Dropout\w*|GaussianNoise|Masking|Rescaling|Identity|MultiHeadAttention": (
        lambda _, config, shapes: shapes[0]
    ),
}
