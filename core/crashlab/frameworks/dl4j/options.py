"""The `settings` of a DL4J case."""

from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field, StringConstraints

from crashlab.domain.case import Text, Threads
from crashlab.primitives.units import parse_dtype
from crashlab.primitives.user_model import UserModel

# These options configure the network that crashlab builds from a model, so they are invalid for a script or an op.
MODEL_ONLY_OPTIONS = ("workspaces",)


def _parse_flag(value: Any) -> Any:
    """Map DL4J's constants, such as WorkspaceMode.NONE, to booleans. Pydantic parses any other value."""
    word = value.strip().lower().rpartition(".")[2] if isinstance(value, str) else None
    return {"enabled": True, "single": True, "separate": True, "none": False, "disabled": False}.get(
        word or "", value
    )


Flag = Annotated[bool, BeforeValidator(_parse_flag)]
FloatType = Annotated[
    Literal["float16", "bfloat16", "float32", "float64"],
    BeforeValidator(lambda value: parse_dtype(str(value))),
]
PropertyName = Annotated[str, StringConstraints(pattern=r"^[A-Za-z][\w.-]{0,199}$")]


class Dl4jOptions(UserModel):
    workspaces: Flag | None = None
    threads: Threads | None = None
    helpers: Flag | None = None
    dtype: FloatType | None = None
    periodic_gc: Flag | None = None
    debug: Flag | None = None
    collect_garbage: Flag | None = None
    properties: dict[PropertyName, Text] = Field(default_factory=dict, max_length=50)
