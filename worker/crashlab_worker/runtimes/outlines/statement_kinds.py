"""Classifies a statement by its effect on control flow."""

import re

from crashlab_worker.runtimes.outlines.outline import StatementKind
from crashlab_worker.runtimes.outlines.tree import CLASSES, FUNCTIONS, HANDLERS, IndexedTree

_KINDS: dict[str, StatementKind] = {
    **dict.fromkeys((*FUNCTIONS, "lambda_expression"), "function"),
    **dict.fromkeys(CLASSES, "class"),
    **dict.fromkeys(HANDLERS, "handler"),
    **dict.fromkeys(("try_statement", "try_with_resources_statement"), "try"),
    **dict.fromkeys(("expression_statement", "assert_statement", "local_variable_declaration"), "simple"),
    **dict.fromkeys(("return_statement", "raise_statement", "throw_statement", "yield_statement"), "jump"),
    "break_statement": "jump",
    "finally_clause": "finally",
}
_EXIT = re.compile(
    r"(?:(?:\w+\.)?_?exit|quit|Runtime\.getRuntime\(\)\.(?:exit|halt)|pytest\.skip|self\.skipTest)\(|raise SystemExit"
)
_GUARD = re.compile(
    r"return\s*(?:(?:None|null|[Tt]rue|[Ff]alse|-?\d+|\[\]|\{\}|\"\")(?:,\s*)?)?(?:None)?\s*;?"
)
_EXPECTATION = re.compile(r"\b(?:raises|assertRaises\w*)\(")
_SUPPRESSION = re.compile(r"\bsuppress\(")


def classify_statement(tree: IndexedTree, index: int) -> tuple[StatementKind, str]:
    """Return the `Statement.kind` and `Statement.name` of the statement at node `index`."""
    definition = tree.get_definition(index)
    kind = _KINDS.get(tree.types[definition], "compound")
    name = tree.get_text(tree.get_field(definition, "name"))
    header = tree.get_text(next(iter(tree.children[index]), None)) if kind in ("handler", "compound") else ""
    if kind in ("simple", "jump"):
        text = tree.get_text(index)
        kind = "exit" if _EXIT.match(text) else "guard" if _GUARD.fullmatch(text) else kind
    elif kind == "handler" and len(tree.children[index]) > 1:
        name = header
    elif tree.types[index] == "with_statement" and _EXPECTATION.search(header):
        kind = "expectation"
    elif tree.types[index] == "with_statement" and _SUPPRESSION.search(header):
        kind, name = "suppression", header
    return kind, name
