"""Parses Java source, including fragments that have no enclosing class."""

import re

import tree_sitter_java
from tree_sitter import Language, Node

from crashlab.languages.syntax_trees import parse_tree
from crashlab.primitives.errors import InvalidScriptError

TYPE_DECLARATIONS = frozenset(
    f"{kind}_declaration" for kind in ("class", "interface", "enum", "record", "annotation_type")
)
MEMBER_DECLARATIONS = TYPE_DECLARATIONS | {"method_declaration"}
COMMENTS = frozenset({"line_comment", "block_comment"})

_JAVA = Language(tree_sitter_java.language())
_MAX_ANGLE_BRACKETS_PER_STATEMENT = 300


def parse_java(source: bytes) -> Node | None:
    """Return the root node of `source`, or None if parsing it would be too slow."""
    # Each `<` may open a generic type, and the parser resolves them all in one uninterruptible step.
    if any(part.count(b"<") > _MAX_ANGLE_BRACKETS_PER_STATEMENT for part in re.split(rb"[;{}]", source)):
        return None
    return parse_tree(_JAVA, source)


def require_java_tree(script: str) -> Node:
    """Return the root node of a case's `script`. Raises `CouldNotRunError` if parsing it would be too slow."""
    root = parse_java(script.encode())
    if root is None:
        raise InvalidScriptError("the source exceeds the Java parser's complexity limit.")
    return root


def _parse_fragment(code: str) -> Node | None:
    return parse_java(code.encode() + b"\n")


def parse_top_level_nodes(code: str) -> list[Node]:
    root = _parse_fragment(code)
    return root.named_children if root else []


def find_invalid_line(code: str) -> str | None:
    """Return the first line of `code` with a syntax error, or None."""
    node = _parse_fragment(code)
    if node is None:
        return code.strip().partition("\n")[0]
    if not node.has_error:
        return None
    while not node.is_error and (
        child := next((candidate for candidate in node.children if candidate.has_error), None)
    ):
        node = child
    lines = code.split("\n")
    return lines[min(node.start_point[0], len(lines) - 1)].strip() or lines[0]
