"""Instruments a script's loops to emit memory usage events, from which a leak per iteration is measured."""

from tree_sitter import Node

from crashlab.languages.edits import (
    apply_edits,
    insert_text,
)
from crashlab.languages.java.parser import require_java_tree
from crashlab.languages.syntax_trees import walk_tree
from crashlab_worker.runtimes.outlines.tree import LOOPS
from crashlab_worker.runtimes.runtime import MAX_TRACKED_LOOP_COUNT

_MAX_NESTING_DEPTH = 2


def instrument_loops(text: str) -> str:
    """Return `text` with a LoopMonitor call at the start of each loop in the outermost two levels."""
    loops = [
        node
        for node in walk_tree(require_java_tree(text))
        if node.type in LOOPS and _count_enclosing_loops(node) < _MAX_NESTING_DEPTH
    ]
    edits = []
    for loop in loops[:MAX_TRACKED_LOOP_COUNT]:
        if body := loop.child_by_field_name("body"):
            line = loop.start_point.row + 1
            edits += [
                insert_text(body.start_byte, f"{{ crashlab.LoopMonitor.recordIteration({line}); "),
                insert_text(body.end_byte, " }"),
            ]
    return apply_edits(text, edits)


def _count_enclosing_loops(loop: Node) -> int:
    depth, ancestor = 0, loop.parent
    while ancestor:
        depth, ancestor = depth + (ancestor.type in LOOPS), ancestor.parent
    return depth
