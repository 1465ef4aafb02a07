"""Shape inference for DL4J layers, preprocessors and vertices, which also updates their input sizes."""

import math
import re
from collections.abc import Callable, Iterator, Sequence
from copy import deepcopy
from typing import Any

from crashlab.frameworks.dl4j.model_inputs import is_channels_last
from crashlab.frameworks.dl4j.models import parse_config_node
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

_WRAPPED_LAYER_FIELDS = ("underlying", "layer", "fwd")
_MIN_SIZES = {
    **dict.fromkeys(("kernelsize", "stride", "dilation", "depthmultiplier", "size"), 1),
    **dict.fromkeys(("padding", "cropping"), 0),
}


class ConfigFields:
    """A mutable view of a config object's fields by lower-case name, since releases capitalize them differently."""

    def __init__(self, config: dict[str, Any]) -> None:
        self.node = parse_config_node(config)
        self.kind = self.node.kind
        # 0.9.1 and alpha nest the fields under a key that is the class name.
        self._prefix: FieldPath = () if "@class" in config else tuple(config)[:1]
        self._fields: dict[str, Any] = config[str(self._prefix[0])] if self._prefix else config
        self._keys = {key.lower(): key for key in self._fields}

    def get_value(self, name: str, default: Any = None) -> Any:
        value = self._fields.get(self._keys.get(name, name))
        return default if value is None else value

    def set_values(self, **values: Any) -> None:
        self._fields.update({self._keys[name]: value for name, value in values.items() if name in self._keys})

    def get_path(self, name: str) -> FieldPath:
        return (*self._prefix, self._keys[name])

    def get_layout(self, shape: Shape, dimensions: int | None = None) -> TensorLayout:
        has_channels_last = is_channels_last(self.node) or False in (
            self.get_value("ncdhw"),
            self.get_value("isncdhw"),
        )
        return TensorLayout.from_shape(shape, has_channels_last, dimensions)

    @property
    def wrapped_field(self) -> str | None:
        return next((name for name in _WRAPPED_LAYER_FIELDS if isinstance(self.get_value(name), dict)), None)

    @property
    def dimensions(self) -> int:
        return 1 if "1d" in self.kind else 3 if "3d" in self.kind else 2


def adapt_layer_config(config: dict[str, Any], shape: Shape) -> Shape | None:
    """Update the layer's `config` for the input `shape`. Return its output shape, or None if that is unknown."""
    layer = ConfigFields(config)
    if layer.wrapped_field:
        return _adapt_wrapper(layer, shape)
    rule = next((rule for pattern, rule in _SHAPE_RULES.items() if re.search(pattern, layer.kind)), None)
    return rule(layer, shape) if rule else None


def find_layer_sizes(config: dict[str, Any], path: FieldPath) -> Iterator[tuple[FieldPath, ReducibleSize]]:
    layer = ConfigFields(config)
    if layer.wrapped_field:
        yield from find_layer_sizes(
            layer.get_value(layer.wrapped_field), (*path, *layer.get_path(layer.wrapped_field))
        )
        return
    min_sizes = dict(_MIN_SIZES)
    if not re.search(r"batchnorm|dropout|loss|depthwise", layer.kind):
        min_sizes["nout"] = 1
    if "embedding" in layer.kind:
        min_sizes["nin"] = 1
    for name, minimum in min_sizes.items():
        if layer.get_value(name):
            yield from find_sizes(layer.get_value(name), (*path, *layer.get_path(name)), minimum)


def adapt_preprocessor(config: dict[str, Any], shape: Shape, batch: int) -> Shape | None:
    """Update the preprocessor's `config` for the input `shape`. Return its output shape, or None if unknown."""
    preprocessor = ConfigFields(config)
    extent_fields = [
        name for name in ("inputdepth", "inputheight", "inputwidth") if preprocessor.get_value(name)
    ]
    if re.match(r"cnn(?:3d)?tofeedforward", preprocessor.kind):
        layout = preprocessor.get_layout(shape, len(extent_fields))
        preprocessor.set_values(
            numchannels=layout.channels, **dict(zip(extent_fields, layout.extents, strict=True))
        )
        return shape[0], math.prod(shape[1:])
    if preprocessor.kind.startswith("feedforwardtocnn"):
        sizes = require_numbers(
            [preprocessor.get_value("numchannels"), *map(preprocessor.get_value, extent_fields)]
        )
        require_valid_shape(shape[1:] in (sizes, (math.prod(sizes),)))
        return shape[0], *sizes
    if preprocessor.kind.startswith("rnntofeedforward"):
        layout = preprocessor.get_layout(shape, 1)
        return layout.batch * layout.extents[0], layout.channels
    if preprocessor.kind.startswith("feedforwardtornn"):
        rows, width = shape
        return TensorLayout(batch, width, (rows // batch,), is_channels_last(preprocessor.node)).to_shape()
    return None


def infer_vertex_shape(vertex: ConfigFields, shapes: Sequence[Shape]) -> Shape | None:
    if vertex.kind.startswith("merge"):
        return concatenate_shapes(shapes, vertex.get_value("mergeaxis", 1))
    if vertex.kind.startswith("lasttimestep"):
        return shapes[0][:2]
    return (
        require_equal_shapes(shapes)
        if re.match(r"elementwise|scale|shift|l2normalize|reversetime", vertex.kind)
        else None
    )


def _adapt_wrapper(layer: ConfigFields, shape: Shape) -> Shape | None:
    inner_config = layer.get_value(layer.wrapped_field or "")
    output_shape, inner_layer = adapt_layer_config(inner_config, shape), ConfigFields(inner_config)
    if output_shape and layer.kind.startswith("bidirectional"):
        backward_config = deepcopy(layer.get_value("bwd"))
        ConfigFields(backward_config).set_values(
            nin=inner_layer.get_value("nin"), nout=inner_layer.get_value("nout")
        )
        layer.set_values(bwd=backward_config)
        layout = inner_layer.get_layout(output_shape)
        return layout.to_shape(layout.channels * (2 if layer.get_value("mode") == "CONCAT" else 1))
    if output_shape and layer.kind.startswith("lasttimestep"):
        return inner_layer.get_layout(output_shape).to_shape(extents=())
    return output_shape if layer.kind.startswith(("frozen", "maskzero")) else None


def _adapt_sliding_window(layer: ConfigFields, shape: Shape) -> Shape:
    layout, mode = layer.get_layout(shape, layer.dimensions), layer.get_value("convolutionmode")
    padding = None if mode in ("Same", "Causal") else layer.get_value("padding", 0)
    window = SlidingWindow(
        layer.get_value("kernelsize"), layer.get_value("stride"), layer.get_value("dilation", 1), padding
    )
    extents = window.compute_output_extents(layout.extents, is_transposed="deconv" in layer.kind)
    if mode == "Strict" and "deconv" not in layer.kind:
        require_valid_shape(window.compute_output_extents(extents, is_transposed=True) == layout.extents)
    layer.set_values(nin=layout.channels)
    if "depthwise" in layer.kind:
        layer.set_values(nout=layout.channels * expand_per_axis(layer.get_value("depthmultiplier", 1), 1)[0])
    return layout.to_shape(layer.get_value("nout"), extents)


def _create_weighted_rule(dimensions: int) -> Callable[[ConfigFields, Shape], Shape]:
    def adapt_weighted_layer(layer: ConfigFields, shape: Shape) -> Shape:
        layout = layer.get_layout(shape, dimensions)
        layer.set_values(nin=layout.channels)
        return layout.to_shape(layer.get_value("nout"))

    return adapt_weighted_layer


def _adapt_embedding_sequence(layer: ConfigFields, shape: Shape) -> Shape:
    if not layer.get_value("inferinputlength"):
        layer.set_values(inputlength=shape[-1])
    return TensorLayout(
        shape[0], layer.get_value("nout"), shape[-1:], is_channels_last(layer.node)
    ).to_shape()


def _adapt_normalization(layer: ConfigFields, shape: Shape) -> Shape:
    channels = layer.get_layout(shape).channels
    layer.set_values(nin=channels, nout=channels)
    return shape


def _adapt_global_pooling(layer: ConfigFields, shape: Shape) -> Shape | None:
    require_valid_shape(len(shape) > 2)
    return (
        shape[:2]
        if layer.get_value("collapsedimensions", True) and not layer.get_value("poolingdimensions")
        else None
    )


def _adapt_padding_or_cropping(layer: ConfigFields, shape: Shape) -> Shape:
    sides = layer.get_value("cropping") or layer.get_value("padding")
    borders = [sides[2 * axis : 2 * axis + 2] for axis in range(layer.dimensions)]
    return layer.get_layout(shape, layer.dimensions).pad_or_crop(
        borders, is_cropping="cropping" in layer.kind
    )


def _adapt_loss(layer: ConfigFields, shape: Shape) -> Shape:
    dimensions = layer.dimensions if layer.kind.startswith("cnn") else int(layer.kind.startswith("rnn"))
    return layer.get_layout(shape, dimensions).to_shape()


# The first pattern that matches the lower-case class name applies.
_SHAPE_RULES: dict[str, Callable[[ConfigFields, Shape], Shape | None]] = {
    r"convolution|subsampling|^pooling": _adapt_sliding_window,
    r"^(?:rnn|cnn(?:3d)?)?loss": _adapt_loss,
    r"lstm|^simplernn|^rnnoutput": _create_weighted_rule(1),
    r"^dense|^output|^centerloss|^autoencoder": _create_weighted_rule(0),
    r"^embeddingsequence": _adapt_embedding_sequence,
    r"^embedding": lambda layer, shape: (shape[0], layer.get_value("nout")),
    r"^batchnorm": _adapt_normalization,
    r"^globalpooling": _adapt_global_pooling,
    r"^zeropadding|^cropping": _adapt_padding_or_cropping,
    r"^upsampling": lambda layer, shape: layer.get_layout(shape, layer.dimensions).scale_extents(
        layer.get_value("size")
    ),
    r"^activation|^dropout|^localresponse|^mask": lambda _, shape: shape,
}
