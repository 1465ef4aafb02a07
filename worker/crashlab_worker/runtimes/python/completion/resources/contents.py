"""Generates the source of a stub file's content from how the script uses what it reads."""

import ast
import re

from crashlab_worker.runtimes.python.completion.resources.context import ResourceContext, describe_array
from crashlab_worker.runtimes.python.completion.stubs import naming
from crashlab_worker.runtimes.python.completion.stubs.script_index import get_callee_name
from crashlab_worker.runtimes.python.completion.stubs.usages import Usage
from crashlab_worker.runtimes.python.completion.stubs.values import Constant, Instance, Size, Tensor

_MAX_DEPTH = 5
_LIST_LENGTH = 8
_TEXT_COLUMN = re.compile(
    r"(?i)\w*(?:text|sentence|review|title|question|answer|context|prompt|comment|tweet|content|summary|article"
    r"|document|premise|hypothesis|description|message|name)s?\d?"
)
_LABEL_COLUMN = re.compile(r"(?i)\w*(?:class|category|sentiment|outcome|_id|count)|id|is_\w+")
_COLUMN_METHOD = re.compile(r"drop|pop|groupby|sort_values|set_index|remove_columns|rename_column|get")
_COLUMN_KEYWORD = re.compile(
    r"usecols|parse_dates|index_col|columns|subset|label_name|[xy]_col|input_columns"
)


def list_keys(context: ResourceContext, usage: Usage) -> dict[str, Usage]:
    """Return the usage of each string key that the script reads from `usage`."""
    keys = {key: item for key, item in usage.items.items() if isinstance(key, str)}
    for call in usage.attributes["get"].calls if "get" in usage.attributes else ():
        if len(call.args) == 1 and isinstance(key := context.evaluate_literal(call.args[0]), str):
            keys.setdefault(key, context.trace_result(call, key))
    return keys


def format_mapping(context: ResourceContext, usage: Usage, array_format: str = "{}", depth: int = 0) -> str:
    """Return the source of a dict with the keys that `usage` needs. `array_format` converts each array."""
    keys = list_keys(context, usage)
    keys |= {key: usage.ensure_item(key) for key in context.plan.keys if key not in keys}
    entries = (
        f"{key!r}: {format_content(context, item, array_format, depth + 1)}" for key, item in keys.items()
    )
    return f"{{{', '.join(entries)}}}"


def format_content(context: ResourceContext, usage: Usage, array_format: str = "{}", depth: int = 0) -> str:
    """Return the source of nested dicts, lists, scalars and arrays that suit `usage`."""
    if depth > _MAX_DEPTH:
        return "None"
    if list_keys(context, usage) or "keywords" in usage.contexts or (context.plan.keys and not depth):
        return format_mapping(context, usage, array_format, depth)
    value = context.inference.get_value(usage)
    if usage.unpack_count and not isinstance(value, Tensor):
        items = (usage.ensure_item(position) for position in range(usage.unpack_count))
        return f"[{', '.join(format_content(context, item, array_format, depth + 1) for item in items)}]"
    if usage.element and (list_keys(context, usage.element) or usage.element.unpack_count):
        element = format_content(context, usage.element, array_format, depth + 1)
        return f"[{element} for _ in range({_LIST_LENGTH})]"
    if usage.has_attribute(naming.MAPPING_ATTRIBUTE) or (usage.has_name(naming.CONFIG) and not depth):
        return "{}"
    scalar = format_scalar(context, usage) if depth else None
    return scalar or array_format.format(context.format_array(context.choose_array(usage)))


def format_scalar(context: ResourceContext, usage: Usage) -> str | None:
    """Return the source of the number, string or shape that `usage` most likely is, or None for another value."""
    match value := context.inference.get_value(usage):
        case Constant():
            return value.get_source(context.plan.variant)
        case Size(name=name):
            return str(context.inference.sizes.resolve_dimension(name))
        case Instance(macro="shape"):
            return repr(
                list(context.inference.sizes.resolve_shape(context.inference.infer_shape_value(usage)))
            )
        case Instance(macro="device" | "dtype" as macro):
            return repr(context.submission.case.device if macro == "device" else "float32")
    return None


def describe_content(context: ResourceContext, usage: Usage) -> str:
    if keys := [*list_keys(context, usage), *context.plan.keys]:
        return f"invented values for {', '.join(list(dict.fromkeys(keys))[:6])}"
    return "random values" if usage.unpack_count else describe_array(context.choose_array(usage))


def list_columns(context: ResourceContext, call: ast.Call | None) -> dict[str, str]:
    """Return the kind, as for `write_stub_csv`, of each column that the script names.

    Tables pass through too many methods to trace, so every string subscript that is never assigned counts.
    """
    names: list[str] = []
    assigned_names: set[str] = set()
    for node in context.index.nodes:
        if isinstance(node, ast.Subscript) and "environ" not in ast.unparse(node.value)[-10:]:
            keys = _list_strings(context, getattr(node.slice, "elts", [node.slice])[-1])
            keys = _list_strings(context, node.slice) or keys
            if isinstance(node.ctx, ast.Store):
                assigned_names.update(key for key in keys if not _is_read_in_statement(context, node, key))
            else:
                names += [key for key in keys if key not in assigned_names]
        elif isinstance(node, ast.keyword) and _COLUMN_KEYWORD.fullmatch(node.arg or ""):
            names += _list_strings(context, node.value)
        elif isinstance(node, ast.Call) and node.args and _COLUMN_METHOD.fullmatch(get_callee_name(node)):
            names += _list_strings(context, node.args[0])
    attributes = context.trace_result(call).attributes
    names += [name for name in attributes if _get_column_kind(name) != "float" and not attributes[name].calls]
    return {name: _get_column_kind(name) for name in (*names, *context.plan.keys)}


def _list_strings(context: ResourceContext, node: ast.expr) -> list[str]:
    value = context.evaluate_literal(node)
    return [item for item in (value if isinstance(value, list) else [value]) if isinstance(item, str)]


def _is_read_in_statement(context: ResourceContext, target: ast.Subscript, key: str) -> bool:
    statement = context.index.find_ancestor(target, ast.Assign)
    return statement is None or repr(key) in ast.unparse(statement.value)


def _get_column_kind(name: str) -> str:
    if naming.LABEL.fullmatch(name) or _LABEL_COLUMN.fullmatch(name):
        return "label"
    if naming.PATH.fullmatch(name) or naming.IMAGE.fullmatch(name):
        return "{}.png"
    if re.fullmatch(r"(?i)\w*date|datetime|timestamp", name):
        return "date"
    return "example text number {}" if _TEXT_COLUMN.fullmatch(name) else "float"
