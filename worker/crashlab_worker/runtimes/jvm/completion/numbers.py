"""Chooses numbers for undefined names, and evaluates integer expressions."""

import operator
import re
from collections.abc import Callable, Sequence

from tree_sitter import Node

from crashlab.languages.syntax_trees import get_node_text
from crashlab_worker.runtimes.jvm.completion.syntax import get_field_text

# All sizes have the same value within a variant, so that related ones agree.
SIZES = (4, 6, 3, 8)
EXTENTS = (32, 40, 28, 64)
BATCH_SIZES = (4, 8, 2, 16)
# Patterns match a lowercase name, or the method that receives the value. The first match takes precedence.
_NUMBERS_BY_PATTERN: dict[str, Sequence[float]] = {
    r"dilation": (4, 3, 2, 8),
    r"drop|prob|ratio$|momentum|decay|fraction|percent|alpha|beta|gamma|threshold": (0.5, 0.8, 0.6, 0.7),
    r"rate$|^lr$|^eps|^l[12]$|lambda": (0.01, 0.001, 0.005, 0.02),
    r"seed": (1, 2, 3, 4),
    r"epoch|iterations|frequency": (1, 2, 1, 3),
    r"workers|threads": (2, 3, 4, 2),
    r"label_?(?:index|idx|col)": SIZES,
    r"^[ijk]$|index|idx|offset|start|skip|^from|^min|^dim$|^dimension$|axis|^get(?:row|column)$|^point$": (
        0,
        1,
    ),
    r"stride": (1,),
    r"pad": (0,),
    r"kernel|window|filter_?size": (3, 5, 2, 3),
    r"batch": BATCH_SIZES,
    r"time|step|length|len$|seq|height|width|im(?:g|age)_?size|^[hwt]$": EXTENTS,
}
_OPERATORS: dict[str, Callable[[int, int], int]] = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "/": operator.floordiv,
}
_MAX_EXPRESSION_DEPTH = 12


def select_variant[Item](values: Sequence[Item], variant: int) -> Item:
    return values[variant % len(values)]


def list_likely_numbers(hints: Sequence[str]) -> Sequence[float]:
    """Return one value for each variant, by the first of `hints` that implies a meaning, or else `SIZES`."""
    return next(
        (
            values
            for hint in hints
            for pattern, values in _NUMBERS_BY_PATTERN.items()
            if re.search(pattern, hint.lower())
        ),
        SIZES,
    )


def evaluate_integer(
    node: Node, resolve_name: Callable[[str], Node | int | None], depth: int = 0
) -> int | None:
    """Return the value of a constant expression, or None. `resolve_name` returns a name's initializer or value."""
    text = get_node_text(node)
    if depth > _MAX_EXPRESSION_DEPTH:
        return None
    if node.type == "decimal_integer_literal":
        return int(text.rstrip("lL").replace("_", ""))
    if node.type in ("parenthesized_expression", "cast_expression"):
        return evaluate_integer(node.named_children[-1], resolve_name, depth + 1)
    if node.type == "binary_expression":
        function = _OPERATORS.get(get_field_text(node, "operator"))
        left, right = (
            evaluate_integer(node.named_children[index], resolve_name, depth + 1) for index in (0, -1)
        )
        if function is None or left is None or right is None or (function is operator.floordiv and not right):
            return None
        return function(left, right)
    value = resolve_name(re.sub(r"^this\.|(?<=\().*(?=\))", "", text))
    return evaluate_integer(value, resolve_name, depth + 1) if isinstance(value, Node) else value
