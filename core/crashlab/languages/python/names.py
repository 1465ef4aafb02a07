"""Finds the names that Python code defines and requires."""

import ast
import builtins
import symtable
from collections.abc import Iterable, Iterator

from crashlab.languages.name_usage import NameUsage
from crashlab.languages.python.ast_parser import (
    DEFINITION_NODES,
    FILE_NAME,
    find_identifiers,
    parse_python_ast,
)
from crashlab.languages.python.entry_points import build_parametrized_calls, find_uncalled_entry_points

# The compiler refers to `__conditional_annotations__` for each annotated global variable.
_IMPLICIT_NAMES = {"__file__", "__class__", "__builtins__", "__conditional_annotations__", "exit", "quit"}
_BUILT_IN = frozenset(dir(builtins)) - {"_"} | _IMPLICIT_NAMES
# Built-in names that code often uses for variables. A name that is read but never called is treated as a variable.
_VARIABLE_BUILTINS = {"input", "filter", "dir"}


def analyze_names(code: str) -> NameUsage:
    """Return the names that `code` defines, imports and requires."""
    tree = parse_python_ast(code)
    try:
        table = symtable.symtable(code, FILE_NAME, "exec") if tree else None
    except SyntaxError, RecursionError:
        table = None
    if not tree or not table:
        return NameUsage(is_executable=True)
    imports = {symbol.get_name() for symbol in table.get_symbols() if symbol.is_imported()}
    global_symbols = [
        symbol
        for scope in _walk_scopes(table)
        for symbol in scope.get_symbols()
        if scope is table or symbol.is_global()
    ]
    defined_names = {symbol.get_name() for symbol in global_symbols if symbol.is_assigned()} - imports
    undefined_names = [
        symbol.get_name()
        for symbol in global_symbols
        if symbol.is_referenced() and symbol.get_name() not in defined_names
    ]
    early_reads = _find_reads_before_assignment(tree) if any(map(_may_read_target, tree.body)) else ()
    required_names = dict.fromkeys([*early_reads, *undefined_names])
    shadowed_builtins = (
        _find_shadowed_builtins(tree) if _VARIABLE_BUILTINS.intersection(required_names) else set()
    )
    is_executable = any(
        not isinstance(node, DEFINITION_NODES) and _has_computation(node) for node in tree.body
    ) or bool(find_uncalled_entry_points(tree) or ("parametrize" in code and build_parametrized_calls(tree)))
    return NameUsage(
        frozenset(defined_names),
        frozenset(imports),
        tuple(
            name
            for name in required_names
            if name not in imports and (name in shadowed_builtins or name not in _BUILT_IN)
        ),
        is_executable,
    )


def _find_shadowed_builtins(tree: ast.Module) -> set[str]:
    """Return the `_VARIABLE_BUILTINS` that `tree` never calls."""
    functions = (node.func for node in ast.walk(tree) if isinstance(node, ast.Call))
    return _VARIABLE_BUILTINS - {function.id for function in functions if isinstance(function, ast.Name)}


def _walk_scopes(table: symtable.SymbolTable) -> Iterator[symtable.SymbolTable]:
    pending_tables = [table]
    while pending_tables:
        yield (scope := pending_tables.pop())
        pending_tables += scope.get_children()[::-1]


def _list_target_names(targets: Iterable[ast.expr]) -> set[str]:
    elements = (element for target in targets for element in getattr(target, "elts", [target]))
    return {element.id for element in elements if isinstance(element, ast.Name)}


def _may_read_target(node: ast.stmt) -> bool:
    """Return whether `node` is an assignment that may read a name that it assigns."""
    if not isinstance(node, ast.Assign):
        return isinstance(node, ast.AugAssign)
    targets = _list_target_names(node.targets)
    return not targets.isdisjoint(find_identifiers(node.value, ast.Load))


def _find_reads_before_assignment(tree: ast.Module) -> Iterator[str]:
    """Yield the names that are read by their first assignment, as in `model = model.cuda()`."""
    assigned_names: set[str] = set()
    for node in tree.body:
        if isinstance(node, ast.Assign | ast.AugAssign):
            targets = node.targets if isinstance(node, ast.Assign) else [node.target]
            new_targets = _list_target_names(targets) - assigned_names
            reads = find_identifiers(node, ast.Load) - find_identifiers(node.value, ast.Store)
            yield from sorted(new_targets if isinstance(node, ast.AugAssign) else new_targets & reads)
        assigned_names |= find_identifiers(node, ast.Store) | {getattr(node, "name", "")}


def _has_computation(node: ast.stmt) -> bool:
    return any(isinstance(child, ast.Call | ast.BinOp | ast.Subscript) for child in ast.walk(node))
