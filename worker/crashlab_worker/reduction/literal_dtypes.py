"""Finds and replaces the dtypes that a Python or Java script names."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Literal

from tree_sitter import Node

from crashlab.languages.edits import SourceEdit, replace_node
from crashlab.languages.syntax_trees import get_node_text, walk_tree

# `name` is `float16` in an attribute or a string, `method` is `x.half()`, and `constant` is `DataType.HALF`.
type _Spelling = Literal["name", "method", "constant"]

_DTYPES = ("float16", "bfloat16", "float32", "float64", "int8", "uint8", "int16", "int32", "int64")
_METHOD_NAMES = {
    "float16": "half",
    "bfloat16": "bfloat16",
    "float32": "float",
    "float64": "double",
    "int32": "int",
    "int64": "long",
}
_CONSTANT_NAMES = {"float32": "FLOAT", "float64": "DOUBLE"}
_DTYPES_BY_NAME = {dtype: dtype for dtype in _DTYPES} | {name: dtype for dtype, name in _METHOD_NAMES.items()}
_ENUMERATION = re.compile(r"(?:Type|Proto)$")


@dataclass(frozen=True)
class LiteralDtype:
    # The identifier, or the content of the string.
    node: Node
    dtype: str
    spelling: _Spelling


def find_literal_dtypes(root: Node) -> list[LiteralDtype]:
    """Return the dtypes named under `root`, in source order."""
    return [literal for node in walk_tree(root) if (literal := _read_dtype(node))]


def build_dtype_edits(
    literals: Sequence[LiteralDtype], old_dtype: str, new_dtype: str
) -> Iterator[SourceEdit]:
    """Yield the edits that replace each `old_dtype` in `literals`, preferring the script's own names."""
    names: dict[_Spelling, str] = {
        "name": new_dtype,
        "method": _METHOD_NAMES[new_dtype],
        "constant": _CONSTANT_NAMES.get(new_dtype, new_dtype.upper()),
    }
    names |= {
        literal.spelling: get_node_text(literal.node) for literal in literals if literal.dtype == new_dtype
    }
    names["name"] = new_dtype
    for literal in literals:
        if literal.dtype == old_dtype:
            yield replace_node(literal.node, names[literal.spelling])


def _read_dtype(node: Node) -> LiteralDtype | None:
    if node.type == "string_content":
        text = get_node_text(node)
        return LiteralDtype(node, text, "name") if text in _DTYPES else None
    if node.type not in ("attribute", "field_access"):
        return None
    member = node.child_by_field_name("attribute") or node.child_by_field_name("field")
    name = get_node_text(member)
    if member is None or (dtype := _DTYPES_BY_NAME.get(name.lower())) is None:
        return None
    if name.isupper():
        is_enumeration = _ENUMERATION.search(get_node_text(node.child_by_field_name("object")))
        return LiteralDtype(member, dtype, "constant") if is_enumeration else None
    arguments = node.parent.child_by_field_name("arguments") if node.parent else None
    is_conversion = arguments is not None and not arguments.named_child_count
    return LiteralDtype(member, dtype, "method" if is_conversion else "name") if name.islower() else None
