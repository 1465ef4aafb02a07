"""Edits to source text, located by the UTF-8 byte offsets that syntax trees use."""

from collections.abc import Iterable
from typing import NamedTuple

lazy from tree_sitter import Node


class SourceEdit(NamedTuple):
    """Replaces the bytes `start:end` with `text`."""

    start: int
    end: int
    text: str


def insert_text(offset: int, text: str) -> SourceEdit:
    return SourceEdit(offset, offset, text)


def replace_node(node: Node, text: str = "") -> SourceEdit:
    return SourceEdit(node.start_byte, node.end_byte, text)


def replace_node_preserving_lines(node: Node, text: str = "") -> SourceEdit:
    """Replace `node` with `text` and the line breaks of `node`, so that later lines keep their numbers."""
    return replace_node(node, text + "\n" * (node.end_point.row - node.start_point.row))


def apply_edits(source: str, edits: Iterable[SourceEdit]) -> str:
    """Return `source` with `edits` applied. All offsets refer to the original `source`.

    At one offset, insertions come first, in their given order, and then the longest replacement. An edit that
    starts inside a replaced range is skipped.
    """
    source_bytes, chunks, position = source.encode(), [], 0
    for edit in sorted(edits, key=lambda edit: (edit.start, edit.end > edit.start, -edit.end)):
        if edit.start >= position:
            chunks += [source_bytes[position : edit.start], edit.text.encode()]
            position = edit.end
    return b"".join([*chunks, source_bytes[position:]]).decode()
