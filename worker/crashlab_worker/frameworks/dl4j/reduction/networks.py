"""Reducible representations of MultiLayerNetwork and ComputationGraph configs."""

import re
from collections.abc import Iterator, Sequence
from graphlib import TopologicalSorter
from typing import Any

from crashlab.domain.case import Tensor
from crashlab.domain.submission import Submission
from crashlab.frameworks.dl4j.model_inputs import is_channels_last
from crashlab.frameworks.dl4j.models import get_layer
from crashlab_worker.frameworks.dl4j.reduction.layers import (
    ConfigFields,
    adapt_layer_config,
    adapt_preprocessor,
    find_layer_sizes,
    infer_vertex_shape,
)
from crashlab_worker.reduction.network import (
    Layer,
    ReducibleNetwork,
    Shapes,
    chain_layers,
    find_output_layers,
    map_inputs_by_name,
)
from crashlab_worker.reduction.reducible_case import FieldPath, ReducibleSize
from crashlab_worker.reduction.shapes import Shape, ShapeMismatchError, require_valid_shape

_PACKAGE = "org.deeplearning4j.nn.conf"
# Without these fields, DL4J parses a layer in the format of an old release.
_FORMAT_VERSION_FIELD = re.compile(r"iupdater|weightInit|regularization", re.IGNORECASE)
# For each input rank: the loss layer's class, and the fields that select the channels-last layout.
_LOSS_LAYERS: dict[int, tuple[str, dict[str, Any]]] = {
    2: ("LossLayer", {}),
    3: ("RnnLossLayer", {"rnnDataFormat": "NWC"}),
    4: ("CnnLossLayer", {"format": "NHWC"}),
    5: ("Cnn3DLossLayer", {"dataFormat": "NDHWC"}),
}


def _build_layer_vertex(layer_conf: Any, preprocessor: Any = None) -> dict[str, Any]:
    return {"@class": f"{_PACKAGE}.graph.LayerVertex", "layerConf": layer_conf, "preProcessor": preprocessor}


class _Dl4jNetwork(ReducibleNetwork):
    """Base class that represents each layer's config as a graph vertex."""

    def adapt_layer(self, config: Any, shapes: Sequence[Shape], batch: int) -> Shape | None:
        vertex = ConfigFields(config)
        if vertex.get_value("layerconf") is None:
            return infer_vertex_shape(vertex, shapes)
        shape: Shape | None = shapes[0]
        if preprocessor := vertex.get_value("preprocessor"):
            shape = adapt_preprocessor(preprocessor, shapes[0], batch)
        return shape and adapt_layer_config(vertex.get_value("layerconf")["layer"], shape)

    def iter_layer_sizes(self, config: Any) -> Iterator[tuple[FieldPath, ReducibleSize]]:
        vertex = ConfigFields(config)
        if layer_conf := vertex.get_value("layerconf"):
            yield from find_layer_sizes(layer_conf["layer"], (*vertex.get_path("layerconf"), "layer"))

    def _add_missing_losses(self, layers: Sequence[Layer], shapes: Shapes) -> list[Layer]:
        """Return `layers` and, if the case trains, a loss layer after each output that has none."""
        if self.submission.case.action != "train":
            return [*layers]
        layer_confs = {layer.name: ConfigFields(layer.config).get_value("layerconf") for layer in layers}
        outputs_without_loss = [
            output.name
            for output in find_output_layers(layers)
            if not re.search(r"output|loss", get_layer(layer_confs[output.name]).kind)
        ]
        last_conf = ConfigFields(self._layers[-1].config).get_value("layerconf")
        losses = (
            Layer(
                f"loss of {name}",
                _build_layer_vertex(_build_loss_conf(name, layer_confs[name], last_conf, shapes[name])),
                (name,),
            )
            for name in outputs_without_loss
        )
        return [*layers, *losses]


def _build_loss_conf(source: str, source_conf: Any, last_conf: Any, shape: Shape | None) -> dict[str, Any]:
    if shape is None or "@class" not in last_conf["layer"]:
        raise ShapeMismatchError(f"cannot add a loss layer after {source!r} with {shape=}")
    name, layout = _LOSS_LAYERS[len(shape)]
    if not is_channels_last(get_layer(source_conf)):
        layout = {"dataFormat": "NCDHW"} if len(shape) == 5 else {}
    elif len(shape) == 3:
        # RnnLossLayer misreads its labels in this layout.
        name, layout = "RnnOutputLayer", {**layout, "nin": shape[-1], "nout": 1}
    layer = {
        "@class": f"{_PACKAGE}.layers.{name}",
        **{key: value for key, value in last_conf["layer"].items() if _FORMAT_VERSION_FIELD.match(key)},
        "layerName": f"loss of {source}",
        "activationFn": {"@class": "org.nd4j.linalg.activations.impl.ActivationIdentity"},
        "lossFn": {"@class": "org.nd4j.linalg.lossfunctions.impl.LossMSE"},
        **layout,
    }
    return {**last_conf, "layer": layer, "variables": []}


class MultiLayerNetworkCase(_Dl4jNetwork):
    def __init__(self, submission: Submission, preserves_memory: bool) -> None:
        config = submission.config
        preprocessors = config.get("inputPreProcessors") or {}
        vertices = [
            _build_layer_vertex(layer_conf, preprocessors.get(str(index)))
            for index, layer_conf in enumerate(config["confs"])
        ]
        super().__init__(
            submission,
            preserves_memory,
            map_inputs_by_name(["input"], submission),
            chain_layers(vertices, ["input"]),
        )

    def build_config(self, inputs: dict[str, Tensor], layers: Sequence[Layer], shapes: Shapes) -> Any:
        vertices = [layer.config for layer in self._add_missing_losses(layers, shapes)]
        preprocessors = {
            str(index): vertex["preProcessor"]
            for index, vertex in enumerate(vertices)
            if vertex["preProcessor"]
        }
        layer_confs = [vertex["layerConf"] for vertex in vertices]
        return {**self.submission.config, "confs": layer_confs, "inputPreProcessors": preprocessors}


class ComputationGraphCase(_Dl4jNetwork):
    def __init__(self, submission: Submission, preserves_memory: bool) -> None:
        config = submission.config
        inputs = map_inputs_by_name(config["networkInputs"], submission)
        edges = config["vertexInputs"]
        order = (name for name in TopologicalSorter(edges).static_order() if name not in inputs)
        layers = [Layer(name, config["vertices"][name], tuple(edges[name])) for name in order]
        super().__init__(submission, preserves_memory, inputs, layers)

    def build_config(self, inputs: dict[str, Tensor], layers: Sequence[Layer], shapes: Shapes) -> Any:
        trainable_layers = self._add_missing_losses(layers, shapes)
        # A graph reads its default settings from a layer, so it needs at least one layer vertex.
        require_valid_shape(
            any(ConfigFields(layer.config).get_value("layerconf") for layer in trainable_layers)
        )
        config = {key: value for key, value in self.submission.config.items() if "topological" not in key}
        return {
            **config,
            "networkInputs": [*inputs],
            "networkOutputs": [layer.name for layer in find_output_layers(trainable_layers)],
            "vertexInputs": {layer.name: [*layer.sources] for layer in trainable_layers},
            "vertices": {layer.name: layer.config for layer in trainable_layers},
        }
