"""The `Case` model: what to run, on which framework release and under which limits."""

import re
from collections.abc import Callable, Mapping
from typing import Annotated, Any, Literal, Self, get_args

from pydantic import AfterValidator, BeforeValidator, Field, WithJsonSchema, model_validator

from crashlab.primitives.serialization import FloatLiteral
from crashlab.primitives.units import (
    MiB,
    TiB,
    format_size,
    parse_dtype,
    parse_duration,
    parse_shape,
    parse_size,
)
from crashlab.primitives.user_model import UserModel, format_suggestion

# `frameworks.registry` lists the valid names and `validate_submission` enforces them. In the OpenAPI document,
# the API replaces this format with an enum of those names.
FRAMEWORK_NAME_FORMAT = "framework-name"
FrameworkName = Annotated[str, WithJsonSchema({"type": "string", "format": FRAMEWORK_NAME_FORMAT})]
Device = Literal["cpu", "cuda"]
System = Literal["linux", "windows"]
Action = Literal["load", "infer", "train"]
Subject = Literal["model", "op", "script"]

MAX_STEPS = 10_000_000
_SUBJECTS: tuple[Subject, ...] = get_args(Subject)


def _build_choice_validator(choices: Any, **aliases: str) -> BeforeValidator:
    """Return a validator that maps text to a member of the Literal `choices`, directly or through `aliases`."""

    def parse_choice(value: Any) -> str:
        choice = str(value).strip().lower()
        choice = aliases.get(choice.replace(" ", ""), choice)
        if choice not in get_args(choices):
            raise ValueError(
                f"{choice[:40]!r} is not a valid choice; {format_suggestion(choice, get_args(choices))}"
            )
        return choice

    return BeforeValidator(parse_choice)


def _build_text_validator(parse: Callable[[str], Any]) -> BeforeValidator:
    return BeforeValidator(lambda value: parse(value) if isinstance(value, str) else value)


def _restore_scalar_text(value: Any) -> Any:
    """Return the source text of a scalar that YAML or JSON parsed as a number or a boolean."""
    if isinstance(value, FloatLiteral):
        return value.source_text
    if isinstance(value, bool):
        return str(value).lower()
    return str(value) if isinstance(value, int | float) else value


def _build_size_validator(min_size: int) -> AfterValidator:
    def validate_size(size: int) -> int:
        if not min_size <= size <= TiB:
            unit_hint = "; give a unit, as in 4GiB" if size < MiB else ""
            raise ValueError(f"{format_size(size)} is outside {format_size(min_size)} to 1 TiB{unit_hint}")
        return size

    return AfterValidator(validate_size)


def _wrap_in_list(value: Any) -> Any:
    return [value] if isinstance(value, dict | str) else value


def _normalize_tensor_list(value: Any) -> Any:
    """Return `value` as a list of tensors. A list of integers, such as `[1, 3, 224, 224]`, is one shape."""
    is_shape = isinstance(value, list) and value and all(isinstance(size, int) for size in value)
    return [value] if is_shape else _wrap_in_list(value)


def _validate_storable_text(text: str) -> str:
    if re.search(r"[\x00\ud800-\udfff]", text):
        raise ValueError("contains a NUL or half of a surrogate pair")
    return text


def _validate_variable_name(name: str) -> str:
    if not re.fullmatch(r"[A-Za-z_][A-Za-z0-9_]{0,99}", name):
        raise ValueError("is not the name of an environment variable")
    return name


Text = Annotated[
    str,
    Field(max_length=4096),
    BeforeValidator(_restore_scalar_text),
    AfterValidator(_validate_storable_text),
]
Name = Annotated[
    str,
    Field(min_length=1, max_length=200),
    BeforeValidator(_restore_scalar_text),
    AfterValidator(_validate_storable_text),
]
Size = Annotated[int, Field(ge=-TiB, le=2**63), _build_text_validator(parse_size)]
Shape = Annotated[
    list[Annotated[int, Field(ge=0, lt=2**63)]], Field(max_length=32), _build_text_validator(parse_shape)
]
Dtype = Annotated[str, _build_text_validator(parse_dtype)]
Seconds = Annotated[float, Field(ge=1, le=6 * 3600), _build_text_validator(parse_duration)]
Threads = Annotated[int, Field(ge=1, le=512)]
Finite = Annotated[float, Field(allow_inf_nan=False)]


class Tensor(UserModel):
    """An input: random data with `shape`, or a `.npy` file. `dtype` defaults to the type that the model expects."""

    shape: Shape | None = None
    dtype: Dtype | None = None
    permute: Shape | None = None
    range: tuple[Finite, Finite] | None = None
    file: Name | None = None

    @model_validator(mode="before")
    @classmethod
    def _expand_bare_shape(cls, data: Any) -> Any:
        return {"shape": data} if isinstance(data, list | str) else data

    @model_validator(mode="after")
    def _validate_consistency(self) -> Self:
        if self.shape is None and self.file is None:
            raise ValueError("`shape` or `file` is required")
        if self.permute is not None:
            rank = len(self.permute if self.shape is None else self.shape)
            if sorted(self.permute) != list(range(rank)):
                raise ValueError(f"permute must list each of the axes 0 to {rank - 1} once")
        if self.range and self.range[0] > self.range[1]:
            raise ValueError("range must be [low, high]")
        return self


class Op(UserModel):
    """One operation, called on the case's inputs. Python frameworks use `args` and `kwargs`; DL4J the rest."""

    name: Name
    args: list[Any] = Field(default_factory=list)
    kwargs: dict[str, Any] = Field(default_factory=dict)
    iargs: list[Annotated[int, Field(ge=-(2**63), lt=2**63)]] = Field(default_factory=list)
    targs: list[float] = Field(default_factory=list)
    bargs: list[bool] = Field(default_factory=list)
    outputs: Annotated[list[Tensor], BeforeValidator(_normalize_tensor_list)] = Field(default_factory=list)

    @model_validator(mode="before")
    @classmethod
    def _expand_bare_name(cls, data: Any) -> Any:
        return {"name": data} if isinstance(data, str) else data


class Limits(UserModel):
    """Sizes are in bytes and `timeout` is in seconds. An unset limit comes from the report, then the defaults."""

    memory: Annotated[Size, _build_size_validator(64 * MiB)] | None = None
    timeout: Seconds | None = None
    heap: Annotated[Size, _build_size_validator(16 * MiB)] | None = None
    off_heap: Annotated[Size, _build_size_validator(MiB)] | None = None
    gpu_memory: Annotated[Size, _build_size_validator(256 * MiB)] | None = None
    shm: Annotated[Size, _build_size_validator(MiB)] | None = None
    cpus: Annotated[int, Field(ge=1, le=1024)] | None = None


_Action = Annotated[
    Action, _build_choice_validator(Action, inference="infer", predict="infer", training="train", fit="train")
]


class Case(UserModel):
    """What to run, and how. If only `report` is set, the other fields are read from the report."""

    title: Text | None = None
    framework: Annotated[FrameworkName, BeforeValidator(_restore_scalar_text)] | None = None
    version: Name | None = None
    build: Name | None = None
    runtime: Name | None = None
    device: Annotated[Device, _build_choice_validator(Device, gpu="cuda")] = "cpu"
    os: Annotated[System, _build_choice_validator(System, win="windows")] = "linux"
    model: Any = Field(default=None, description="A file's name, or the config itself")
    op: Op | None = None
    script: str | None = Field(default=None, description="A file's name, or the code itself")
    inputs: Annotated[list[Tensor], Field(max_length=10_000), BeforeValidator(_normalize_tensor_list)] = (
        Field(default_factory=list)
    )
    action: _Action = "infer"
    steps: int = Field(default=1, ge=1, le=MAX_STEPS)
    concurrency: int = Field(default=1, ge=1, le=256)
    seed: int = Field(default=0, ge=0, lt=2**31)
    trials: int = Field(default=3, ge=1, le=100)
    memory_check: bool = Field(default=False, description="Whether a pass is checked for memory errors")
    limits: Limits = Field(default_factory=Limits)
    packages: Annotated[list[Name], Field(max_length=50), BeforeValidator(_wrap_in_list)] = Field(
        default_factory=list
    )
    settings: dict[Name, Any] = Field(default_factory=dict, max_length=50)
    env: dict[Annotated[str, AfterValidator(_validate_variable_name)], Text] = Field(
        default_factory=dict, max_length=100
    )
    report: str | None = Field(default=None, description="A file's name, or the report's text")

    @model_validator(mode="after")
    def _validate_subject(self) -> Self:
        subjects = [name for name in _SUBJECTS if getattr(self, name) is not None]
        if len(subjects) > 1:
            raise ValueError(f"give only one of model, op and script, not {' and '.join(subjects)}")
        if not subjects and self.report is None:
            raise ValueError("give a model, an op or a script, or a report to read one from")
        if self.model is not None and not isinstance(self.model, str | dict | list):
            raise ValueError("model must be a file's name or a config")
        return self

    @property
    def subject(self) -> Subject | None:
        """The name of the field that holds what is run, or None if the case has only a report."""
        return next((name for name in _SUBJECTS if getattr(self, name) is not None), None)

    def to_dict(self) -> dict[str, Any]:
        """Return the explicitly set fields as plain data that `parse` accepts."""
        return self.model_dump(exclude_unset=True, exclude_none=True)

    def with_fields(self, **changes: Any) -> Case:
        """Return a validated copy with `changes` applied, as by `merge_fields`."""
        return Case.parse(merge_fields(self.to_dict(), changes))


def merge_fields(base: Mapping[str, Any], changes: Mapping[str, Any]) -> dict[str, Any]:
    """Return `base` updated with `changes`. `limits`, `settings` and `env` merge by key, and None removes a key."""
    merged_fields = {**base, **changes}
    for name in ("limits", "settings", "env"):
        if isinstance(base.get(name), dict) and isinstance(changes.get(name), dict):
            merged_table = {**base[name], **changes[name]}
            merged_fields[name] = {key: value for key, value in merged_table.items() if value is not None}
    return merged_fields
