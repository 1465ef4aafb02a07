"""The validation errors of a trial, with which a release may reject an input that crashed another."""

from pydantic import BaseModel, ConfigDict, Field

# How far a case had run when it failed, in lexicographic order. For a script, the line of each statement on its
# stack, outermost first. For a model or an op, its phase, completed steps and layer transitions. Empty if unknown.
type FailurePosition = tuple[int, ...]


class ValidationFailure(BaseModel):
    """An exception with which the framework refused an input."""

    model_config = ConfigDict(frozen=True, defer_build=True)

    message: str
    position: FailurePosition = Field(default=(), description="Comparable with a result's `crash_position`")
    is_caught: bool = Field(default=False, description="Whether the script continued after it")
