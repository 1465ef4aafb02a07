"""The values that a stub can have, and the `StubPlan` from which a candidate's script is generated."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Literal

# A fixed size, or the name of a size that all stubs share. See `sizes.py`.
type Dimension = int | str
type Shape = tuple[Dimension, ...]
type Layout = Literal["contiguous", "transposed", "channels_last"]
type Architecture = Literal["described", "dense", "convolutional", "recurrent", "attention"]


@dataclass(frozen=True)
class _Value:
    evidence: str = field(default="", compare=False, kw_only=True)
    # Whether the report gives the value, or for a tensor its fixed dimensions. Repairs leave those unchanged.
    is_stated: bool = field(default=False, kw_only=True)


@dataclass(frozen=True)
class Tensor(_Value):
    shape: Shape
    dtype: str = "float32"
    # The name of the macro that creates the value.
    factory: str = "tensor"
    # The exclusive upper bound of integer elements.
    bound: int = 2
    value_range: tuple[float, float] | None = None
    has_stated_dtype: bool = False
    requires_gradient: bool = False
    layout: Layout = "contiguous"

    @property
    def is_integer(self) -> bool:
        return "int" in self.dtype or self.dtype == "bool"


@dataclass(frozen=True)
class Size(_Value):
    name: str


@dataclass(frozen=True)
class Constant(_Value):
    # Equally valid Python expressions. `StubPlan.variant` selects one.
    sources: tuple[str, ...]

    def get_source(self, variant: int) -> str:
        return self.sources[variant % len(self.sources)]


@dataclass(frozen=True)
class Model(_Value):
    architecture: Architecture
    output_size: Dimension = "classes"
    # Replaces the input shape that is inferred from the calls and the report.
    input_shape: Shape | None = None


@dataclass(frozen=True)
class Composite(_Value):
    """A container or function. Its members are stubs in turn."""

    kind: Literal["namespace", "mapping", "tuple", "list", "iterator", "loader", "dataset", "function"]
    # The length of a tuple, if it differs from the number of variables that unpack it.
    length: int = 0


@dataclass(frozen=True)
class Instance(_Value):
    """An object that a macro of a toolkit's template creates, such as `optimizer`."""

    macro: str


type Value = Tensor | Size | Constant | Model | Composite | Instance


@dataclass(frozen=True)
class StubPlan:
    """The decisions that distinguish one candidate from another. Everything else is inferred."""

    # Source code that is appended to the script.
    calls: str = ""
    # The values that replace the inferred ones, keyed by `Usage.path`.
    overrides: Mapping[str, Value] = field(default_factory=dict)
    sizes: Mapping[str, int] = field(default_factory=dict)
    # Names, and `Class.attribute` paths, that only a trial showed to be undefined.
    extra_names: tuple[str, ...] = ()
    # The attributes and keys of stubs that only a trial showed to be missing, each with the path of its owner.
    extra_members: tuple[tuple[str, str], ...] = ()
    missing_modules: tuple[str, ...] = ()
    # The normalized source of each statement that is replaced with `pass`.
    dropped_statements: tuple[str, ...] = ()
    # Selects the seed, and the value of each invented scalar and size.
    variant: int = 0
    is_scaled: bool = False

    def with_value(self, path: str, value: Value) -> StubPlan:
        return replace(self, overrides={**self.overrides, path: value})

    def with_size(self, name: str, size: int) -> StubPlan:
        return replace(self, sizes={**self.sizes, name: size})
