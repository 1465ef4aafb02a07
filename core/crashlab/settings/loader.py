"""Reads settings from `crashlab.toml` and the environment, and validates each one on first use.

Validation is per key, so a process does not validate settings that it does not read.
pydantic-settings is not used, because its import alone would add a tenth to a short `crashlab run`.
"""

import os
import tomllib
from collections.abc import Callable, Collection
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, Literal, Self, get_args

from pydantic import TypeAdapter, ValidationError

from crashlab.primitives.errors import InvalidInputError, Problem
from crashlab.primitives.files import read_text
from crashlab.primitives.user_model import convert_validation_error, format_suggestion
from crashlab.settings.directories import get_home_directory

type SettingGroup = Literal["host", "frameworks", "service", "scheduler", "trackers", "client"]


@dataclass(frozen=True)
class _SecretFile:
    """A raw value that is stored in the file at `path`, which the environment variable `variable` names."""

    variable: str
    path: str

    def read_secret(self) -> str:
        try:
            return Path(self.path).read_text().strip()
        except OSError as error:
            raise InvalidInputError(self.variable, f"{self.path}: {error.strerror}") from None


class Setting[Value]:
    """Declares one key. The type argument is its Pydantic type, as in `Setting[Size](...)`."""

    def __init__(
        self,
        group: SettingGroup,
        default: Value | Callable[[], Value],
        description: str,
        is_secret: bool = False,
    ) -> None:
        """Declare a setting in `group`.

        If `is_secret`, the value may also come from the file that `CRASHLAB_<KEY>_FILE` names.
        """
        self.group, self.default, self.description, self.is_secret = group, default, description, is_secret

    def __set_name__(self, owner: type, key: str) -> None:
        self.key, self.variable = key, f"CRASHLAB_{key.upper()}"

    def __get__(self, settings: BaseSettings, owner: type | None = None) -> Value:
        if self.key in settings.raw_values:
            value = self._parse_value(settings.raw_values[self.key])
        else:
            value = self.default() if callable(self.default) else self.default
        # As with `cached_property`, later reads find the value in the instance and skip this method.
        vars(settings)[self.key] = value
        return value

    def read_environment(self, use_secret_file: bool) -> str | _SecretFile | None:
        """Return this setting's raw value from the environment. An empty variable counts as unset."""
        if text := os.environ.get(self.variable):
            return text
        file_variable = f"{self.variable}_FILE"
        path = os.environ.get(file_variable) if self.is_secret and use_secret_file else None
        return _SecretFile(file_variable, path) if path else None

    def _parse_value(self, raw_value: Any) -> Value:
        if isinstance(raw_value, _SecretFile):
            raw_value = raw_value.read_secret()
        try:
            return self._type_adapter.validate_python(raw_value)
        except ValidationError as error:
            raise convert_validation_error(error, f"settings.{self.key}") from None

    @cached_property
    def _type_adapter(self) -> TypeAdapter[Value]:
        return TypeAdapter(get_args(vars(self)["__orig_class__"])[0])


class BaseSettings:
    """Immutable values for the `Setting` attributes that a subclass declares."""

    raw_values: dict[str, Any]

    def __init__(self, **raw_values: Any) -> None:
        """Use only `raw_values` and the defaults. `load` also reads the operator's configuration."""
        if unknown_keys := raw_values.keys() - self.get_schema().keys():
            raise TypeError(f"unknown settings: {', '.join(sorted(unknown_keys))}")
        vars(self)["raw_values"] = raw_values

    def __setattr__(self, name: str, value: object) -> None:
        raise AttributeError(f"cannot set {name}: settings are immutable; use with_overrides()")

    @classmethod
    def get_schema(cls) -> dict[str, Setting[Any]]:
        """Return every declared setting by key."""
        return {key: setting for key, setting in vars(cls).items() if isinstance(setting, Setting)}

    @classmethod
    def load(cls, *, use_secret_files: bool = True, **overrides: Any) -> Self:
        """Return the settings from `overrides`, the `CRASHLAB_*` variables and `crashlab.toml`, in that priority.

        Raises `InvalidInputError` if the file is not valid TOML or has an unknown key.
        """
        schema = cls.get_schema()
        raw_values = _read_settings_file(sorted(schema))
        for key, setting in schema.items():
            if raw_value := setting.read_environment(use_secret_files):
                raw_values[key] = raw_value
        return cls(**{**raw_values, **overrides})

    def with_overrides(self, **overrides: Any) -> Self:
        return type(self)(**{**self.raw_values, **overrides})

    def validate_groups(self, *groups: SettingGroup) -> None:
        """Raise `InvalidInputError` with every invalid value in `groups`. A process calls this at start-up."""
        problems: list[Problem] = []
        for key, setting in self.get_schema().items():
            if setting.group in groups:
                try:
                    getattr(self, key)
                except InvalidInputError as error:
                    problems += error.problems
        if problems:
            raise InvalidInputError(problems[0].field, problems[0].message, *problems[1:])


def _read_settings_file(known_keys: Collection[str]) -> dict[str, Any]:
    path = get_home_directory() / "crashlab.toml"
    try:
        table = tomllib.loads(read_text(path, str(path))) if path.exists() else {}
    except tomllib.TOMLDecodeError as error:
        raise InvalidInputError(str(path), f"not valid TOML: {error}") from None
    for key in table:
        if key not in known_keys:
            suggestion = format_suggestion(key, known_keys)
            raise InvalidInputError(str(path), f"{key[:80]!r} is not a setting; {suggestion}")
    return table
