"""Loads a Keras model and determines its input specs."""

import importlib
import importlib.util
import json
from contextlib import contextmanager
from typing import Any, Dict, Iterator, List

import tensorflow as tf

from ....runtimes.python.runner.calls import convert_values, resolve_attribute
from ....runtimes.python.runner.events import emit_event
from ....runtimes.python.runner.failures import InvalidCaseError, is_out_of_memory, reject_field_on_error
from ....runtimes.python.runner.inputs import InputSpec
from ....runtimes.python.runner.jobs import PythonJob


def import_keras() -> Any:
    """Return `tf_keras`, which is installed only if the case or its model needs Keras 2, or else `tf.keras`."""
    return importlib.import_module("tf_keras") if importlib.util.find_spec("tf_keras") else tf.keras


def is_validation_error(error: Exception) -> bool:
    """Return whether `error` came from Python-level validation. An OpError comes from a kernel and is a crash."""
    return not isinstance(error, tf.errors.OpError)


def load_model(keras: Any, job: PythonJob) -> Any:
    if hasattr(keras, "config") and hasattr(keras.config, "enable_unsafe_deserialization"):
        # A Lambda layer executes code, which is acceptable inside the sandbox.
        keras.config.enable_unsafe_deserialization()
    precision = job["settings"].get("mixed_precision")
    with reject_field_on_error("model", is_validation_error), track_weight_creation(keras):
        saved_model = _load_saved_model(keras, job["model"]) if job["model_format"] == "saved" else None
        if saved_model is not None and not precision:
            return saved_model
        config = job["model"] if saved_model is None else json.loads(saved_model.to_json())
        model = keras.models.model_from_json(
            json.dumps(_apply_mixed_precision(keras, config, job) if precision else config)
        )
        if not isinstance(model, keras.Model):
            raise InvalidCaseError(
                f"model: {type(model).__name__} is a layer; expected the to_json() of a keras.Model"
            )
        if saved_model is not None:
            model.set_weights(saved_model.get_weights())
        return model


def _load_saved_model(keras: Any, path: str) -> Any:
    try:
        return keras.models.load_model(path)
    except Exception as error:
        if is_out_of_memory(error):
            raise
    # The loss or metrics may be custom objects, which the model does not need in order to run.
    return keras.models.load_model(path, compile=False)


def _apply_mixed_precision(keras: Any, config: Dict[str, Any], job: PythonJob) -> Any:
    """Set the global mixed precision policy, and return `config` without the layer dtypes that would override it."""
    precision = job["settings"]["mixed_precision"]
    if precision is True:
        precision = "float16" if job["device"] == "cuda" else "bfloat16"
    resolve_attribute(keras, "mixed_precision.set_global_policy", "settings.mixed_precision")(
        f"mixed_{precision}"
    )

    def remove_layer_dtype(value: Any) -> Any:
        is_layer = (
            isinstance(value, dict)
            and isinstance(value.get("config"), dict)
            and "trainable" in value["config"]
        )
        if is_layer and value.get("class_name") != "InputLayer":
            value["config"].pop("dtype", None)
        return value

    return convert_values(config, remove_layer_dtype)


def _format_layer_label(layer: Any) -> str:
    return f"{layer.name} ({type(layer).__name__})"


@contextmanager
def track_weight_creation(keras: Any) -> Iterator[None]:
    """Report the layer whose weights are being allocated. During execution, TensorFlow's errors name the node."""
    original_add_weight = keras.layers.Layer.add_weight

    def add_weight_and_report(layer: Any, *args: Any, **kwargs: Any) -> Any:
        emit_event(location=_format_layer_label(layer))
        weight = original_add_weight(layer, *args, **kwargs)
        emit_event(location=None)
        return weight

    keras.layers.Layer.add_weight = add_weight_and_report
    try:
        yield
    finally:
        keras.layers.Layer.add_weight = original_add_weight


def list_input_specs(model: Any) -> List[InputSpec]:
    """Return the spec of each model input. The list is empty for an unbuilt model."""
    embeddings = [layer for layer in model.layers if type(layer).__name__ == "Embedding"]

    def get_input_spec(tensor: Any) -> InputSpec:
        vocabulary_sizes = [
            layer.input_dim for layer in embeddings if getattr(layer, "input", None) is tensor
        ]
        shape = tensor.shape.as_list() if hasattr(tensor.shape, "as_list") else list(tensor.shape)
        dtype = getattr(tensor.dtype, "name", tensor.dtype)
        if dtype == "string":
            raise InvalidCaseError(
                "inputs: the model takes strings, which crashlab cannot generate; use a script"
            )
        return InputSpec(
            "int32" if vocabulary_sizes and "int" not in dtype else dtype,
            shape,
            (0, min(vocabulary_sizes)) if vocabulary_sizes else None,
        )

    return [get_input_spec(tensor) for tensor in getattr(model, "inputs", None) or ()]


def list_unbuilt_input_specs(model: Any) -> List[InputSpec]:
    first_layer = model.layers[0] if model.layers else None
    vocabulary_size = (
        getattr(first_layer, "input_dim", None) if type(first_layer).__name__ == "Embedding" else None
    )
    return [InputSpec("int32", range=(0, vocabulary_size))] if vocabulary_size else []
