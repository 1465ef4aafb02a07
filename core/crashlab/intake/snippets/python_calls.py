"""Determines whether Python code computes with a framework, as opposed to configuring it or creating data."""

import ast
import re

from crashlab.languages.python.ast_parser import (
    DEFINITION_NODES,
    find_identifiers,
    get_dotted_path,
    parse_python_ast,
)
from crashlab.patterns.report_rules import ReportRules

_CONFIGURATION_CALL = re.compile(
    r"is_|get_|set_|list_|enable|disable|.*seed|device|empty_cache|show|version|SessionOptions"
)
_DATA_CREATION_CALL = re.compile(
    r"rand\w*|ones|zeros|empty|full|arange|[tT]ensor|constant|array|normal|uniform|print"
)


def runs_framework(code: str, rules: ReportRules) -> bool:
    tree = parse_python_ast(code)
    # Most scripts call the framework soon after importing it, so the search usually ends at the top level.
    if tree and _has_framework_call([*tree.body, *_list_assigned_values(tree)], rules):
        return True
    return bool(tree and _has_framework_call(list(ast.walk(tree)), rules))


def _list_assigned_values(tree: ast.Module) -> list[ast.expr]:
    return [node.value for node in tree.body if isinstance(node, ast.Assign | ast.Expr)]


def _has_framework_call(nodes: list[ast.AST], rules: ReportRules) -> bool:
    framework_names = _find_framework_imports(nodes, rules)
    functions = [node.func for node in nodes if isinstance(node, ast.Call)]
    # A decorator such as `@jit` is a call without parentheses.
    functions += [
        decorator for node in nodes if isinstance(node, ast.FunctionDef) for decorator in node.decorator_list
    ]
    call_paths = map(get_dotted_path, functions)
    return any(
        (path[0] in framework_names or "*" in framework_names) and not _CONFIGURATION_CALL.match(path[-1])
        for path in call_paths
        if path
    )


def calls_framework(statement: ast.stmt, tree: ast.Module, rules: ReportRules) -> bool:
    """Return whether `statement` computes with the framework, or with an object that `tree` derives from it."""
    nodes = list(ast.walk(tree))
    framework_names = _find_framework_imports(nodes, rules)
    for node in nodes:
        if isinstance(node, ast.Assign) and framework_names & find_identifiers(node.value, ast.Load):
            framework_names |= find_identifiers(node, ast.Store)
    names = list_computing_calls(statement)
    call_paths = (get_dotted_path(node.func) for node in ast.walk(statement) if isinstance(node, ast.Call))
    return any(path[0] in framework_names and path[-1] in names for path in call_paths if path)


def list_computing_calls(statement: ast.stmt) -> set[str]:
    """Return the unqualified names that `statement` calls, except data creation and configuration."""
    functions = (node.func for node in ast.walk(statement) if isinstance(node, ast.Call))
    names = {getattr(function, "attr", getattr(function, "id", "")) for function in functions}
    return {
        name
        for name in names
        if name and not (_DATA_CREATION_CALL.fullmatch(name) or _CONFIGURATION_CALL.match(name))
    }


def _find_framework_imports(nodes: list[ast.AST], rules: ReportRules) -> set[str]:
    modules = rules.framework_modules | rules.client_modules
    framework_names = set()
    for node in nodes:
        if isinstance(node, ast.Import):
            framework_names |= {
                alias.asname or _get_root_package(alias.name)
                for alias in node.names
                if _get_root_package(alias.name) in modules
            }
        elif isinstance(node, ast.ImportFrom) and _get_root_package(node.module or "") in modules:
            framework_names |= {alias.asname or alias.name for alias in node.names}
    return framework_names


def find_uncalled_definition(code: str) -> str | None:
    """Return the last function or class that `code` defines, if the top level only creates data and calls none."""
    tree = parse_python_ast(code) if "def " in code or "class " in code else None
    body = tree.body if tree else []
    defined_names = [node.name for node in body if isinstance(node, ast.FunctionDef | ast.ClassDef)]
    top_level_nodes = [
        child for node in body if not isinstance(node, DEFINITION_NODES) for child in ast.walk(node)
    ]
    for node in top_level_nodes:
        if isinstance(node, ast.Name) and node.id in defined_names:
            return None
        name = (
            getattr(node.func, "attr", getattr(node.func, "id", "")) if isinstance(node, ast.Call) else None
        )
        if name is not None and not (_DATA_CREATION_CALL.fullmatch(name) or _CONFIGURATION_CALL.match(name)):
            return None
    return defined_names[-1] if defined_names else None


def list_uncalled_definitions(code: str) -> list[str]:
    """Return the top-level functions and classes of `code` that no other statement refers to."""
    tree = parse_python_ast(code)
    body = tree.body if tree else []
    used_names = {
        name for node in body for name in find_identifiers(node, ast.Load) - {getattr(node, "name", "")}
    }
    return [
        node.name
        for node in body
        if isinstance(node, ast.FunctionDef | ast.ClassDef) and node.name not in used_names
    ]


def _get_root_package(module: str) -> str:
    return module.partition(".")[0]
