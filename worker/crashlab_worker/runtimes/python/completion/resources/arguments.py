"""Supplies the command-line arguments and environment variables that a script requires."""

import ast
import re
from collections.abc import Iterator
from typing import NamedTuple

from crashlab_worker.runtimes.completion import Stub
from crashlab_worker.runtimes.python.completion.resources.contents import format_scalar
from crashlab_worker.runtimes.python.completion.resources.context import ResourceContext
from crashlab_worker.runtimes.python.completion.resources.paths import relocate_path
from crashlab_worker.runtimes.python.completion.stubs import naming
from crashlab_worker.runtimes.python.completion.stubs.script_index import find_argument, get_callee_name
from crashlab_worker.runtimes.python.completion.stubs.tensors import format_quotation
from crashlab_worker.runtimes.python.completion.stubs.usages import Usage

# The environment variables that a distributed launcher sets for a single process. The sandbox has its own loopback
# interface.
LAUNCHER_VARIABLES = {
    "RANK": "0",
    "LOCAL_RANK": "0",
    "WORLD_SIZE": "1",
    "LOCAL_WORLD_SIZE": "1",
    "MASTER_ADDR": "127.0.0.1",
    "MASTER_PORT": "29500",
}
_SANDBOX_VARIABLE = re.compile(r"HOME|(?:PYTHON)?PATH|TMPDIR|LD_\w+|CUDA_VISIBLE_DEVICES")
_VARIABLE_NAME = re.compile(r"[A-Za-z_][A-Za-z0-9_]{0,99}")
_FLAG_TYPES = {"DEFINE_integer": "int", "DEFINE_float": "float", "DEFINE_string": "str", "DEFINE_enum": "str"}
_MAX_ARGUMENT_COUNT = 16


class _Value(NamedTuple):
    text: str
    evidence: str


def add_arguments(context: ResourceContext) -> None:
    if re.search(r"^sys\.argv(?:\[1:\])? ?=", context.code, re.MULTILINE):
        return
    entries = [*_list_parser_arguments(context), *_list_flags(context)] or list(
        _list_indexed_arguments(context)
    )
    words = []
    for name, value in entries:
        words += [name, value.text] if name.startswith("-") else [value.text]
        context.add_stub(Stub(name, value.text, value.evidence))
    if words:
        context.changes.statements += ["import sys", f"sys.argv[1:] = {words!r}"]


def _list_parser_arguments(context: ResourceContext) -> Iterator[tuple[str, _Value]]:
    for call in context.list_calls(r".*\.add_argument|click\.(?:option|argument)"):
        names = [
            name for argument in call.args if isinstance(name := context.evaluate_literal(argument), str)
        ]
        if not names or find_argument(call, "action", None) or find_argument(call, "is_flag", None):
            continue
        name, count = max(names, key=len), context.evaluate_argument(call, "nargs")
        is_required = context.evaluate_argument(call, "required") or not (
            name[0] == "-" or count in ("?", "*")
        )
        is_unset = context.evaluate_literal(default := find_argument(call, "default", None), default) is None
        if is_required or (
            is_unset and (context.plan.fills_optional_arguments or _find_stated_value(context, name))
        ):
            type_node = find_argument(call, "type", None)
            choices = context.evaluate_argument(call, "choices")
            value = _choose_value(context, name, ast.unparse(type_node) if type_node else "str", choices)
            yield name, value
            yield from [(name.lstrip("-"), value)] * (
                min(count, _MAX_ARGUMENT_COUNT) - 1 if type(count) is int else 0
            )


def _list_flags(context: ResourceContext) -> Iterator[tuple[str, _Value]]:
    for call in context.list_calls(rf".*\.(?:{'|'.join(_FLAG_TYPES)})"):
        name, default = context.evaluate_argument(call, "name", 0), find_argument(call, "default", 1)
        if isinstance(name, str) and context.evaluate_literal(default, default) is None:
            choices = context.evaluate_argument(call, "enum_values", 2)
            yield (
                f"--{name}",
                _choose_value(context, f"--{name}", _FLAG_TYPES[get_callee_name(call)], choices),
            )


def _list_indexed_arguments(context: ResourceContext) -> Iterator[tuple[str, _Value]]:
    # A script that checks `len(sys.argv)` has defaults, and one that uses `sys.executable` supplies its own
    # arguments.
    if re.search(r"if len\(sys\.argv\) (?:>|==)|sys\.executable", context.code):
        return
    nodes = {
        position: node
        for node in context.index.nodes
        if isinstance(node, ast.Subscript)
        and ast.unparse(node.value) in ("sys.argv", "argv")
        and type(position := context.evaluate_literal(node.slice)) is int
        and 0 < position <= _MAX_ARGUMENT_COUNT
    }
    for position in range(1, max(nodes, default=0) + 1):
        value = _choose_read_value(context, nodes.get(position), f"argument{position}")
        yield f"sys.argv[{position}]", value


def add_variables(context: ResourceContext) -> None:
    """Set the variables that the script reads without a default and never sets, and those in the plan."""
    reads: dict[str, ast.expr | None] = dict.fromkeys(context.plan.variables)
    for node in context.index.nodes:
        name = _get_required_variable(context, node) if isinstance(node, ast.expr) else None
        if name and isinstance(node, ast.expr):
            is_handled = re.search(
                rf"""{name}['"](?:\] ?=[^=]| (?:not )?in )|setdefault\(.{name}""", context.code
            )
            if name in reads or not is_handled:
                reads[name] = node
    for name, read in reads.items():
        if name in context.submission.case.env or _SANDBOX_VARIABLE.fullmatch(name):
            continue
        if name in LAUNCHER_VARIABLES:
            value = _Value(LAUNCHER_VARIABLES[name], "a launcher sets it for a single process")
        else:
            value = _choose_read_value(context, read, name)
        context.changes.variables[name] = value.text
        context.add_stub(Stub(f"${name}", value.text, value.evidence))


def _get_required_variable(context: ResourceContext, node: ast.expr) -> str | None:
    name = None
    match node:
        case ast.Subscript(ctx=ast.Load()) if ast.unparse(node.value).endswith("environ"):
            name = context.evaluate_literal(node.slice)
        case ast.Call(args=[argument], keywords=[]) if re.search(
            r"(?:getenv|environ\.get)$", ast.unparse(node.func)
        ):
            is_converted = get_callee_name(context.index.parents[node]) in ("int", "float", "join", "Path")
            name = context.evaluate_literal(argument) if is_converted else None
    return name if isinstance(name, str) and _VARIABLE_NAME.fullmatch(name) else None


def _choose_read_value(context: ResourceContext, node: ast.expr | None, name: str) -> _Value:
    """Return a value for the string `node`, from its conversion and from the variable that receives it."""
    parent = context.index.parents[node] if node else None
    type_name = get_callee_name(parent) if parent else ""
    is_converted = type_name in ("int", "float") and isinstance(parent, ast.Call)
    usage = context.trace_result(parent if is_converted and isinstance(parent, ast.Call) else node)
    usage.names.append(name.lower())
    stated_value = next(
        filter(None, (_find_stated_value(context, alias) for alias in (name, *usage.names))), None
    )
    return stated_value or _invent_value(context, usage, type_name if is_converted else "str")


def _choose_value(context: ResourceContext, name: str, type_name: str, choices: object) -> _Value:
    if stated_value := _find_stated_value(context, name):
        return stated_value
    if isinstance(choices, list | tuple) and choices:
        return _Value(str(choices[0]), "it is the first choice of a required argument")
    attribute = name.lstrip("-").replace("-", "_")
    reads = (
        node for node in context.index.nodes if isinstance(node, ast.Attribute) and node.attr == attribute
    )
    usage = context.trace_result(next(reads, None), attribute)
    usage.names.insert(0, attribute)
    return _invent_value(context, usage, type_name)


def _find_stated_value(context: ResourceContext, name: str) -> _Value | None:
    """Return the value of the option or variable `name` in a command or a sentence of the report."""
    if name.startswith("-") or name.isupper():
        separator = "[ =]" if name.startswith("-") else "="
        pattern = rf"(?<![\w'\"-]){re.escape(name)}{separator}['\"]?([\w./~][\w./:,~-]*)"
        for match in re.finditer(pattern, context.facts.text):
            line = context.facts.text[context.facts.text.rfind("\n", 0, match.start()) + 1 : match.end()]
            if re.search(r"python|\.py\b|export |`", line) and "usage:" not in line:
                return _Value(relocate_path(match[1].rstrip(".,")), format_quotation(match[0]))
    fact = context.facts.find_scalar(name.lstrip("-"))
    if fact and fact.source != "code" and isinstance(fact.value, int | float | str):
        return _Value(str(fact.value), format_quotation(fact.evidence))
    return None


def _invent_value(context: ResourceContext, usage: Usage, type_name: str) -> _Value:
    evidence = "the code requires it and the report gives no value"
    source = format_scalar(context, usage)
    value = context.evaluate_literal(ast.parse(source, mode="eval").body) if source else None
    if type_name in ("int", "float"):
        is_valid = type(value) is int or (type(value) is float and type_name == "float")
        return _Value(str(value if is_valid else 2 + context.plan.variant % 2), evidence)
    # Use a numeric `value` even without a visible conversion, since the script may pass the string to `int` later.
    is_usable = isinstance(value, str) or (value is not None and not usage.has_name(naming.PATH))
    return _Value(str(value) if is_usable else usage.names[0], evidence)
