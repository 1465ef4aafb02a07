"""`ResourcePlan`, from which the resource stage generates its stubs, and `ScriptChanges`, which holds them."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from crashlab.languages.edits import SourceEdit
from crashlab_worker.runtimes.completion import Stub


@dataclass(frozen=True)
class ArraySpec:
    """An array in a stub file, or an input of a stub model."""

    shape: tuple[int, ...]
    dtype: str = "float32"
    # Both bounds are inclusive.
    value_range: tuple[float, float] | None = None
    has_stated_shape: bool = False
    has_stated_dtype: bool = False
    # Error messages report a model's input as the expected value, and an array as the actual value.
    is_model_input: bool = False
    evidence: str = field(default="", compare=False)


@dataclass(frozen=True)
class ResourcePlan:
    """The decisions derived from earlier trials. Everything else is inferred from the script and the report."""

    # False leaves the script unchanged, for a report whose error is that a resource is missing.
    is_enabled: bool = True
    # The keys of the calls that failed to read a file.
    failed_calls: frozenset[str] = frozenset()
    # Files that an unrecognized call reads, and directories that one writes to.
    paths: tuple[str, ...] = ()
    directories: tuple[str, ...] = ()
    # The repaired arrays, keyed by `Usage.path`.
    arrays: Mapping[str, ArraySpec] = field(default_factory=dict)
    # Keys and columns that a stub file lacked.
    keys: tuple[str, ...] = ()
    variables: tuple[str, ...] = ()
    added_packages: tuple[str, ...] = ()
    mocked_modules: tuple[str, ...] = ()
    # Whether command-line options that default to None get values too.
    fills_optional_arguments: bool = False
    # Whether stub datasets have the length of the real ones.
    is_full_size: bool = False
    # Selects among the architectures or ops that the report suggests for a missing model.
    model_index: int = 0
    # Selects the seed, the invented sizes and the range of invented integers.
    variant: int = 0


@dataclass
class ScriptChanges:
    edits: list[SourceEdit] = field(default_factory=list)
    # Statements that run after the script's leading imports.
    statements: list[str] = field(default_factory=list)
    stubs: list[Stub] = field(default_factory=list)
    variables: dict[str, str] = field(default_factory=dict)
    # Each array and the stub that contains it, keyed by `Usage.path`.
    arrays: dict[str, tuple[ArraySpec, Stub]] = field(default_factory=dict)
