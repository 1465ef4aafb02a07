"""Parses untrusted JSON and YAML with size limits. Errors include the line and column."""

import json
import re
from typing import Any, NoReturn, Self

import yaml

from crashlab.primitives.errors import InvalidInputError
from crashlab.primitives.units import MiB, format_size

MAX_DEPTH = 100
MAX_VALUES = 4_000_000
MAX_YAML_CHARACTERS = 2 * MiB
_MAX_YAML_KEYS = 500_000
# Hints for copy-and-paste artifacts, which the parsers' own messages do not identify.
_HINTS = {
    r"^```": "remove the Markdown fence (```)",
    r"^ *//": "remove the // comment",
    "\N{NO-BREAK SPACE}": "replace its no-break spaces with plain ones",
    "[\N{LEFT DOUBLE QUOTATION MARK}\N{RIGHT DOUBLE QUOTATION MARK}]": "replace its curly quotes with straight ones",
}
_JSON_HINTS = {**_HINTS, r",\s{0,99}[}\]]": "remove the comma after the last item"}
_YAML_HINTS = {**_HINTS, r"^ *\t": "indent with spaces, not tabs"}


class FloatLiteral(float):
    """A float that retains its source text, so that an unquoted `version: 2.10` is not read as 2.1."""

    __slots__ = ("source_text",)
    source_text: str

    def __new__(cls, source_text: str) -> Self:
        number = super().__new__(cls, source_text)
        number.source_text = str(source_text)
        return number


class _YamlLoader(yaml.CSafeLoader):
    """Resolves only JSON's scalars. YAML 1.1 would read `0x3` as 3, `1:30` as 90 and `1e-3` as a string."""

    yaml_implicit_resolvers: dict[Any, Any] = {}  # noqa: RUF012
    _key_count = 0

    def flatten_mapping(self, node: yaml.MappingNode) -> None:
        # Each `<<` copies a mapping's keys during loading, before `_check_document_size` can run.
        super().flatten_mapping(node)
        self._key_count += len(node.value)
        if self._key_count > _MAX_YAML_KEYS:
            raise ValueError(f"merge keys expand the document to more than {_MAX_YAML_KEYS:,} keys")

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        seen_keys = set()
        for key, _ in node.value:
            if isinstance(key, yaml.ScalarNode):
                if key.value in seen_keys:
                    raise yaml.MarkedYAMLError(None, None, f"{key.value!r} is given twice", key.start_mark)
                seen_keys.add(key.value)
        return {str(key): value for key, value in super().construct_mapping(node, deep).items()}


for _tag, _pattern in {
    "null": r"~|null|Null|NULL|",
    "bool": r"true|True|TRUE|false|False|FALSE",
    "int": r"[-+]?(?:0|[1-9][0-9]{0,30})",
    "float": r"[-+]?(?:[0-9]+\.[0-9]*|\.[0-9]+|[0-9]+(?=[eE]))(?:[eE][-+]?[0-9]+)?",
    "merge": r"<<",
}.items():
    _YamlLoader.add_implicit_resolver(f"tag:yaml.org,2002:{_tag}", re.compile(rf"(?:{_pattern})\Z"), None)
_YamlLoader.add_constructor("tag:yaml.org,2002:float", lambda _, node: FloatLiteral(node.value))
_YamlLoader.add_constructor("tag:yaml.org,2002:int", lambda _, node: int(node.value))


def load_document(name: str, text: str, field: str) -> Any:
    """Parse `text` as YAML if `name` has a YAML suffix, or else as JSON."""
    return (load_yaml if name.lower().endswith((".yaml", ".yml")) else load_json)(text, field)


def load_json(text: str, field: str = "") -> Any:
    """Parse `text` as JSON. Raises `InvalidInputError` for `field`."""
    try:
        document = json.loads(text, parse_float=FloatLiteral, object_pairs_hook=_reject_duplicate_keys)
    except json.JSONDecodeError as error:
        location = f"line {error.lineno}, column {error.colno}"
        raise InvalidInputError(
            field, f"not valid JSON at {location}: {error.msg}{_find_hint(text, _JSON_HINTS)}"
        ) from None
    except RecursionError:
        _raise_depth_error(field)
    except ValueError as error:
        raise InvalidInputError(field, f"not valid JSON: {error}") from None
    _check_document_size(document, field)
    return document


def load_yaml(text: str, field: str = "") -> Any:
    """Parse `text` as YAML, using the faster JSON parser if possible. Raises `InvalidInputError` for `field`."""
    if text.lstrip().startswith(("{", "[")):
        try:
            return load_json(text, field)
        except InvalidInputError:
            if len(text) > MAX_YAML_CHARACTERS:
                raise
    if len(text) > MAX_YAML_CHARACTERS:
        raise InvalidInputError(field, f"YAML is limited to {format_size(MAX_YAML_CHARACTERS)}; use JSON")
    try:
        _check_yaml_depth(text, field)
        document = yaml.load(text, _YamlLoader)
    except yaml.MarkedYAMLError as error:
        mark = error.problem_mark
        location = f" at line {mark.line + 1}, column {mark.column + 1}" if mark else ""
        hint = _find_hint(text, _YAML_HINTS)
        raise InvalidInputError(field, f"not valid YAML{location}: {error.problem}{hint}") from None
    except RecursionError:
        _raise_depth_error(field)
    # PyYAML does not check that a value is valid for its tag.
    except (yaml.YAMLError, ValueError, LookupError, AttributeError, TypeError) as error:
        raise InvalidInputError(field, f"not valid YAML: {str(error).splitlines()[0]}") from None
    _check_document_size(document, field)
    return document


def _find_hint(text: str, hints: dict[str, str]) -> str:
    return next(
        (f"; {hint}" for pattern, hint in hints.items() if re.search(pattern, text, re.MULTILINE)), ""
    )


def _reject_duplicate_keys(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    mapping = dict(pairs)
    if len(mapping) < len(pairs):
        # Some Jackson configs repeat a key with the same value, which is not ambiguous.
        for key, value in pairs:
            if mapping[key] != value:
                raise ValueError(f"{key[:80]!r} is given twice")
    return mapping


def _check_yaml_depth(text: str, field: str) -> None:
    # libyaml's events are iterative, but building nodes from them recurses on the C stack.
    depth = 0
    for event in yaml.parse(text, _YamlLoader):
        depth += isinstance(event, yaml.CollectionStartEvent) - isinstance(event, yaml.CollectionEndEvent)
        if depth > MAX_DEPTH:
            _raise_depth_error(field)


def _check_document_size(document: Any, field: str) -> None:
    """Enforce `MAX_DEPTH` and `MAX_VALUES` breadth-first, which also bounds the expansion of YAML aliases."""
    level, value_count = [document], 0
    for _ in range(MAX_DEPTH + 1):
        next_level: list[Any] = []
        for value in level:
            if isinstance(value, dict):
                next_level += value.values()
            elif isinstance(value, list):
                next_level += value
            elif isinstance(value, str):
                value_count += len(value) // 16
            elif not isinstance(value, int | float | None):
                raise InvalidInputError(field, f"YAML's {type(value).__name__} values are not supported")
            if value_count + len(next_level) > MAX_VALUES:
                raise InvalidInputError(field, f"the document has more than {MAX_VALUES:,} values")
        if not next_level:
            return
        level, value_count = next_level, value_count + len(next_level)
    _raise_depth_error(field)


def _raise_depth_error(field: str) -> NoReturn:
    raise InvalidInputError(field, f"the document is nested more than {MAX_DEPTH} levels deep") from None
