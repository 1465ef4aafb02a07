"""Finds the functions and test cases that a Python script defines but never runs."""

import ast
import re

from crashlab.languages.python.ast_parser import (
    find_identifiers,
    get_dotted_path,
)

UNITTEST_ENTRY_POINT = "unittest.main"
_ENTRY_NAME = re.compile(r"main|test|repro|run$")


def find_uncalled_entry_points(tree: ast.Module) -> list[str]:
    """Return the test and `main` functions that `tree` defines but does not call."""
    names = [
        node.name
        for node in tree.body
        if isinstance(node, ast.FunctionDef) and not node.args.args and _ENTRY_NAME.match(node.name)
    ]
    loaded_names = find_identifiers(tree, ast.Load) if names else set()
    uncalled_names = [name for name in dict.fromkeys(names) if name not in loaded_names]
    return [*uncalled_names, UNITTEST_ENTRY_POINT] if _has_uninvoked_test_case(tree) else uncalled_names


def build_parametrized_calls(tree: ast.Module) -> list[str]:
    """Return a loop for each uncalled test whose parameters all come from `pytest.mark.parametrize`."""
    loaded_names = find_identifiers(tree, ast.Load)
    loops = []
    for node in tree.body:
        if not isinstance(node, ast.FunctionDef) or node.name in loaded_names:
            continue
        marks = list(filter(None, map(_parse_parametrize, node.decorator_list)))
        parameters = [argument.arg for argument in node.args.args]
        if marks and sorted(name for names, _ in marks for name in names) == sorted(parameters):
            lines = [f"for {', '.join(names)} in {values}:" for names, values in marks]
            lines.append(f"{node.name}({', '.join(parameters)})")
            loops.append("\n".join("    " * depth + line for depth, line in enumerate(lines)))
    return loops


def _parse_parametrize(decorator: ast.expr) -> tuple[list[str], str] | None:
    """Return the parameter names and the source of the values of a `parametrize` decorator, or None."""
    match decorator:
        case ast.Call(func=ast.Attribute(attr="parametrize"), args=[names, values]):
            parameter_names = re.findall(r"\w+", ast.unparse(names))
            if isinstance(values, ast.List | ast.Tuple):
                # If `names` is a sequence, each row is one too, even for a single parameter.
                has_rows = isinstance(names, ast.List | ast.Tuple) and len(parameter_names) == 1
                values = ast.List([_unwrap_row(row, has_rows) for row in values.elts])
            return parameter_names, ast.unparse(values)
    return None


def _unwrap_row(row: ast.expr, is_single_value_sequence: bool) -> ast.expr:
    """Return the value, or the tuple of values, in one `row` of a `parametrize` decorator."""
    if isinstance(row, ast.Call) and get_dotted_path(row.func)[-1:] == ["param"]:
        return row.args[0] if len(row.args) == 1 else ast.Tuple(row.args)
    return ast.Subscript(row, ast.Constant(0)) if is_single_value_sequence else row


def _is_test_with_parameters(node: ast.stmt) -> bool:
    """Return whether `node` is a test method that `unittest` cannot call, since nothing supplies its arguments."""
    return (
        isinstance(node, ast.FunctionDef)
        and node.name.startswith("test")
        and len(node.args.args) - len(node.args.defaults) > 1
        and not node.decorator_list
    )


def _has_uninvoked_test_case(tree: ast.Module) -> bool:
    bases = [
        get_dotted_path(base)
        for node in tree.body
        if isinstance(node, ast.ClassDef) and not any(map(_is_test_with_parameters, node.body))
        for base in node.bases
    ]
    if not any(path[-1:] == ["TestCase"] for path in bases):
        return False
    call_paths = (get_dotted_path(node.func)[-1:] for node in ast.walk(tree) if isinstance(node, ast.Call))
    return not any(name in (["main"], ["run_tests"], ["run"]) for name in call_paths)
