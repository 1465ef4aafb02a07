"""The `SourceLink` model."""

from pydantic import BaseModel, ConfigDict, Field


class SourceLink(BaseModel):
    """A file in the framework's repository, at the tag of the release that crashed."""

    model_config = ConfigDict(frozen=True, defer_build=True)

    url: str
    path: str
    line: int | None = Field(
        default=None, description="The line of the failed check, if that is what is linked"
    )
    function: str | None = Field(
        default=None, description="The faulting function that was compiled from the file"
    )
