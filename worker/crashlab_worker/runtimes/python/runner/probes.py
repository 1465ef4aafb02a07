"""Adds probes to a script's syntax tree, leaving its source and line numbers unchanged.

A probe is one store to a flag and needs no tracing hook. The job lists the statements to instrument.
"""

import ast
import gc
import sys
import types
from typing import Any, Dict, Iterator, List, Sequence, Tuple

from .coverage import FLAGS_NAME, FLAGS_PER_STATEMENT
from .jobs import Probe

HANDLED_NAME = "__crashlab_handled__"
TASK_FAILED_NAME = "__crashlab_task_failed__"
# A handler's flag counts its exceptions. Those beyond this count are not recorded.
MAX_ERRORS_PER_HANDLER = 50

_RECORD_HANDLED = f"if {FLAGS_NAME}[{{flag}}] < {MAX_ERRORS_PER_HANDLER}: {HANDLED_NAME}({{number}})"
_RERAISE = "try: pass\nexcept Exception:\n  {record}\n  raise"
_DEFERRED_TYPES = (ast.Lambda, ast.ListComp, ast.SetComp, ast.DictComp, ast.GeneratorExp)


class Instrumenter:
    def __init__(self, probes: Sequence[Probe]) -> None:
        self._statements: Dict[Tuple[int, int], Tuple[int, str]] = {}
        self._finally_lines: Dict[int, int] = {}
        self._deferred: Dict[Tuple[int, int], int] = {}
        for number, line, column, kind in probes:
            if kind == "finally":
                self._finally_lines[line] = number
            elif kind == "deferred":
                self._deferred[line, column] = number
            else:
                self._statements[line, column] = (number, kind)

    def instrument_tree(self, tree: Any) -> None:
        if self._deferred:
            self._instrument_expressions(tree)
        pending_items = [tree]
        while pending_items:
            node = pending_items.pop()
            blocks = [name for name in ("body", "orelse", "finalbody") if getattr(node, name, None)]
            pending_items += [
                child for name in (*blocks, "handlers", "cases") for child in getattr(node, name, ())
            ]
            for name in blocks:
                setattr(
                    node,
                    name,
                    [
                        instrumented_statement
                        for statement in getattr(node, name)
                        for instrumented_statement in self._add_statement_probes(statement)
                    ],
                )
            self._add_error_recorders(node)

    def _instrument_expressions(self, tree: Any) -> None:
        # Children first, as wrapping a body gives it a new parent.
        for parent in reversed(list(ast.walk(tree))):
            for name, value in ast.iter_fields(parent):
                if isinstance(value, list):
                    value[:] = map(self._wrap_deferred, value)
                elif isinstance(value, _DEFERRED_TYPES):
                    setattr(parent, name, self._wrap_deferred(value))

    def _wrap_deferred(self, node: Any) -> Any:
        """Set the first flag when a lambda or a comprehension is created, and the second when its body starts."""
        if not isinstance(node, _DEFERRED_TYPES) or (node.lineno, node.col_offset) not in self._deferred:
            return node
        flag = FLAGS_PER_STATEMENT * self._deferred[node.lineno, node.col_offset]
        field = {ast.Lambda: "body", ast.DictComp: "value"}.get(type(node), "elt")
        setattr(node, field, _prepend_probe(flag + 1, getattr(node, field)))
        return _prepend_probe(flag, node)

    def _find_probe(self, node: Any) -> Tuple[int, str]:
        return self._statements.get((getattr(node, "lineno", 0), getattr(node, "col_offset", 0)), (0, ""))

    def _add_statement_probes(self, statement: Any) -> Iterator[Any]:
        number, kind = self._find_probe(statement)
        if kind:
            yield _create_probe(FLAGS_PER_STATEMENT * number, statement)
        yield statement
        if kind == "simple":
            yield _create_probe(FLAGS_PER_STATEMENT * number + 1, statement)

    def _add_error_recorders(self, node: Any) -> None:
        number, kind = self._find_probe(node)
        if kind == "handler":
            node.body.insert(0, _parse_at(_format_recorder(number), node.body[0]))
        elif kind in ("suppression", "expectation"):
            node.body = [_wrap_block(node.body, _format_recorder(number))]
        elif isinstance(node, ast.AsyncFunctionDef):
            start = 0 if ast.get_docstring(node, clean=False) is None else 1
            if node.body[start:]:
                node.body[start:] = [_wrap_block(node.body[start:], f"{TASK_FAILED_NAME}()")]
        if self._finally_lines and getattr(node, "finalbody", None):
            # The syntax tree has no position for the keyword, which is the last one before the block.
            first_statement = node.finalbody[0]
            lines = range(first_statement.lineno, (node.orelse or node.handlers or node.body)[-1].lineno, -1)
            for line in [line for line in lines if line in self._finally_lines][:1]:
                node.finalbody.insert(
                    0, _parse_at(_format_recorder(self._finally_lines[line]), first_statement)
                )


def _create_probe(flag: int, anchor_node: Any) -> Any:
    """Return the node for `flags[flag] = 1`. It is built directly, since parsing takes several times as long."""
    position = _get_position(anchor_node)
    index: Any = ast.Constant(flag, **position)
    if sys.version_info < (3, 9):
        index = ast.Index(index)
    target = ast.Subscript(ast.Name(FLAGS_NAME, ast.Load(), **position), index, ast.Store(), **position)
    return ast.Assign([target], ast.Constant(1, **position), **position)


def _prepend_probe(flag: int, expression: Any) -> Any:
    """Return the node for `flags.__setitem__(flag, 1) or expression`, which evaluates to `expression`."""
    if isinstance(expression, ast.Starred):
        expression.value = _prepend_probe(flag, expression.value)
        return expression
    wrapper = _parse_at(f"{FLAGS_NAME}.__setitem__({flag}, 1) or None", expression).value
    wrapper.values[1] = expression
    return wrapper


def _get_position(anchor_node: Any) -> Dict[str, Any]:
    return {
        "lineno": anchor_node.lineno,
        "end_lineno": anchor_node.lineno,
        "col_offset": 0,
        "end_col_offset": 0,
    }


def _format_recorder(number: int) -> str:
    return _RECORD_HANDLED.format(flag=FLAGS_PER_STATEMENT * number, number=number)


def _wrap_block(block: List[Any], recorder_source: str) -> Any:
    wrapper = _parse_at(_RERAISE.format(record=recorder_source), block[0])
    wrapper.body = block
    return wrapper


def _parse_at(source: str, anchor_node: Any) -> Any:
    """Parse one statement from `source` and position it on the first line of `anchor_node`."""
    statement = ast.parse(source).body[0]
    for node in ast.walk(statement):
        vars(node).update(_get_position(anchor_node))
    return statement


def compile_with_probes(source: str, path: str, probes: Sequence[Probe]) -> types.CodeType:
    if not probes:
        return compile(source, path, "exec", dont_inherit=True)
    tree: Any = compile(source, path, "exec", ast.PyCF_ONLY_AST, dont_inherit=True)
    Instrumenter(probes).instrument_tree(tree)
    code: types.CodeType = compile(tree, path, "exec", dont_inherit=True)
    return code


def replace_function_code(module_code: types.CodeType, file_name: str) -> None:
    """Replace the code of functions from `file_name` with their instrumented versions in `module_code`."""
    replacements: Dict[Tuple[str, int], types.CodeType] = {}
    pending_items = [module_code]
    while pending_items:
        code = pending_items.pop()
        replacements[code.co_name, code.co_firstlineno] = code
        pending_items += [constant for constant in code.co_consts if isinstance(constant, types.CodeType)]
    for function in gc.get_objects():
        if type(function) is types.FunctionType and function.__code__.co_filename == file_name:
            old_code = function.__code__
            # Several lambdas may share a line, so they keep their code.
            if old_code.co_name.isidentifier():
                function.__code__ = replacements.get((old_code.co_name, old_code.co_firstlineno), old_code)
