"""A PyTorch case as a script."""

from typing import Any

from crashlab.frameworks.pytorch.models import form_of, layers_of
from crashlab.submission import Submission
from crashlab_worker.frameworks import Recipe
from crashlab_worker.frameworks.exporting import Program
from crashlab_worker.frameworks.python.export import call, dotted, literal, python_program
from crashlab_worker.frameworks.python.runner.optimizers import optimizer_class


def program(submission: Submission, recipe: Recipe) -> Program:
    case, form = submission.case, form_of(submission)
    layers = [layer.model_dump() for layer in layers_of(submission.config)] if form == "layers" else []
    given = [tensor.dtype for tensor in case.inputs if "float" in (tensor.dtype or "")]
    follows_input = given and not case.op and not case.settings.get("mixed_precision")
    return python_program(
        submission,
        recipe,
        _special,
        form=form,
        config=submission.config,
        layers=layers,
        optimizer=optimizer_class(case.settings),
        floating=case.settings.get("dtype") or (given[0] if follows_input else _default_type(submission)),
    )


def read_by_model(submission: Submission) -> list[str]:
    return []


def _default_type(submission: Submission) -> str:
    """On a GPU, a Hugging Face model has the type that it was saved in."""
    config = (
        submission.config if isinstance(submission.config, dict) and submission.case.device == "cuda" else {}
    )
    saved_as = str(config.get("dtype") or config.get("torch_dtype"))
    return saved_as if saved_as in ("float16", "bfloat16", "float64") else "float32"


def _special(value: Any) -> str | None:
    if not (isinstance(value, dict) and "layer" in value):
        return dotted(value, "torch")
    name = str(value["layer"])
    path = name if name.startswith("torch.") else f"torch.nn.{name.removeprefix('nn.')}"
    kwargs = {key: literal(item, _special) for key, item in value.get("kwargs", {}).items()}
    args = [literal(item, _special) for item in value.get("args", ())]
    return call(dotted(path, "torch") or f"getattr(torch.nn, {name!r})", args, kwargs)
