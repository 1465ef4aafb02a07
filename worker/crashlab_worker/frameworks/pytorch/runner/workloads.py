"""Builds the step function for a PyTorch model or op."""

from contextlib import ExitStack
from typing import Any, Callable, Dict, Optional, Sequence

import torch

from ....runtimes.python.runner.calls import build_op_arguments, is_signature_error, resolve_attribute
from ....runtimes.python.runner.driver import Step
from ....runtimes.python.runner.events import emit_event
from ....runtimes.python.runner.failures import InvalidCaseError, reject_field_on_error
from ....runtimes.python.runner.inputs import InputSpec, create_inputs
from ....runtimes.python.runner.jobs import OpFields, PythonJob
from ....runtimes.python.runner.optimizers import LEARNING_RATE, get_optimizer_class_name
from .layer_tracking import format_layer_label
from .models import load_model
from .rejections import is_validation_error
from .tensors import create_tensor, iterate_tensors, resolve_torch_name


def prepare_op(op: OpFields, job: PythonJob) -> Optional[Step]:
    is_training = job["action"] == "train"
    function = resolve_attribute(torch, op["name"].partition(".")[2], "op.name")
    if not callable(function):
        raise InvalidCaseError(f"op.name: {op['name']} is not callable")
    if job["action"] == "load":
        return None
    dtype = job["settings"].get("dtype", "float32")
    tensors = [
        create_tensor(input_data, job)
        for input_data in create_inputs(job, [InputSpec(dtype)] * len(job["inputs"]))
    ]
    if is_training:
        _track_gradients(tensors)
    args, kwargs = build_op_arguments(op, tensors, resolve_torch_name)
    forward = _build_forward_function(function, job)

    def run_step() -> None:
        emit_event(location=op["name"])
        with reject_field_on_error("op", is_signature_error):
            outputs = forward(args, kwargs)
        if is_training:
            compute_loss(outputs).backward()
        _synchronize_device(job)

    return run_step


def prepare_model(job: PythonJob) -> Optional[Step]:
    model = load_model(job)
    if job["action"] == "load":
        return None
    module, is_training = model.module, job["action"] == "train"
    # An exported program keeps the mode that it was exported in.
    if job["model_format"] != "exported":
        module.train(is_training)
    tensors = [
        create_tensor(input_data, job) for input_data in create_inputs(job, model.input_specs, model.is_exact)
    ]
    args, kwargs = tensors, {}
    if job["model_format"] == "huggingface":
        from .huggingface import build_arguments

        args, kwargs = [], build_arguments(module, tensors)
    optimizer = _create_optimizer(module, job) if is_training else None
    if is_training and optimizer is None:
        _track_gradients(tensors)
    forward = _build_forward_function(module, job)
    has_accepted_inputs = False

    def run_step() -> None:
        nonlocal has_accepted_inputs
        emit_event(location=None)
        # After the first successful step, an error cannot be an input validation error.
        with reject_field_on_error(
            "inputs", lambda error: not has_accepted_inputs and is_validation_error(error)
        ):
            outputs = forward(args, kwargs)
        has_accepted_inputs = True
        if is_training:
            emit_event(location="training (loss)")
            compute_loss(outputs).backward()
        if optimizer:
            emit_event(location=format_layer_label("optimizer", optimizer))
            optimizer.step()
            optimizer.zero_grad()
        _synchronize_device(job)

    return run_step


def _build_forward_function(function: Any, job: PythonJob) -> Callable[[Sequence[Any], Dict[str, Any]], Any]:
    backend, precision = job["settings"].get("compile"), job["settings"].get("mixed_precision")
    if backend:
        compiler = resolve_attribute(torch, "compile", "settings.compile")
        with reject_field_on_error("settings.compile", lambda _: True):
            function = compiler(function, backend="inductor" if backend is True else backend)
    if precision is True:
        precision = "float16" if job["device"] == "cuda" else "bfloat16"
    autocast = precision and resolve_attribute(torch, "autocast", "settings.mixed_precision")

    def run_forward(args: Sequence[Any], kwargs: Dict[str, Any]) -> Any:
        # These modes are thread-local, so each call enters them.
        with ExitStack() as modes:
            modes.enter_context(torch.enable_grad() if job["action"] == "train" else torch.no_grad())
            if autocast:
                modes.enter_context(autocast(job["device"], dtype=getattr(torch, str(precision))))
            return function(*args, **kwargs)

    return run_forward


def _create_optimizer(module: Any, job: PythonJob) -> Any:
    weights = [parameter for parameter in module.parameters() if parameter.requires_grad]
    optimizer_class = resolve_attribute(
        torch.optim, get_optimizer_class_name(job["settings"]), "settings.optimizer"
    )
    return optimizer_class(weights, lr=LEARNING_RATE) if weights else None


def _track_gradients(tensors: Sequence[Any]) -> None:
    for tensor in tensors:
        if tensor.is_floating_point() or "complex" in str(tensor.dtype):
            tensor.requires_grad_()


def compute_loss(outputs: Any) -> Any:
    """Return cross-entropy against random classes for logits, and otherwise MSE against random values."""
    logits = getattr(outputs, "logits", None)
    if logits is not None and logits.dim() > 1 and logits.numel():
        scores = logits.reshape(-1, logits.shape[-1]).float()
        labels = torch.randint(scores.shape[1], (len(scores),), device=scores.device)
        return torch.nn.functional.cross_entropy(scores, labels)
    trainable_outputs = [tensor for tensor in iterate_tensors(outputs) if tensor.requires_grad]
    if not trainable_outputs:
        raise InvalidCaseError("action: no output has a gradient, so there is nothing to train")
    values = [tensor.float() if tensor.is_floating_point() else tensor.abs() for tensor in trainable_outputs]
    return sum(torch.nn.functional.mse_loss(value, torch.rand_like(value)) for value in values)


def _synchronize_device(job: PythonJob) -> None:
    if job["device"] == "cuda":
        torch.cuda.synchronize()
