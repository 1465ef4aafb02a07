"""Reads error rules: functions that make the call that an error message describes, from the values in that message.

A rule is a function in a library file that is marked with `rebuilds_error`. The worker parses the file and never
imports it. The rule, the file's imports and the definitions that it uses are copied into the generated script.
"""

import ast
import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Any

_FIELD = re.compile(r"\{(\w+):([a-z]+)\}")


def _parse_shape(text: str) -> tuple[int | None, ...]:
    sizes = re.findall(r"-?\d{1,18}|\?|None", text)
    return tuple(int(size) if size[-1].isdigit() else None for size in sizes)


# The regex and the parser of each field type.
_FIELD_TYPES: Mapping[str, tuple[str, Callable[[str], object]]] = {
    "int": (r"-?\d{1,18}", int),
    "shape": (r"[\[({](?:[\d?,\s-]|None){0,120}[\])}]", _parse_shape),
    "word": (r"[A-Za-z]\w{0,80}", str),
    "name": (r"(?:[\w/][\w./:-]{0,300})?\w", str),
}


@dataclass(frozen=True)
class ErrorPattern:
    """A regex in which a space matches any whitespace or none, and `{name:type}` is a field of `_FIELD_TYPES`.

    A named group is a field whose value is its text. The text that is searched has no backticks.
    """

    regex: re.Pattern[str]
    field_types: Mapping[str, str]

    def read_fields(self, match: re.Match[str]) -> dict[str, object]:
        return {
            name: _FIELD_TYPES[self.field_types.get(name, "name")][1](text)
            for name, text in match.groupdict().items()
            if text is not None
        }


@dataclass(frozen=True)
class ErrorRule:
    library: Path
    function_name: str
    required_parameters: tuple[str, ...]
    optional_parameters: tuple[str, ...]
    patterns: tuple[ErrorPattern, ...]


@dataclass(frozen=True, kw_only=True)
class ErrorTable:
    # The files that contain a framework's rules and the definitions that those use.
    libraries: tuple[Path, ...]
    # Patterns for the arguments that are printed near a message, such as the op. Earlier ones take precedence.
    context_patterns: tuple[str, ...] = ()
    # The `settings` of each generated case.
    settings: Mapping[str, Any] = field(default_factory=dict)


def rebuilds_error[Function](*patterns: str) -> Callable[[Function], Function]:
    """Mark a function as the rule for the messages that match one of `patterns`, which are `ErrorPattern` literals.

    Every operand that decides the error must come from a field, so a message without operands has no rule.
    """
    return lambda function: function


@cache
def compile_error_pattern(pattern: str) -> ErrorPattern:
    regex = _FIELD.sub(
        lambda match: f"(?P<{match[1]}>{_FIELD_TYPES[match[2]][0]})", pattern.replace(" ", r"\s*+")
    )
    return ErrorPattern(re.compile(regex), dict(_FIELD.findall(pattern)))


@cache
def list_rules(library: Path) -> tuple[ErrorRule, ...]:
    return tuple(_iterate_rules(library))


def _iterate_rules(library: Path) -> Iterator[ErrorRule]:
    for node in ast.parse(library.read_text()).body:
        match node:
            case ast.FunctionDef(decorator_list=[ast.Call(args=patterns)]):
                names = tuple(argument.arg for argument in node.args.args)
                required_count = len(names) - len(node.args.defaults)
                yield ErrorRule(
                    library,
                    node.name,
                    names[:required_count],
                    names[required_count:],
                    tuple(compile_error_pattern(ast.literal_eval(pattern)) for pattern in patterns),
                )


def list_imports(library: Path) -> list[str]:
    """Return the `import` statements of `library`. Its `from` imports name definitions that are copied instead."""
    return [ast.unparse(node) for node in ast.parse(library.read_text()).body if isinstance(node, ast.Import)]
