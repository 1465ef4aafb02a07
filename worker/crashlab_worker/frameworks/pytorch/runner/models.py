"""Loads a model in any supported format and determines its input specs."""

import zipfile
from contextlib import ExitStack
from typing import Any, List, NamedTuple

import torch

from ....runtimes.python.runner.calls import resolve_attribute
from ....runtimes.python.runner.failures import InvalidCaseError, reject_field_on_error
from ....runtimes.python.runner.inputs import InputSpec
from ....runtimes.python.runner.jobs import PythonJob
from .layer_tracking import track_construction, track_layers
from .layers import LayerStack
from .rejections import is_invalid_model_error


class LoadedModel(NamedTuple):
    module: Any
    input_specs: List[InputSpec]
    # Whether the model takes exactly `input_specs` and declares their shapes.
    is_exact: bool = False


def load_model(job: PythonJob) -> LoadedModel:
    with reject_field_on_error("model", is_invalid_model_error):
        model = {
            "layers": _load_layers,
            "huggingface": _load_huggingface_model,
            "exported": _load_exported_program,
            "torchscript": _load_saved_model,
        }[job["model_format"] or ""](job)
    model.module.to(job["device"])
    if job["settings"].get("channels_last"):
        for parameter in model.module.parameters():
            if parameter.dim() == 4:
                parameter.data = parameter.data.contiguous(memory_format=torch.channels_last)
    return model


def _get_weight_dtype(job: PythonJob, default: str = "float32") -> str:
    """Return the `dtype` setting, or else the first float input's dtype. Mixed precision uses `default`."""
    settings = job["settings"]
    input_dtypes = [tensor["dtype"] for tensor in job["inputs"] if "float" in (tensor["dtype"] or "")]
    return str(
        settings.get("dtype")
        or (input_dtypes[0] if input_dtypes and not settings.get("mixed_precision") else default)
    )


def _should_track_layers(job: PythonJob) -> bool:
    # Emitting an event would cause a graph break under torch.compile.
    return not job["settings"].get("compile")


def _load_layers(job: PythonJob) -> LoadedModel:
    dtype = _get_weight_dtype(job)
    module = LayerStack(job["model"], _should_track_layers(job)).to(
        resolve_attribute(torch, dtype, "settings.dtype")
    )
    return LoadedModel(
        module, [_get_first_input_spec(module.layers[0], dtype), *[InputSpec(dtype)] * len(job["inputs"])]
    )


def _get_first_input_spec(module: Any, float_dtype: str) -> InputSpec:
    """Return an integer index spec if the first layer with weights is an embedding, and otherwise `float_dtype`."""
    first_layer = next(
        (submodule for submodule in module.modules() if list(submodule.parameters(recurse=False))), None
    )
    if first_layer is not None and getattr(
        first_layer, "original_name", type(first_layer).__name__
    ).startswith("Embedding"):
        return InputSpec("int64", range=(0, len(first_layer.weight)))
    return InputSpec(float_dtype)


def _load_huggingface_model(job: PythonJob) -> LoadedModel:
    from . import huggingface

    config = job["model"]
    saved_dtype = config.get("dtype") or config.get("torch_dtype")
    dtype = _get_weight_dtype(job, saved_dtype if job["device"] == "cuda" and saved_dtype else "float32")
    with ExitStack() as exit_stack:
        # Building in the final dtype and on the final device avoids a temporary copy of the weights.
        exit_stack.callback(torch.set_default_dtype, torch.get_default_dtype())
        torch.set_default_dtype(resolve_attribute(torch, dtype, "settings.dtype"))
        if job["device"] == "cuda" and hasattr(torch.device, "__enter__"):
            exit_stack.enter_context(torch.device("cuda"))
        exit_stack.enter_context(track_construction())
        module = huggingface.build_model(config, job["settings"].get("attention"))
    if _should_track_layers(job):
        track_layers(module)
    return LoadedModel(module, huggingface.list_input_specs(module, dtype))


def _load_exported_program(job: PythonJob) -> LoadedModel:
    program = resolve_attribute(torch, "export.load", "model")(job["model"])
    if job["device"] == "cuda":
        program = resolve_attribute(torch, "export.passes.move_to_device_pass", "device")(program, "cuda")
    names = program.graph_signature.user_inputs
    examples = [
        node.meta["val"] for node in program.graph.nodes if node.op == "placeholder" and node.name in names
    ]
    input_specs = [
        InputSpec(
            _get_dtype_name(example.dtype),
            [size if isinstance(size, int) else None for size in example.shape],
        )
        for example in examples
    ]
    return LoadedModel(program.module(), input_specs, is_exact=True)


def _load_saved_model(job: PythonJob) -> LoadedModel:
    path = job["model"]
    if _is_torchscript(path):
        module = torch.jit.load(path, map_location=job["device"])
    else:
        # Unpickling executes code, which is acceptable inside the sandbox.
        load_options = {"weights_only": False} if "weights_only" in torch.load.__code__.co_varnames else {}
        module = torch.load(path, map_location=job["device"], **load_options)
        if not isinstance(module, torch.nn.Module):
            raise InvalidCaseError(
                f"model: {path} holds weights but no model; save it with torch.jit.save or torch.export"
            )
        if _should_track_layers(job):
            track_layers(module)
    if job["settings"].get("dtype"):
        module.to(resolve_attribute(torch, job["settings"]["dtype"], "settings.dtype"))
    float_dtype = next(
        (
            _get_dtype_name(parameter.dtype)
            for parameter in module.parameters()
            if parameter.is_floating_point()
        ),
        "float32",
    )
    return LoadedModel(
        module, [_get_first_input_spec(module, float_dtype), *[InputSpec(float_dtype)] * len(job["inputs"])]
    )


def _is_torchscript(path: str) -> bool:
    if not zipfile.is_zipfile(path):
        return False
    with zipfile.ZipFile(path) as archive:
        return any("/code/" in name for name in archive.namelist())


def _get_dtype_name(dtype: Any) -> str:
    return str(dtype).rpartition(".")[2]
