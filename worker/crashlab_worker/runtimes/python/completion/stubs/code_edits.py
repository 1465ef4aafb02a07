"""Structural edits to the reporter's code. They indent or disable lines, and never change one."""

import ast
import re
from collections.abc import Collection, Iterable
from itertools import groupby

from crashlab.languages.python.ast_parser import parse_python_ast
from crashlab_worker.runtimes.python.completion.stubs.script_index import FORWARD_METHODS, list_parameters
from crashlab_worker.runtimes.python.completion.stubs.toolkit import StubToolkit

INDENT = "    "
# The trailing comment of a class statement that `wrap_methods` generates.
ADDED_CLASS_COMMENT = "# added class"


def get_first_line(statement: ast.stmt) -> int:
    return min(node.lineno for node in (statement, *getattr(statement, "decorator_list", ())))


def disable_statements(
    code: str, statements: Iterable[ast.stmt], missing_modules: Collection[str] = ()
) -> str:
    """Return `code` with each of its `statements` commented out and replaced with `pass`.

    An `import` statement keeps its modules that are not among `missing_modules`.
    """
    lines = code.split("\n")
    for statement in statements:
        first, last = statement.lineno - 1, statement.end_lineno or statement.lineno
        prefix = lines[first].encode()[: statement.col_offset].decode()
        suffix = lines[last - 1].encode()[statement.end_col_offset :].decode()
        kept_aliases = [
            alias
            for alias in (statement.names if isinstance(statement, ast.Import) else ())
            if alias.name.partition(".")[0] not in missing_modules
        ]
        replacement = ast.unparse(ast.Import(kept_aliases)) if kept_aliases else "pass"
        if first + 1 == last and suffix.lstrip().startswith(";"):
            lines[first] = prefix + replacement.ljust(len(lines[first]) - len(prefix) - len(suffix)) + suffix
            continue
        # Statements that follow a semicolon on the last line move to the first, so line numbers are unchanged.
        following_code = suffix if suffix.lstrip().startswith(";") else ""
        lines[last - 1] = lines[last - 1].removesuffix(following_code)
        lines[first] = f"{prefix}{replacement}{following_code}  # {lines[first][len(prefix) :]}"
        lines[first + 1 : last] = [f"# {line}" for line in lines[first + 1 : last]]
    return "\n".join(lines)


def list_imports(tree: ast.Module, modules: Collection[str]) -> list[ast.stmt]:
    """Return the relative imports of `tree`, and those that import any of the top-level `modules`."""

    def is_missing(path: str) -> bool:
        return path.partition(".")[0] in modules

    return [
        node
        for node in ast.walk(tree)
        if (isinstance(node, ast.Import) and any(is_missing(alias.name) for alias in node.names))
        or (isinstance(node, ast.ImportFrom) and (node.level or is_missing(node.module or "")))
    ]


def wrap_methods(code: str, toolkit: StubToolkit) -> str:
    """Return `code` with a class statement around the top-level functions that take `self` and are not called."""
    tree = parse_python_ast(code)
    if not tree:
        return code
    used_names = {node.id for node in ast.walk(tree) if isinstance(node, ast.Name)}

    def is_method(node: ast.stmt) -> bool:
        return (
            isinstance(node, ast.FunctionDef)
            and [parameter.arg for parameter in list_parameters(node)][:1] == ["self"]
            and node.name not in used_names
        )

    groups = [list(group) for is_match, group in groupby(tree.body, is_method) if is_match]
    if not groups:
        return code
    methods, lines = [method for group in groups for method in group], code.split("\n")
    ranges = [(get_first_line(group[0]) - 1, group[-1].end_lineno or 0) for group in groups]
    body = "\n\n".join("\n".join(lines[start:end]) for start, end in ranges)
    header = _format_class_header(body, {getattr(method, "name", "") for method in methods}, toolkit)
    header = "\n".join(line for line in header.split("\n") if line not in lines[: ranges[0][0]])
    for range_index, (start, end) in reversed(list(enumerate(ranges))):
        lines[start:end] = [] if range_index else [header, _indent_code(body)]
    return "\n".join(lines)


def _indent_code(code: str) -> str:
    """Return `code` indented by one level, except for the continuation lines of string literals."""
    string_line_numbers = {
        line_number
        for node in ast.walk(parse_python_ast(code) or ast.Module())
        if isinstance(node, ast.Constant | ast.JoinedStr)
        for line_number in range(node.lineno + 1, (node.end_lineno or node.lineno) + 1)
    }
    return "\n".join(
        INDENT + line if line.strip() and line_number not in string_line_numbers else line
        for line_number, line in enumerate(code.split("\n"), 1)
    )


def _format_class_header(body: str, method_names: set[str], toolkit: StubToolkit) -> str:
    if any(name.startswith("test") for name in method_names):
        name, base = "ReportedTest", "unittest.TestCase"
    elif "__getitem__" in method_names:
        name, base = "ReportedDataset", "object"
    elif method_names & set(FORWARD_METHODS):
        name, base = "ReportedModel", toolkit.render_macro("model_base", stub=None)
    else:
        name, base = "ReportedClass", "object"
    match = re.search(r"\bsuper\((\w+), *self\)", body)
    imports = f"import {base.partition('.')[0]}\n" if "." in base else ""
    return f"{imports}class {match[1] if match else name}({base}):  {ADDED_CLASS_COMMENT}"
