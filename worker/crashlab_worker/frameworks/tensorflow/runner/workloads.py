"""Builds the step function for a Keras model or a TensorFlow op."""

import inspect
from typing import Any, List, Optional

import numpy as np
import tensorflow as tf

from ....runtimes.python.runner.calls import build_op_arguments, is_signature_error, resolve_attribute
from ....runtimes.python.runner.driver import Step
from ....runtimes.python.runner.events import emit_event
from ....runtimes.python.runner.failures import InvalidCaseError, reject_field_on_error
from ....runtimes.python.runner.inputs import InputData, create_inputs
from ....runtimes.python.runner.jobs import OpFields, PythonJob
from ....runtimes.python.runner.optimizers import get_optimizer_class_name
from .models import (
    import_keras,
    is_validation_error,
    list_input_specs,
    list_unbuilt_input_specs,
    load_model,
    track_weight_creation,
)


def prepare_op(op: OpFields, job: PythonJob) -> Optional[Step]:
    root, _, path = op["name"].partition(".")
    function = resolve_attribute(import_keras() if root == "keras" else tf, path, "op.name")
    if not callable(function):
        raise InvalidCaseError(f"op.name: {op['name']} is not callable")
    if job["action"] == "load":
        return None
    if job["settings"].get("mixed_precision"):
        raise InvalidCaseError(
            "settings.mixed_precision: supported only for Keras models; for an op, set inputs[].dtype"
        )
    tensors = [_create_tensor(input_data) for input_data in create_inputs(job)]
    # An op without a GPU kernel silently runs on the CPU, so each step checks its output device.
    device = "/GPU:0" if job["device"] == "cuda" else "/CPU:0"

    def call_op(*inputs: Any) -> Any:
        args, kwargs = build_op_arguments(op, inputs, _resolve_tf_name)
        with reject_field_on_error("op", is_signature_error):
            return function(*args, **kwargs)

    def compute_gradients(*inputs: Any) -> Any:
        differentiable_inputs = [
            tensor for tensor in inputs if tensor.dtype.is_floating or tensor.dtype.is_complex
        ]
        if not differentiable_inputs:
            raise InvalidCaseError("action: no input has a gradient, so there is nothing to train")
        with tf.GradientTape() as tape:
            tape.watch(differentiable_inputs)
            outputs = call_op(*inputs)
        return tape.gradient(outputs, differentiable_inputs)

    compute = compute_gradients if job["action"] == "train" else call_op
    if job["settings"].get("compile"):
        with reject_field_on_error("settings.compile", is_validation_error):
            compute = tf.function(compute, jit_compile=True, autograph=False)

    def run_step() -> None:
        emit_event(location=op["name"])
        outputs = compute(*tensors)
        output_devices = [
            tensor.device for tensor in _flatten_outputs(outputs) if getattr(tensor, "device", None)
        ]
        if output_devices and not any(output_device.endswith(device[1:]) for output_device in output_devices):
            raise InvalidCaseError(f"device: {op['name']} ran on {output_devices[0]}")

    return run_step


def _flatten_outputs(outputs: Any) -> List[Any]:
    return list(outputs) if isinstance(outputs, (list, tuple)) else [outputs]


def _create_tensor(input_data: InputData) -> Any:
    tensor = tf.convert_to_tensor(input_data.to_array())
    return tf.cast(tensor, tf.bfloat16) if input_data.dtype == "bfloat16" else tensor


def _resolve_tf_name(value: Any) -> Any:
    """Resolve a string such as `tf.float16`, since JSON cannot hold a dtype. Other values are unchanged."""
    is_name = isinstance(value, str) and value.startswith("tf.")
    return resolve_attribute(tf, value[len("tf.") :], value) if is_name else value


def prepare_model(job: PythonJob) -> Optional[Step]:
    keras = import_keras()
    np.random.seed(job["seed"])
    model = load_model(keras, job)
    if job["action"] == "load":
        return None
    input_specs = list_input_specs(model)
    if not input_specs and not job["inputs"]:
        raise InvalidCaseError("inputs: required, because the model declares no input shape")
    arrays = [
        input_data.to_array()
        for input_data in create_inputs(
            job, input_specs or list_unbuilt_input_specs(model), is_exact=bool(input_specs)
        )
    ]
    batch = _pack_inputs(model, arrays)
    if not input_specs:
        with reject_field_on_error("inputs", is_validation_error), track_weight_creation(keras):
            model.build((None, *arrays[0].shape[1:]))
    is_training = job["action"] == "train"
    if is_training or job["settings"].get("compile") is not None:
        _compile_model(keras, model, job)
    has_accepted_inputs = False

    def run_step() -> None:
        nonlocal has_accepted_inputs
        # After the first successful step, an error cannot be an input validation error.
        with reject_field_on_error(
            "inputs", lambda error: not has_accepted_inputs and is_validation_error(error)
        ):
            if is_training:
                model.train_on_batch(batch, _create_placeholder_labels(model, len(arrays[0])))
            else:
                model.predict_on_batch(batch)
        has_accepted_inputs = True

    if is_training and job["concurrency"] > 1:
        # The first step creates the optimizer's variables, which Keras does not allow from several threads.
        emit_event(phase="run")
        run_step()
    return run_step


def _pack_inputs(model: Any, arrays: List[Any]) -> Any:
    declared_inputs = getattr(model, "input", None) if getattr(model, "inputs", None) else None
    if isinstance(declared_inputs, dict):
        return tf.nest.pack_sequence_as(declared_inputs, arrays)
    return arrays[0] if len(arrays) == 1 else arrays


def _compile_model(keras: Any, model: Any, job: PythonJob) -> None:
    settings = job["settings"]
    optimizer = None if "optimizer" in settings else getattr(model, "optimizer", None)
    if optimizer is None:
        optimizer = resolve_attribute(
            keras.optimizers, get_optimizer_class_name(settings), "settings.optimizer"
        )()
    options = {}
    if "jit_compile" in inspect.signature(model.compile).parameters and "compile" in settings:
        options["jit_compile"] = settings["compile"]
    elif settings.get("compile"):
        raise InvalidCaseError("settings.compile: this release cannot compile a Keras model with XLA")
    model.compile(optimizer=optimizer, loss=_compute_loss, **options)


def _compute_loss(_: Any, outputs: Any) -> Any:
    """Return MSE against labels derived from `outputs`, whose shapes may be unknown until the model runs."""
    values = tf.cast(outputs, tf.float32)
    labels = tf.stop_gradient(tf.cast(values < 0.5, tf.float32))
    return tf.reduce_mean(tf.square(values - labels))


def _create_placeholder_labels(model: Any, batch_size: int) -> Any:
    def create_zeros(output: Any) -> Any:
        # Keras checks the rank, and TensorFlow 1 the known sizes too.
        sizes = output.shape.as_list() if hasattr(output.shape, "as_list") else output.shape
        return np.zeros([batch_size, *(size or 1 for size in sizes[1:])], "float32")

    declared_outputs = getattr(model, "output", None)
    declared_outputs = model.outputs if declared_outputs is None else declared_outputs
    labels = tf.nest.map_structure(create_zeros, declared_outputs)
    return labels[0] if isinstance(labels, list) and len(labels) == 1 else labels
