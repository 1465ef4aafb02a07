"""Infers the input shapes of a model from its DL4J or Keras config."""

from dataclasses import dataclass
from typing import Any

from crashlab.domain.case import Tensor
from crashlab.frameworks.dl4j.models import (
    ConfigNode,
    detect_model_kind,
    get_layer,
    get_list_member,
    get_member,
    parse_config_node,
)
from crashlab.frameworks.dl4j.releases import Dl4jRelease
from crashlab.primitives.errors import InvalidInputError

# Greater than 1, because batch normalization cannot train on a single example.
DEFAULT_BATCH = 2

Sizes = tuple[int | None, ...]

_SEQUENCE_LAYERS = ("lstm", "rnn", "1d", "attention")
_IMAGE_LAYERS = ("convolution", "2d", "subsampling")
_FLAT_LAYERS = ("dense", "output", "autoencoder")


@dataclass(frozen=True)
class ModelInput:
    # Excludes the batch dimension. None marks a dimension, or a whole shape, that the config does not specify.
    sizes: Sizes | None = None
    # The row count of the embedding that uses this input's values as indices.
    vocabulary: int | None = None


def read_model_inputs(config: Any, release: Dl4jRelease) -> list[ModelInput]:
    kind = detect_model_kind(config)
    if kind == "network":
        first_conf = next(iter(get_list_member(config, "confs")), None)
        return [
            _read_layer_input(
                get_layer(first_conf), parse_config_node(get_member(config.get("inputPreProcessors"), "0"))
            )
        ]
    if kind == "graph":
        return [_read_graph_input(config, name) for name in get_list_member(config, "networkInputs")]
    return _read_keras_inputs(config, release)


def build_default_inputs(model_inputs: list[ModelInput]) -> list[Tensor]:
    """Return tensors for a case with no `inputs`. Raises `InvalidInputError` if a dimension is unspecified."""
    tensors = []
    for model_input in model_inputs or [ModelInput()]:
        if model_input.sizes is None or None in model_input.sizes:
            shape_hint = (
                f", in the form {format_sizes(model_input.sizes)}"
                if model_input.sizes
                else ", such as 1,3,224,224"
            )
            count = "one" if len(model_inputs) < 2 else f"one for each of its {len(model_inputs)} inputs"
            raise InvalidInputError(
                "inputs", f"this config does not specify a complete input shape; add {count}{shape_hint}"
            )
        tensors.append(Tensor.parse({"shape": [DEFAULT_BATCH, *model_input.sizes]}))
    return tensors


def format_sizes(sizes: Sizes) -> str:
    return f"[batch, {', '.join(str(size or '?') for size in sizes)}]"


def _read_graph_input(config: dict[str, Any], name: Any) -> ModelInput:
    edges = config.get("vertexInputs")
    candidates = []
    for consumer, sources in edges.items() if isinstance(edges, dict) else ():
        if sources == [name]:
            vertex = parse_config_node(get_member(config["vertices"], consumer)).fields
            candidates.append(
                _read_layer_input(
                    get_layer(vertex.get("layerconf")), parse_config_node(vertex.get("preprocessor"))
                )
            )
    known_sizes = [candidate.sizes for candidate in candidates if candidate.sizes]
    return ModelInput(
        min(known_sizes, key=lambda sizes: sizes.count(None), default=None),
        min((candidate.vocabulary for candidate in candidates if candidate.vocabulary), default=None),
    )


def _read_layer_input(layer: ConfigNode, preprocessor: ConfigNode) -> ModelInput:
    width = layer.get_size("nin")
    if "embeddingsequence" in layer.kind:
        length = layer.get_size("inputlength")
        return ModelInput((None if length == 1 else length,), width)
    if "embedding" in layer.kind:
        return ModelInput((1,), width)
    if preprocessor.kind:
        return ModelInput(_read_preprocessor_input(preprocessor, width))
    if "3d" in layer.kind:
        return ModelInput(_arrange_dimensions(layer, width, (None, None, None)))
    if any(keyword in layer.kind for keyword in _SEQUENCE_LAYERS):
        return ModelInput(_arrange_dimensions(layer, width, (None,)))
    if any(keyword in layer.kind for keyword in _IMAGE_LAYERS):
        return ModelInput(_arrange_dimensions(layer, width, (None, None)))
    return ModelInput((width,) if any(keyword in layer.kind for keyword in _FLAT_LAYERS) else None)


def _read_preprocessor_input(preprocessor: ConfigNode, width: int | None) -> Sizes | None:
    channels = preprocessor.get_size("numchannels")
    height, image_width = preprocessor.get_size("inputheight"), preprocessor.get_size("inputwidth")
    if preprocessor.kind.startswith("feedforwardtocnn") and "3d" not in preprocessor.kind:
        return (channels * height * image_width,) if channels and height and image_width else None
    if preprocessor.kind.startswith("cnnto"):
        return _arrange_dimensions(preprocessor, channels, (height, image_width))
    if preprocessor.kind.startswith("rnntofeedforward"):
        return _arrange_dimensions(preprocessor, width, (None,))
    return None


def is_channels_last(layer: ConfigNode) -> bool:
    formats = [value for key, value in layer.fields.items() if key.endswith("format")]
    # `rnndataformat` takes precedence: a 1D convolution also inherits a 2D format field, which does not apply to
    # its input.
    if "rnndataformat" in layer.fields:
        formats = [layer.fields["rnndataformat"]]
    return any(value in ("NWC", "NHWC", "NDHWC") for value in formats)


def _arrange_dimensions(layer: ConfigNode, channels: int | None, spatial_sizes: Sizes) -> Sizes:
    return (*spatial_sizes, channels) if is_channels_last(layer) else (channels, *spatial_sizes)


def _read_keras_inputs(config: Any, release: Dl4jRelease) -> list[ModelInput]:
    model_config = get_member(config, "config")
    layers = model_config if isinstance(model_config, list) else get_list_member(model_config, "layers")
    names = [
        entry[0]
        for entry in get_list_member(model_config, "input_layers")
        if isinstance(entry, list) and entry
    ]
    if not names:
        consumers = [layer for layer in layers[:2] if get_member(layer, "class_name") != "InputLayer"][:1]
        return [_read_keras_input(next(iter(layers), None), consumers, release)]
    layers_by_name = {str(get_member(layer, "name")): layer for layer in layers}
    consumers_by_name: dict[str, list[Any]] = {}
    for layer in layers:
        for node in get_list_member(layer, "inbound_nodes"):
            for source in node if isinstance(node, list) else ():
                if isinstance(source, list) and source:
                    consumers_by_name.setdefault(str(source[0]), []).append(layer)
    return [
        _read_keras_input(layers_by_name.get(str(name)), consumers_by_name.get(str(name), []), release)
        for name in names
    ]


def _read_keras_input(layer: Any, consumers: list[Any], release: Dl4jRelease) -> ModelInput:
    declared_sizes = get_list_member(get_member(layer, "config"), "batch_input_shape")[1:]
    sizes = tuple(size if isinstance(size, int) and size > 0 else None for size in declared_sizes)
    consumer_configs = [parse_config_node(get_member(consumer, "config")) for consumer in consumers]
    vocabulary_sizes = [
        consumer_config.get_size("input_dim")
        for consumer, consumer_config in zip(consumers, consumer_configs, strict=True)
        if get_member(consumer, "class_name") == "Embedding"
    ]
    is_channels_first = any(
        config.fields.get("data_format") == "channels_first" for config in consumer_configs
    )
    # Before 1.0.0-beta7, DL4J supported only channels-first, so the importer transposed the input.
    if len(sizes) in (2, 3) and not is_channels_first and not release.is_at_least("1.0.0-beta7"):
        sizes = (sizes[-1], *sizes[:-1])
    return ModelInput(sizes or None, min(filter(None, vocabulary_sizes), default=None))
