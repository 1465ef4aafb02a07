"""Rebuilds the layer or preprocessor that an exception names, with the configuration and input in its message."""

import json
import re
from collections.abc import Sequence

from crashlab.domain.facts import ReportFacts
from crashlab.domain.signature import Signature
from crashlab_worker.frameworks.dl4j import validation_messages
from crashlab_worker.frameworks.dl4j.generated_cases.arrays import ArraySpec, Shape
from crashlab_worker.frameworks.dl4j.generated_cases.layer_types import LAYER_FRAME, find_layer_type
from crashlab_worker.frameworks.dl4j.generated_cases.rejected_calls import RejectedCall

_LAYER_CLASS = re.compile(r"(?:layer type: |as input to )([A-Z]\w{1,60})|\b([A-Z]\w{1,60}) \(index=")
_LAYER_DEFINITION = re.compile(r"\.(?:layer|addLayer)\(")
_LAYER_NAME = re.compile(r"(?:layer name(?::| =) |\bname=)([\w./-]{1,80}|\(not named\))")
_LAYER_INDEX = re.compile(r"(?:layer index(?::| =) |\(index=)(\d{1,3})\b")
_OUTPUT_SIZE = re.compile(r"\bnOut ?= ?(\d{1,9})")
_RANK = re.compile(r"\bgot:? (?:rank )?([1-6])\b", re.IGNORECASE)
_PREPROCESSOR_FRAME = re.compile(r"org\.deeplearning4j\.nn\.conf\.preprocessor\.(\w+)\.preProcess")
_LOSS_FRAME = re.compile(r"org\.nd4j\.linalg\.lossfunctions\.impl\.(Loss\w+)\.\w+")
_SIZELESS_LAYER = re.compile(r"Activation|Subsampling|Pooling|Padding|Upsampling|Cropping|Loss")
_IDENTITY_LAYER = "new ActivationLayer.Builder().activation(Activation.IDENTITY).build()"
# DL4J rejects these losses with the identity activation.
_ACTIVATIONS_BY_LOSS = {
    "LossMCXENT": "SOFTMAX",
    "LossNegativeLogLikelihood": "SOFTMAX",
    "LossBinaryXENT": "SIGMOID",
}
_DEFAULT_SIZE = 2


def build_network_call(facts: ReportFacts, reported: Signature) -> RejectedCall | None:
    """Return the smallest network call that `reported.message` describes, or None if it describes none."""
    # If the report has its layers, only that code can confirm it: the error may be a defect on a valid network.
    if _LAYER_DEFINITION.search(facts.text):
        return None
    message, functions = reported.message or "", [frame.function for frame in facts.frames]
    if "label" in message.lower():
        return _build_label_call(message, functions)
    features = _read_features(message)
    preprocessor = _find_in_frames(_PREPROCESSOR_FRAME, functions)
    if preprocessor and features:
        return _build_preprocessor_call(preprocessor, message, features)
    class_name = _find_layer_class(message, functions)
    input_size = validation_messages.read_expected_channels(message)
    if class_name and input_size == 0:
        layer = _format_layer(class_name, message, input_size)
        return RejectedCall("MultiLayerNetwork.init", _format_network(layer, message), {}, layer)
    if not (class_name and features):
        return None
    layer = _format_layer(class_name, message, input_size or features[:2][-1])
    statements = [*_format_network(layer, message), "network.output(features);"]
    return RejectedCall(class_name, statements, {"features": ArraySpec(features)}, layer)


def _build_label_call(message: str, functions: Sequence[str]) -> RejectedCall | None:
    shapes = validation_messages.list_shapes(message)
    if column_counts := validation_messages.read_label_columns(message):
        shapes = [(_DEFAULT_SIZE, column_count) for column_count in column_counts]
    if len(shapes) < 2:
        return None
    labels, output = shapes[:2]
    loss = _find_in_frames(_LOSS_FRAME, functions) or "LossMSE"
    builder = (
        f"new OutputLayer.Builder(new {loss}()).activation(Activation.{_ACTIVATIONS_BY_LOSS.get(loss, 'IDENTITY')})"
        f".nIn({_DEFAULT_SIZE}).nOut({output[-1]})"
    )
    layer = _build_named_layer(builder, message)
    statements = [*_format_network(layer, message), "network.fit(features, labels);"]
    arrays = {"features": ArraySpec((output[0], _DEFAULT_SIZE)), "labels": ArraySpec(labels)}
    return RejectedCall("OutputLayer", statements, arrays, layer)


def _build_preprocessor_call(class_name: str, message: str, features: Shape) -> RejectedCall:
    image = validation_messages.read_expected_image(message) or validation_messages.read_expected_flat_image(
        message
    )
    arguments = f"{image[1]}, {image[2]}, {image[0]}" if image else ""
    preprocessor = f"new {class_name}({arguments})"
    setter = f".inputPreProcessor(0, {preprocessor})"
    statements = [*_format_network(_IDENTITY_LAYER, "", setter), "network.output(features);"]
    return RejectedCall(class_name, statements, {"features": ArraySpec(features)}, preprocessor)


def _read_features(message: str) -> Shape | None:
    rank = _RANK.search(message)
    return next(
        iter(validation_messages.list_shapes(message)), (_DEFAULT_SIZE,) * int(rank[1]) if rank else None
    )


def _find_in_frames(pattern: re.Pattern[str], functions: Sequence[str]) -> str | None:
    return next((match[1] for match in map(pattern.match, functions) if match), None)


def _find_layer_class(message: str, functions: Sequence[str]) -> str | None:
    if match := _LAYER_CLASS.search(message):
        return match[1] or match[2]
    class_names = [match[1] for match in map(LAYER_FRAME.match, functions) if match]
    # All LSTM layers validate their input in LSTMHelpers.
    class_names += ["LSTM"] * ("LSTMHelpers" in class_names)
    layers = filter(None, (find_layer_type(name.lower()) for name in class_names))
    return next((layer.class_name for layer in layers), None)


def _format_layer(class_name: str, message: str, input_size: int) -> str:
    output_size = match[1] if (match := _OUTPUT_SIZE.search(message)) else _DEFAULT_SIZE
    sizes = "" if _SIZELESS_LAYER.search(class_name) else f".nIn({input_size}).nOut({output_size})"
    return _build_named_layer(f"new {class_name}.Builder(){sizes}", message)


def _build_named_layer(builder: str, message: str) -> str:
    name = _LAYER_NAME.search(message)
    return f"{builder}.name({json.dumps(name[1])}).build()" if name else f"{builder}.build()"


def _format_network(layer: str, message: str, setter: str = "") -> list[str]:
    """Return statements that create `network`, in which identity layers put `layer` at its index in `message`."""
    index = int(match[1]) if (match := _LAYER_INDEX.search(message)) else 0
    padding = f"for (int index = 0; index < {index}; index++) layers.layer(index, {_IDENTITY_LAYER});"
    return [
        # An identity layer returns its input, which the validation of workspaces rejects.
        "NeuralNetConfiguration.ListBuilder layers = new NeuralNetConfiguration.Builder()"
        ".trainingWorkspaceMode(WorkspaceMode.NONE).inferenceWorkspaceMode(WorkspaceMode.NONE).list();",
        *([padding] if index else []),
        f"layers.layer({index}, {layer}){setter};",
        "MultiLayerNetwork network = new MultiLayerNetwork(layers.build());",
        "network.init();",
    ]
