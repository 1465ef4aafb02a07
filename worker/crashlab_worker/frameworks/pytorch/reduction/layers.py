"""Reduces a list of `torch.nn` layers, with shape rules that keep adjacent layers compatible."""

import math
import re
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from crashlab.domain.case import Tensor
from crashlab.domain.submission import Submission
from crashlab_worker.reduction.network import (
    Layer,
    ReducibleNetwork,
    Shapes,
    chain_layers,
    map_inputs_by_name,
)
from crashlab_worker.reduction.reducible_case import FieldPath, ReducibleSize, find_sizes
from crashlab_worker.reduction.shapes import (
    Shape,
    SlidingWindow,
    TensorLayout,
    expand_per_axis,
    require_valid_shape,
)

_SHAPE_PRESERVING_LAYERS = (
    r"\w*(?:ReLU6?|[CGS]?ELU|SiLU|Mish|Tanh|[sS]igmoid|Softmax|Softplus|Softsign|shrink|Dropout(?:\dd)?)"
    r"|Hardswish|Hardtanh|Identity|LocalResponseNorm|Threshold"
)
_MIN_SIZES = {
    **dict.fromkeys(("out_channels", "out_features", "kernel_size", "stride", "dilation", "groups"), 1),
    **dict.fromkeys(("num_embeddings", "embedding_dim", "hidden_size", "num_layers", "output_size"), 1),
    **dict.fromkeys(("num_groups", "num_heads", "nhead", "dim_feedforward", "scale_factor"), 1),
    **dict.fromkeys(("padding", "output_padding"), 0),
}


class _LayerArguments:
    """Accesses a layer's positional and keyword arguments by parameter name."""

    def __init__(self, config: dict[str, Any]) -> None:
        self._config, self.class_name = config, config["layer"].rpartition(".")[2]
        self.rule: _ShapeRule | None
        matching_rows = (row for row in _RULES if re.fullmatch(row[0], self.class_name))
        _, parameters, self.rule = next(matching_rows, ("", "", None))
        positional_count = len(config.get("args", ()))
        self.paths: dict[str, FieldPath] = {name: ("kwargs", name) for name in config.get("kwargs", {})}
        self.paths |= {
            name: ("args", index) for index, name in enumerate(parameters.split()[:positional_count])
        }

    def get_value(self, name: str, default: Any = None) -> Any:
        container_key, key = self.paths.get(name, (None, None))
        value = self._config[container_key][key] if isinstance(container_key, str) else None
        return default if value is None else value

    def set_value(self, name: str, value: Any) -> None:
        container_key, key = self.paths[name]
        self._config[str(container_key)][key] = value

    def get_layout(self, shape: Shape) -> TensorLayout:
        return TensorLayout.from_shape(shape, False, int(self.class_name[-2]))

    def get_window(self, stride: Any = 1) -> SlidingWindow:
        padding = self.get_value("padding", 0)
        padding = {"same": None, "valid": 0}[padding] if isinstance(padding, str) else padding
        return SlidingWindow(
            self.get_value("kernel_size"),
            self.get_value("stride", stride),
            self.get_value("dilation", 1),
            padding,
        )


_ShapeRule = Callable[[_LayerArguments, Shape], Shape | None]


def _fit_convolution(arguments: _LayerArguments, shape: Shape) -> Shape:
    input_layout, groups = arguments.get_layout(shape), arguments.get_value("groups", 1)
    arguments.set_value("in_channels", input_layout.channels)
    require_valid_shape(input_layout.channels % groups == arguments.get_value("out_channels") % groups == 0)
    extents = arguments.get_window().compute_output_extents(
        input_layout.extents, is_transposed="Transpose" in arguments.class_name
    )
    output_padding = expand_per_axis(arguments.get_value("output_padding", 0), len(extents))
    return input_layout.to_shape(
        arguments.get_value("out_channels"), [sum(pair) for pair in zip(extents, output_padding, strict=True)]
    )


def _fit_pooling(arguments: _LayerArguments, shape: Shape) -> Shape | None:
    input_layout = arguments.get_layout(shape)
    extents = arguments.get_window(stride=arguments.get_value("kernel_size")).compute_output_extents(
        input_layout.extents
    )
    return None if arguments.get_value("ceil_mode") else input_layout.to_shape(extents=extents)


def _fit_adaptive_pooling(arguments: _LayerArguments, shape: Shape) -> Shape:
    input_layout = arguments.get_layout(shape)
    sizes = arguments.get_value("output_size")
    size_pairs = zip(
        sizes if isinstance(sizes, list) else [sizes] * len(input_layout.extents),
        input_layout.extents,
        strict=True,
    )
    return input_layout.to_shape(extents=[size or input_extent for size, input_extent in size_pairs])


def _fit_linear(arguments: _LayerArguments, shape: Shape) -> Shape:
    arguments.set_value("in_features", shape[-1])
    return (*shape[:-1], arguments.get_value("out_features"))


def _fit_channel_norm(arguments: _LayerArguments, shape: Shape) -> Shape:
    require_valid_shape(len(shape) - 2 in {"1d": (0, 1), "2d": (2,), "3d": (3,)}[arguments.class_name[-2:]])
    arguments.set_value("num_features", shape[1])
    return shape


def _fit_group_norm(arguments: _LayerArguments, shape: Shape) -> Shape:
    require_valid_shape(shape[1] % arguments.get_value("num_groups") == 0)
    arguments.set_value("num_channels", shape[1])
    return shape


def _fit_layer_norm(arguments: _LayerArguments, shape: Shape) -> Shape:
    normalized_shape = arguments.get_value("normalized_shape")
    arguments.set_value(
        "normalized_shape",
        list(shape[-len(normalized_shape) :]) if isinstance(normalized_shape, list) else shape[-1],
    )
    return shape


def _fit_flatten(arguments: _LayerArguments, shape: Shape) -> Shape:
    start, end = (
        arguments.get_value("start_dim", 1) % len(shape),
        arguments.get_value("end_dim", -1) % len(shape) + 1,
    )
    return (*shape[:start], math.prod(shape[start:end]), *shape[end:])


def _fit_upsample(arguments: _LayerArguments, shape: Shape) -> Shape:
    input_layout = TensorLayout.from_shape(shape, False)
    if size := arguments.get_value("size"):
        return input_layout.to_shape(extents=expand_per_axis(size, len(input_layout.extents)))
    return input_layout.scale_extents(arguments.get_value("scale_factor", 1))


def _fit_recurrent(arguments: _LayerArguments, shape: Shape) -> Shape:
    require_valid_shape(len(shape) in (2, 3))
    arguments.set_value("input_size", shape[-1])
    width = arguments.get_value("proj_size") or arguments.get_value("hidden_size")
    return (*shape[:-1], width * (2 if arguments.get_value("bidirectional") else 1))


def _fit_attention(arguments: _LayerArguments, shape: Shape) -> Shape:
    require_valid_shape(
        len(shape) in (2, 3)
        and shape[-1] % (arguments.get_value("num_heads") or arguments.get_value("nhead")) == 0
    )
    arguments.set_value("embed_dim" if "embed_dim" in arguments.paths else "d_model", shape[-1])
    return shape


# Each row holds a class name pattern, its positional parameters and its shape rule.
_RULES: tuple[tuple[str, str, _ShapeRule], ...] = (
    (r"Conv\dd", "in_channels out_channels kernel_size stride padding dilation groups", _fit_convolution),
    (
        r"ConvTranspose\dd",
        "in_channels out_channels kernel_size stride padding output_padding groups bias dilation",
        _fit_convolution,
    ),
    (r"MaxPool\dd", "kernel_size stride padding dilation return_indices ceil_mode", _fit_pooling),
    (r"AvgPool\dd", "kernel_size stride padding ceil_mode", _fit_pooling),
    (r"Adaptive\w+Pool\dd", "output_size", _fit_adaptive_pooling),
    (r"Linear", "in_features out_features", _fit_linear),
    (r"(?:Batch|Instance)Norm\dd", "num_features", _fit_channel_norm),
    (r"GroupNorm", "num_groups num_channels", _fit_group_norm),
    (r"(?:Layer|RMS)Norm", "normalized_shape", _fit_layer_norm),
    (r"Flatten", "start_dim end_dim", _fit_flatten),
    (r"Upsample\w*", "size scale_factor", _fit_upsample),
    (
        r"Embedding",
        "num_embeddings embedding_dim",
        lambda arguments, shape: (*shape, arguments.get_value("embedding_dim")),
    ),
    (r"LSTM|GRU|RNN", "input_size hidden_size num_layers", _fit_recurrent),
    (r"MultiheadAttention", "embed_dim num_heads", _fit_attention),
    (r"Transformer(?:En|De)coderLayer", "d_model nhead dim_feedforward", _fit_attention),
    (_SHAPE_PRESERVING_LAYERS, "", lambda _, shape: shape),
)


def _flatten_sequentials(configs: Sequence[Any]) -> Iterator[dict[str, Any]]:
    for config in configs:
        layer = {"layer": config} if isinstance(config, str) else config
        if layer["layer"].rpartition(".")[2] == "Sequential":
            yield from _flatten_sequentials(layer["args"])
        else:
            yield layer


class LayerList(ReducibleNetwork):
    def __init__(self, submission: Submission, preserves_memory: bool) -> None:
        inputs = map_inputs_by_name(
            [f"input {index}" for index in range(len(submission.case.inputs) or 1)], submission
        )
        super().__init__(
            submission,
            preserves_memory,
            inputs,
            chain_layers([*_flatten_sequentials(submission.config)], [*inputs]),
        )

    def adapt_layer(self, config: Any, shapes: Sequence[Shape], batch: int) -> Shape | None:
        arguments = _LayerArguments(config)
        return arguments.rule(arguments, shapes[0]) if arguments.rule else None

    def iter_layer_sizes(self, config: Any) -> Iterator[tuple[FieldPath, ReducibleSize]]:
        arguments = _LayerArguments(config)
        if arguments.rule is None:
            for container_key in ("args", "kwargs"):
                yield from find_sizes(config.get(container_key), (container_key,))
            return
        for name, path in arguments.paths.items():
            if name in _MIN_SIZES:
                yield from find_sizes(arguments.get_value(name), path, _MIN_SIZES[name])

    def build_config(self, inputs: dict[str, Tensor], layers: Sequence[Layer], shapes: Shapes) -> Any:
        return [layer.config for layer in layers]
