"""The Pydantic base model for user input. It normalizes keys and rejects unknown ones."""

import difflib
from collections.abc import Iterable
from typing import Any, Self

from pydantic import BaseModel, ConfigDict, ValidationError, model_validator

from crashlab.primitives.errors import InvalidInputError, Problem

MAX_PROBLEMS = 10


def format_suggestion(word: str, known_words: Iterable[str]) -> str:
    """Return "did you mean ...?" for the closest of `known_words`, or list them all if none is close."""
    choices = list(known_words)
    close_matches = difflib.get_close_matches(word[:80], choices, n=1, cutoff=0.5)
    return f"did you mean {close_matches[0]!r}?" if close_matches else f"use one of {', '.join(choices)}"


def normalize_key(key: Any) -> str:
    return str(key).strip().lower().replace("-", "_").replace(" ", "_")


class _InvalidKeyError(ValueError):
    def __init__(self, key: str, message: str) -> None:
        super().__init__(message)
        self.key = key


class UserModel(BaseModel):
    # Schemas are built on first use, so that unused models add no start-up time.
    model_config = ConfigDict(extra="forbid", frozen=True, defer_build=True, ser_json_inf_nan="constants")

    @model_validator(mode="before")
    @classmethod
    def _normalize_keys(cls, data: Any) -> Any:
        if not isinstance(data, dict):
            return data
        known_fields = cls.model_fields
        if data.keys() <= known_fields.keys() and None not in data.values():
            return data
        fields: dict[str, Any] = {}
        for key, value in data.items():
            name = normalize_key(key)
            if name not in known_fields:
                raise _InvalidKeyError(str(key)[:80], f"unknown key; {format_suggestion(name, known_fields)}")
            if name in fields:
                raise _InvalidKeyError(name, "given twice")
            fields[name] = value
        return {name: value for name, value in fields.items() if value is not None}

    @classmethod
    def parse(cls, data: Any, field: str = "") -> Self:
        """Validate `data`, located at `field` in the user's document. Raises `InvalidInputError`."""
        try:
            return cls.model_validate(data)
        except ValidationError as error:
            raise convert_validation_error(error, field) from None


def convert_validation_error(error: ValidationError, field: str = "") -> InvalidInputError:
    problems = []
    for detail in error.errors(include_url=False, include_input=False)[:MAX_PROBLEMS]:
        cause = detail.get("ctx", {}).get("error")
        path_segments = [*detail["loc"], *([cause.key] if isinstance(cause, _InvalidKeyError) else [])]
        path = field + "".join(
            f"[{segment}]" if isinstance(segment, int) else f".{segment}" for segment in path_segments
        )
        message = (
            str(cause or detail["msg"]).replace("Input should", "must").replace("Field required", "missing")
        )
        if detail["type"] == "model_type":
            message = "must be a mapping of keys to values"
        problems.append(Problem(path.lstrip("."), message))
    return InvalidInputError(problems[0].field, problems[0].message, *problems[1:])
