"""Exports a PyTorch case as a standalone script."""

from pathlib import Path
from typing import Any

from crashlab.domain.submission import Submission
from crashlab.frameworks.pytorch.models import detect_model_format, parse_layers
from crashlab_worker.frameworks.pytorch.runner import constants
from crashlab_worker.runtimes.launch_spec import LaunchSpec
from crashlab_worker.runtimes.python.export.program import (
    export_python_program,
    format_call,
    format_literal,
    match_dotted_name,
)
from crashlab_worker.runtimes.python.runner.optimizers import LEARNING_RATE, get_optimizer_class_name
from crashlab_worker.runtimes.standalone_program import StandaloneProgram


def export_program(submission: Submission, launch_spec: LaunchSpec) -> StandaloneProgram:
    case, model_format = submission.case, detect_model_format(submission)
    layers = (
        [layer.model_dump() for layer in parse_layers(submission.config)] if model_format == "layers" else []
    )
    input_dtypes = [tensor.dtype for tensor in case.inputs if "float" in (tensor.dtype or "")]
    uses_input_dtype = input_dtypes and not case.op and not case.settings.get("mixed_precision")
    return export_python_program(
        Path(__file__).parent,
        submission,
        launch_spec,
        _format_object,
        constants=constants,
        learning_rate=LEARNING_RATE,
        model_format=model_format,
        config=submission.config,
        layers=layers,
        optimizer_class=get_optimizer_class_name(case.settings),
        float_dtype=case.settings.get("dtype")
        or (input_dtypes[0] if uses_input_dtype else _get_default_dtype(submission)),
    )


def _get_default_dtype(submission: Submission) -> str:
    """Return the saved dtype for a Hugging Face model on a GPU, and otherwise float32."""
    config = (
        submission.config if isinstance(submission.config, dict) and submission.case.device == "cuda" else {}
    )
    saved_dtype = str(config.get("dtype") or config.get("torch_dtype"))
    return saved_dtype if saved_dtype in ("float16", "bfloat16", "float64") else "float32"


def _format_object(value: Any) -> str | None:
    if not (isinstance(value, dict) and "layer" in value):
        return match_dotted_name(value, "torch")
    name = str(value["layer"])
    path = name if name.startswith("torch.") else f"torch.nn.{name.removeprefix('nn.')}"
    kwargs = {key: format_literal(item, _format_object) for key, item in value.get("kwargs", {}).items()}
    args = [format_literal(item, _format_object) for item in value.get("args", ())]
    return format_call(match_dotted_name(path, "torch") or f"getattr(torch.nn, {name!r})", args, kwargs)
