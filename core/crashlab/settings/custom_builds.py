"""Framework builds that the operator registers under a version name, such as a snapshot or a patched build."""

import json
from pathlib import Path
from typing import Annotated, Any

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from crashlab.primitives.user_model import UserModel

_AbsolutePath = Annotated[Path, AfterValidator(lambda path: path.expanduser().absolute())]


class RegisteredClasspath(UserModel):
    classpath: list[Path] = Field(min_length=1, description="Jars, and directories of jars.")
    like: str | None = Field(default=None, description="The release with the same API. Default: the newest.")

    def list_jars(self) -> list[Path]:
        entries = [entry.expanduser() for entry in self.classpath]
        return [
            jar for entry in entries for jar in (sorted(entry.glob("*.jar")) if entry.is_dir() else [entry])
        ]


class RegisteredInterpreter(UserModel):
    python: _AbsolutePath = Field(description="The interpreter's executable.")
    mounts: tuple[_AbsolutePath, ...] = Field(
        default=(), description="Directories needed besides sys.path, such as CUDA libraries."
    )
    env: dict[str, str] = Field(default_factory=dict, description="Environment variables for its trials.")

    @model_validator(mode="before")
    @classmethod
    def _expand_bare_path(cls, data: Any) -> Any:
        return {"python": data} if isinstance(data, str) else data


# By framework and then by version name. In an environment variable, it is JSON.
InterpreterTable = Annotated[
    dict[str, dict[Annotated[str, AfterValidator(str.lower)], RegisteredInterpreter]],
    BeforeValidator(lambda value: json.loads(value) if isinstance(value, str) else value),
]
