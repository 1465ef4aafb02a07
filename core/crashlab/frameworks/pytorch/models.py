"""The supported formats of a PyTorch model."""

from typing import Annotated, Any, Literal

from pydantic import Field, model_validator

from crashlab.domain.submission import Submission
from crashlab.primitives.errors import InvalidInputError
from crashlab.primitives.user_model import UserModel
from crashlab.runtimes.python.validation import get_model_suffix

PyTorchModelFormat = Literal["layers", "huggingface", "exported", "torchscript"]

MAX_LAYERS = 10_000
_FORMAT_BY_SUFFIX: dict[str | None, PyTorchModelFormat] = {
    ".pt2": "exported",
    ".pt": "torchscript",
    ".pth": "torchscript",
    ".ts": "torchscript",
}


class LayerSpec(UserModel):
    """The name of a `torch.nn` class and its constructor arguments."""

    layer: Annotated[str, Field(max_length=200)]
    args: list[Any] = Field(default_factory=list)
    kwargs: dict[str, Any] = Field(default_factory=dict)

    @model_validator(mode="before")
    @classmethod
    def _expand_bare_name(cls, data: Any) -> Any:
        return {"layer": data} if isinstance(data, str) else data


def detect_model_format(submission: Submission) -> PyTorchModelFormat | None:
    config = submission.config
    if isinstance(config, list):
        return "layers"
    if isinstance(config, dict):
        return "huggingface" if isinstance(config.get("model_type"), str) else None
    return _FORMAT_BY_SUFFIX.get(get_model_suffix(submission.case))


def parse_layers(config: list[Any]) -> list[LayerSpec]:
    if not 1 <= len(config) <= MAX_LAYERS:
        raise InvalidInputError("model", f"must list from 1 to {MAX_LAYERS:,} layers")
    return [LayerSpec.parse(layer, f"model[{index}]") for index, layer in enumerate(config)]
