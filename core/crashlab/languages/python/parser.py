"""Parses Python with tree-sitter, which, unlike `ast`, accepts every version's syntax and gives byte offsets."""

import tree_sitter_python
from tree_sitter import Language, Node, Parser

from crashlab.languages.syntax_trees import parse_tree

_PYTHON = Language(tree_sitter_python.language())


def parse_python(source: bytes) -> Node:
    """Return the root node of `source`, or that of an empty script if parsing exceeds the timeout."""
    return parse_tree(_PYTHON, source) or Parser(_PYTHON).parse(b"").root_node
