"""Parses untrusted Python with `ast`, for analysis that needs Python's exact grammar and scoping rules."""

import ast
import warnings

from crashlab.primitives.units import KiB

FILE_NAME = "<report>"
MAX_CODE_CHARACTERS = 256 * KiB
DEFINITION_NODES = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef, ast.Import, ast.ImportFrom)

# Suppress the SyntaxWarnings of the parsed code, such as for an invalid escape sequence.
warnings.filterwarnings("ignore", module=FILE_NAME)


def parse_python_ast(code: str) -> ast.Module | None:
    """Return the tree of `code`, or None if it is invalid or longer than `MAX_CODE_CHARACTERS`."""
    try:
        return ast.parse(code, FILE_NAME) if len(code) <= MAX_CODE_CHARACTERS else None
    except SyntaxError, ValueError, RecursionError, MemoryError:
        return None


def find_invalid_line(code: str) -> str | None:
    """Return the first line of `code` that has a syntax error or marks omitted code, or None."""
    lines = code.split("\n")
    if len(code) > 2 * MAX_CODE_CHARACTERS:
        return lines[0]
    try:
        # compile() finds errors that parsing does not, such as `return` outside a function. Nothing is executed.
        compile(code, FILE_NAME, "exec", dont_inherit=True)
    except SyntaxError as error:
        return lines[min(max(error.lineno or 1, 1), len(lines)) - 1].strip() or lines[0]
    except ValueError, RecursionError, MemoryError:
        return lines[0]
    tree = parse_python_ast(code) if "..." in code else None
    has_elision = tree and any(
        (isinstance(node, ast.Expr | ast.Assign) and _is_ellipsis(node.value))
        or (isinstance(node, ast.Call) and any(map(_is_ellipsis, node.args)) and "[...," not in code)
        for node in ast.walk(tree)
    )
    return next(line.strip() for line in lines if "..." in line) if has_elision else None


def _is_ellipsis(node: ast.expr) -> bool:
    return isinstance(node, ast.Constant) and node.value is ...


def find_identifiers(node: ast.AST, context: type[ast.expr_context]) -> set[str]:
    return {
        child.id for child in ast.walk(node) if isinstance(child, ast.Name) and isinstance(child.ctx, context)
    }


def get_dotted_path(node: ast.expr) -> list[str]:
    """Return `["a", "b"]` for the expression `a.b`, or an empty list if `node` is not a dotted name."""
    path = []
    while isinstance(node, ast.Attribute):
        path.append(node.attr)
        node = node.value
    return [node.id, *path[::-1]] if isinstance(node, ast.Name) else []
