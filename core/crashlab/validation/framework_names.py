"""Validates framework names outside a case, where aliases are not accepted."""

from collections.abc import Iterable
from typing import TYPE_CHECKING, Literal

from crashlab.frameworks.registry import list_framework_names
from crashlab.primitives.errors import InvalidInputError
from crashlab.primitives.user_model import format_suggestion

# A Pydantic type for request parameters.
if TYPE_CHECKING:
    # A type checker cannot evaluate a Literal that is built at run time.
    RegisteredFrameworkName = str
else:
    RegisteredFrameworkName = Literal[*list_framework_names()]


def validate_framework_keys(keys: Iterable[str], field: str) -> None:
    """Raise `InvalidInputError` unless each of the `keys` of the table at `field` is a framework name."""
    names = list_framework_names()
    for key in keys:
        if key not in names:
            raise InvalidInputError(f"{field}.{key}", f"is not a framework; {format_suggestion(key, names)}")
