"""Instruments a script's loops to report memory usage, so that a leak can be measured per iteration."""

from tree_sitter import Node

from crashlab.languages.edits import SourceEdit, apply_edits, insert_text
from crashlab.languages.python.parser import parse_python
from crashlab.languages.syntax_trees import get_node_text, walk_tree
from crashlab_worker.runtimes.python.runner_package import RUNNER_PACKAGE
from crashlab_worker.runtimes.runtime import MAX_TRACKED_LOOP_COUNT

_LOOPS_MODULE = f"{RUNNER_PACKAGE}.runtimes.python.runner.loops"
_LOOP_TYPES = ("for_statement", "while_statement")


def add_loop_tracking(script: str) -> str:
    """Return `script` with a call to the runner's `record_iteration` at the start of each candidate loop's body."""
    source = script.encode()
    loops = [
        node
        for node in walk_tree(parse_python(source))
        if node.type in _LOOP_TYPES and _may_be_step_loop(node)
    ]
    insertions = (_build_insertion(source, loop) for loop in loops[:MAX_TRACKED_LOOP_COUNT])
    return apply_edits(script, filter(None, insertions))


def _may_be_step_loop(loop: Node) -> bool:
    """Return False for a loop nested in two others, or one in code that a framework may compile."""
    depth, ancestor = 0, loop.parent
    while ancestor:
        if ancestor.type == "decorated_definition" and "no_grad" not in get_node_text(
            ancestor.named_children[0]
        ):
            return False
        if get_node_text(ancestor.child_by_field_name("name")) in ("forward", "call"):
            return False
        depth, ancestor = depth + (ancestor.type in _LOOP_TYPES), ancestor.parent
    return depth < 2


def _build_insertion(source: bytes, loop: Node) -> SourceEdit | None:
    body = loop.child_by_field_name("body")
    first_statement = (
        next((node for node in body.named_children if node.type != "comment"), None) if body else None
    )
    if first_statement is None:
        return None
    line = source.count(b"\n", 0, loop.start_byte) + 1
    call = f"__import__('{_LOOPS_MODULE}', fromlist='_').record_iteration({line})"
    line_prefix = source[source.rfind(b"\n", 0, first_statement.start_byte) + 1 : first_statement.start_byte]
    separator = "; " if line_prefix.strip() else f"\n{line_prefix.decode()}"
    return insert_text(first_statement.start_byte, call + separator)
