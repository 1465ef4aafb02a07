"""The result of extracting a case from a report's code, failure log or model."""

from dataclasses import dataclass, field
from typing import Any

from crashlab.domain.report import Inference


@dataclass(frozen=True)
class ExtractionResult:
    """The `fields` of an extracted case or, if `fields` is None, the `missing` information that is required."""

    fields: dict[str, Any] | None = None
    missing: list[str] = field(default_factory=list)
    inferred: list[Inference] = field(default_factory=list)
    code: str | None = None
    unbound: list[str] = field(default_factory=list)
