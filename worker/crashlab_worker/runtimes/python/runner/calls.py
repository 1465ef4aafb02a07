"""Resolves dotted names and builds the arguments of an op call."""

import difflib
import importlib
import re
import types
from contextlib import suppress
from typing import Any, Callable, Dict, List, Sequence, Set, Tuple

from .failures import InvalidCaseError
from .jobs import OpFields

_SIGNATURE_ERROR_PATTERN = (
    r"unexpected keyword|invalid combination of arguments|missing \d* ?required|positional arguments?\b"
    r"|multiple values for|only takes keyword|argument '\w+' (?:\(position \d+\) )?must be"
)


def resolve_attribute(root: Any, path: str, field: str) -> Any:
    """Return the attribute at the dotted `path` under `root`. Raises InvalidCaseError for `field` if it is missing."""
    attribute = root
    for name in path.split("."):
        if not hasattr(attribute, name) and isinstance(attribute, types.ModuleType):
            with suppress(ImportError):
                importlib.import_module(f"{attribute.__name__}.{name}")
        if not hasattr(attribute, name):
            close_matches = difflib.get_close_matches(name, dir(attribute), n=1)
            hint = f"; did you mean {close_matches[0]!r}?" if close_matches else ""
            raise InvalidCaseError(f"{field}: this release has no {name!r}{hint}")
        attribute = getattr(attribute, name)
    return attribute


def convert_values(value: Any, convert: Callable[[Any], Any]) -> Any:
    """Return a copy of the JSON `value` with `convert` applied to every nested value, innermost first."""
    if isinstance(value, list):
        value = [convert_values(item, convert) for item in value]
    elif isinstance(value, dict):
        value = {key: convert_values(item, convert) for key, item in value.items()}
    return convert(value)


def build_op_arguments(
    op: OpFields, tensors: Sequence[Any], convert: Callable[[Any], Any]
) -> Tuple[List[Any], Dict[str, Any]]:
    """Return the args and kwargs of `op`. Tensors not referenced by `{input: N}` are the leading arguments."""
    referenced_indices: Set[int] = set()

    def resolve_argument(value: Any) -> Any:
        if not (isinstance(value, dict) and list(value) == ["input"]):
            return convert(value)
        index = value["input"]
        if not isinstance(index, int) or not 0 <= index < len(tensors):
            raise InvalidCaseError(
                f"op: there is no input {index!r}; the case has {len(tensors)}, counted from 0"
            )
        referenced_indices.add(index)
        return tensors[index]

    args = convert_values(op["args"], resolve_argument)
    kwargs = {name: convert_values(value, resolve_argument) for name, value in op["kwargs"].items()}
    return [
        *(tensor for index, tensor in enumerate(tensors) if index not in referenced_indices),
        *args,
    ], kwargs


def is_signature_error(error: Exception) -> bool:
    """Return whether `error` means that the arguments do not match the op's signature, so that it never ran."""
    return isinstance(error, TypeError) and bool(re.search(_SIGNATURE_ERROR_PATTERN, str(error)))
