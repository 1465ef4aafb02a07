"""Parses untrusted source with tree-sitter, with a timeout that is linear in the source's length."""

import time
from collections.abc import Iterator

from tree_sitter import Language, Node, Parser

_CHUNK_BYTES = 4096
# About ten times the parse time of valid code. CPU time is used, so that the result is independent of load.
_BASE_TIMEOUT_SECONDS = 0.02
_TIMEOUT_SECONDS_PER_BYTE = 5e-6


def parse_tree(language: Language, source: bytes) -> Node | None:
    """Return the root node of `source`, or None if error recovery exceeds the timeout."""
    deadline = time.thread_time() + _BASE_TIMEOUT_SECONDS + _TIMEOUT_SECONDS_PER_BYTE * len(source)
    try:
        tree = Parser(language).parse(
            lambda offset, _: source[offset : offset + _CHUNK_BYTES],
            progress_callback=lambda *_: time.thread_time() > deadline,
        )
    except ValueError:
        return None
    return tree.root_node


def get_node_text(node: Node | None) -> str:
    return (node.text or b"").decode() if node else ""


def get_declared_name(node: Node) -> str:
    return get_node_text(node.child_by_field_name("name"))


def walk_tree(root: Node) -> Iterator[Node]:
    """Yield every named node in preorder. Iterative, because a long builder chain is a deep tree."""
    pending_nodes = [root]
    while pending_nodes:
        node = pending_nodes.pop()
        yield node
        pending_nodes += reversed(node.named_children)
