"""Reduces the config of a Keras 2 or Keras 3 model."""

from collections.abc import Iterator, Sequence
from copy import deepcopy
from typing import Any

from crashlab.domain.case import Tensor
from crashlab.domain.submission import Submission
from crashlab_worker.frameworks.tensorflow.reduction.layers import infer_output_shape, list_layer_sizes
from crashlab_worker.reduction.network import (
    Layer,
    ReducibleNetwork,
    Shapes,
    chain_layers,
    find_output_layers,
)
from crashlab_worker.reduction.reducible_case import FieldPath, ReducibleSize
from crashlab_worker.reduction.shapes import Shape, ShapeMismatchError, require_valid_shape
from crashlab_worker.reduction.tensors import get_permuted_shape

_SHAPE_KEYS = ("batch_shape", "batch_input_shape")


def _find_references(value: Any) -> Iterator[list[Any]]:
    """Yield each `[layer, call, output]` reference in `value`. Keras 3 nests them in a tensor's `keras_history`."""
    if isinstance(value, list) and len(value) in (3, 4) and [*map(type, value[:3])] == [str, int, int]:
        yield value
    elif isinstance(value, list | dict):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _find_references(item)


def _get_declared_shape(layer: Any) -> list[int | None] | None:
    return next((layer["config"][key] for key in _SHAPE_KEYS if layer["config"].get(key)), None)


def _remove_build_shapes(layer: dict[str, Any]) -> dict[str, Any]:
    """Return `layer` without its build shapes, so that Keras rebuilds it for its new input shapes."""
    config = {key: value for key, value in layer["config"].items() if key not in _SHAPE_KEYS}
    config |= {"input_length": None} if "input_length" in config else {}
    config |= {"layer": _remove_build_shapes(config["layer"])} if "layer" in config else {}
    config |= (
        {"backward_layer": _remove_build_shapes(config["backward_layer"])}
        if config.get("backward_layer")
        else {}
    )
    return {**{key: value for key, value in layer.items() if key != "build_config"}, "config": config}


class KerasModel(ReducibleNetwork):
    def __init__(self, submission: Submission, preserves_memory: bool) -> None:
        model_config = submission.config["config"]
        layer_configs = model_config if isinstance(model_config, list) else model_config["layers"]
        self._is_sequential = submission.config["class_name"] == "Sequential"
        compute_layers = [layer for layer in layer_configs if layer["class_name"] != "InputLayer"]
        if self._is_sequential:
            self._input_layers = {"input": layer_configs[0]}
            layers = chain_layers([*map(_remove_build_shapes, compute_layers)], ["input"])
        else:
            layers_by_name = {layer["name"]: layer for layer in layer_configs}
            self._input_layers = {
                name: layers_by_name[name] for name, *_ in _find_references(model_config["input_layers"])
            }
            layers = [*map(_parse_layer, compute_layers)]
        super().__init__(submission, preserves_memory, self._match_inputs(submission.case.inputs), layers)

    def _match_inputs(self, tensors: list[Tensor]) -> dict[str, Tensor]:
        inputs = {}
        for index, (name, input_layer) in enumerate(self._input_layers.items()):
            declared_shape = _get_declared_shape(input_layer) or []
            inputs[name] = (
                tensors[index] if tensors else Tensor(shape=[declared_shape[0] or 1, *declared_shape[1:]])
            )
            shape = get_permuted_shape(inputs[name])
            if declared_shape and shape:
                require_valid_shape(
                    all(
                        size in (None, actual_size)
                        for size, actual_size in zip(declared_shape, shape, strict=True)
                    )
                )
        return inputs

    def adapt_layer(self, config: Any, shapes: Sequence[Shape], batch: int) -> Shape | None:
        return infer_output_shape(config, shapes)

    def iter_layer_sizes(self, config: Any) -> Iterator[tuple[FieldPath, ReducibleSize]]:
        return list_layer_sizes(config)

    def build_config(self, inputs: dict[str, Tensor], layers: Sequence[Layer], shapes: Shapes) -> Any:
        model = {key: value for key, value in self.submission.config.items() if key != "build_config"}
        layer_configs = [self._build_input_layer(name, shapes[name]) for name in inputs]
        layer_configs += [
            layer.config if self._is_sequential else _serialize_layer(layer) for layer in layers
        ]
        if isinstance(model["config"], list):
            return {**model, "config": layer_configs}
        model_config = {key: value for key, value in model["config"].items() if key != "build_input_shape"}
        if not self._is_sequential:
            model_config["input_layers"] = [[name, 0, 0] for name in inputs]
            model_config["output_layers"] = [[layer.name, 0, 0] for layer in find_output_layers(layers)]
        return {**model, "config": {**model_config, "layers": layer_configs}}

    def _build_input_layer(self, name: str, shape: Shape | None) -> dict[str, Any]:
        """Return an InputLayer config for `shape`.

        Dynamic dimensions stay dynamic, since they may trigger the crash.
        """
        if shape is None:
            raise ShapeMismatchError
        first_input, original_input = next(iter(self._input_layers.values())), self._input_layers.get(name)
        declared_shape = (original_input and _get_declared_shape(original_input)) or [None, *shape[1:]]
        is_keras_3 = "batch_shape" in first_input["config"] or "DTypePolicy" in str(
            first_input["config"].get("dtype")
        )
        dtype = (
            original_input["config"].get("dtype")
            if original_input and original_input["class_name"] == "InputLayer"
            else None
        )
        label = f"input_of_{name}" if self._is_sequential else name
        config = {
            "name": label,
            _SHAPE_KEYS[not is_keras_3]: [
                declared_size and size for declared_size, size in zip(declared_shape, shape, strict=True)
            ],
            "dtype": dtype or "float32",
        }
        layer = {key: value for key, value in first_input.items() if key in ("module", "registered_name")}
        graph_fields = {} if self._is_sequential else {"name": name, "inbound_nodes": []}
        return {**layer, "class_name": "InputLayer", "config": config, **graph_fields}


def _parse_layer(config: dict[str, Any]) -> Layer:
    references = [*_find_references(config["inbound_nodes"])]
    # A shared layer, or one whose later outputs are used, cannot be represented as one node.
    require_valid_shape(
        len(config["inbound_nodes"]) == 1 and all(reference[1:3] == [0, 0] for reference in references)
    )
    return Layer(
        config["name"], _remove_build_shapes(config), tuple(reference[0] for reference in references)
    )


def _serialize_layer(layer: Layer) -> dict[str, Any]:
    inbound_nodes = deepcopy(layer.config["inbound_nodes"])
    for reference, source in zip(_find_references(inbound_nodes), layer.sources, strict=True):
        reference[0] = source
    return {**layer.config, "inbound_nodes": inbound_nodes}
