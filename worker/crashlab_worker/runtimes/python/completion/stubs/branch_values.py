"""Chooses values for scalar stubs that satisfy the comparisons in the reporter's code."""

import ast
from collections.abc import Iterator

from crashlab.languages.python.ast_parser import parse_python_ast
from crashlab_worker.runtimes.python.completion.stubs.script_builder import CompletedScript
from crashlab_worker.runtimes.python.completion.stubs.values import Constant, Size, StubPlan

# Offsets from the compared integer. Each pair is the value of the first and of the second variant.
_OFFSET_PAIRS = ((1, 2), (0, 0), (-1, -2))


def list_branch_plans(code: str, script: CompletedScript) -> Iterator[StubPlan]:
    """Yield plans that set an invented scalar above, at and below each integer that `code` compares it with."""
    scalar_paths = {
        usage.path
        for usage, value in script.values.items()
        if isinstance(value, Constant | Size) and not value.is_stated
    }
    for node in ast.walk(parse_python_ast(code) or ast.Module()):
        match node:
            case (
                ast.Compare(left=operand, comparators=[ast.Constant(value=int(bound))])
                | ast.Compare(left=ast.Constant(value=int(bound)), comparators=[operand])
            ) if (path := ast.unparse(operand)) in scalar_paths:
                for offsets in _OFFSET_PAIRS:
                    sources = tuple(str(bound + offset) for offset in offsets)
                    value = Constant(sources, evidence=f"the code tests `{ast.unparse(node)}`")
                    yield script.inference.plan.with_value(path, value)
