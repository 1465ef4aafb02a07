"""`Plan`: every decision from which a completed Java script is generated."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

INFERRED_TYPE = "var"


class Conversion(NamedTuple):
    """A type error in the reporter's code, on the line whose stripped text is `line`."""

    line: str
    source_type: str
    target_type: str


@dataclass(frozen=True)
class Scale:
    repetition_count: int = 1
    # The number of pool threads, or 0 for no pool.
    thread_count: int = 0
    # Whether the threads run concurrently. Otherwise they run sequentially and remain alive.
    is_concurrent: bool = False
    # Whether all statements are repeated, as opposed to those from the failing call onwards.
    includes_setup: bool = False
    # The size to which stub data grows, or 0 for the default sizes.
    data_bytes: int = 0
    evidence: str = ""


@dataclass(frozen=True)
class Plan:
    # Selects each invented value from its alternatives.
    variant: int = 0
    # Whether to run the objects that the code builds and never runs.
    adds_calls: bool = True
    # Undefined variables, and methods with `()`.
    names: frozenset[str] = frozenset()
    classes: frozenset[str] = frozenset()
    files: frozenset[str] = frozenset()
    # The types that the compiler required, by stub name.
    types: Mapping[str, str] = field(default_factory=dict)
    conversions: frozenset[Conversion] = frozenset()
    declares_exceptions: bool = False
    # Whether a failed assertion is ignored, so that the statements after it run.
    ignores_assertions: bool = False
    # Whether the statements after the last call that the report's stack shows are removed.
    ends_at_reported_call: bool = False
    # The values that the report's error message implies for all invented sizes and extents, and for single names.
    size: int | None = None
    extent: int | None = None
    numbers: Mapping[str, int] = field(default_factory=dict)
    scale: Scale = Scale()
    # Private to the framework's `StubFactory`.
    hints: Any = None
