"""Finds the tensors and layers that a report prints or writes out for a name, as opposed to only describing them."""

import ast
import re
from collections.abc import Iterator
from itertools import islice

from crashlab.languages.python.ast_parser import parse_python_ast
from crashlab_worker.runtimes.python.completion.stubs.tensors import format_quotation
from crashlab_worker.runtimes.python.completion.stubs.toolkit import StubToolkit
from crashlab_worker.runtimes.python.completion.stubs.usages import Usage
from crashlab_worker.runtimes.python.completion.stubs.values import Constant

# What separates a name from its value: in prose, in a printed model, in a log line and after a prompt.
_SEPARATOR = r"(?:`? (?:is|was|contains|holds)(?: an?| the)? `?|\): |`? ?[:=] ?`?|\n| (?=tensor\(|array\())"
_VALUE_START = r"(?=[A-Za-z][\w.]{0,60}\(|\[)"
_MAX_MENTION_COUNT = 20
_MAX_VALUE_CHARACTERS = 2000
_MAX_END_COUNT = 60
_PRINTED_KEYWORDS = ("grad_fn", "device")


def find_stated_value(
    usage: Usage, text: str, toolkit: StubToolkit, has_integer_dtype: bool
) -> Constant | None:
    """Return the array or layer that `text` gives for `usage`.

    A flat list of integers is more often a shape, so it counts only if `usage` is known to hold integers.
    """
    for node, evidence in _list_stated_expressions(usage, text):
        if source := _format_expression(node, usage, toolkit, has_integer_dtype):
            return Constant((source,), is_stated=True, evidence=format_quotation(evidence))
    return None


def _list_stated_expressions(usage: Usage, text: str) -> Iterator[tuple[ast.expr, str]]:
    for name in dict.fromkeys((usage.path, usage.path.removeprefix("self."))):
        pattern = rf"(?<![\w.]){re.escape(name)}{_SEPARATOR}{_VALUE_START}"
        for match in islice(re.finditer(pattern, text), _MAX_MENTION_COUNT):
            value_text = text[match.end() : match.end() + _MAX_VALUE_CHARACTERS]
            for closer in islice(re.finditer(r"[)\]](?![.(\[,)\]]\S)", value_text), _MAX_END_COUNT):
                match parse_python_ast(value_text[: closer.end()]):
                    case ast.Module(body=[ast.Expr(value=node)]):
                        yield node, match[0] + value_text[: closer.end()]
                        break


def _format_expression(node: ast.expr, usage: Usage, toolkit: StubToolkit, has_integer_dtype: bool) -> str:
    if isinstance(node, ast.List):
        has_shape_syntax = all(type(getattr(element, "value", None)) is int for element in node.elts)
        if usage.calls or not _is_literal(node) or (has_shape_syntax and not has_integer_dtype):
            return ""
        return toolkit.render_macro("stated_array", arguments=ast.unparse(node), callee="tensor")
    if not isinstance(node, ast.Call):
        return ""
    keywords = [keyword for keyword in node.keywords if keyword.arg not in _PRINTED_KEYWORDS]
    values = [*node.args, *(keyword.value for keyword in keywords if keyword.arg != "dtype")]
    if not values or not all(map(_is_literal, values)):
        return ""
    callee = ast.unparse(node.func).rpartition(".")[2]
    arguments = ", ".join(map(ast.unparse, [*node.args, *keywords]))
    if callee in ("tensor", "array"):
        arguments = re.sub(r"dtype=(\w+)$", r"dtype='\1'", arguments)
        return toolkit.render_macro("stated_array", arguments=arguments, callee=callee)
    is_layer = callee[:1].isupper() and any(
        re.fullmatch(pattern, callee) for pattern, _ in toolkit.layer_operands
    )
    return toolkit.render_macro("stated_layer", arguments=arguments, callee=callee) if is_layer else ""


def _is_literal(node: ast.expr) -> bool:
    """Return whether `node` consists of constants. A printed array with an ellipsis is incomplete."""
    return all(
        isinstance(child, ast.List | ast.Tuple | ast.UnaryOp | ast.USub | ast.Load)
        or (isinstance(child, ast.Constant) and child.value is not ...)
        for child in ast.walk(node)
    )
