"""Evaluates the paths in a script, and moves those of the reporter's machine into the case's directory."""

import ast
import posixpath
import re

from crashlab_worker.runtimes.python.completion.stubs.script_index import ScriptIndex, get_callee_name

# The sandbox's root is read-only. Other absolute strings may be device names, node names or parts of a path.
_HOST_PREFIX = re.compile(
    r"[A-Za-z]:[\\/]+|~/|(?:\.\./)+|/(?=(?:home|Users|root|data\w*|mnt|media|content|kaggle|work\w*|opt/ml|srv|scratch"
    r"|path|models?|app|nfs|storage|projects?|checkpoints?|outputs?|results?|logs?)/(?!.*_output_\d))"
)
_SYSTEM_PATH = re.compile(r"/(?:dev|proc|sys|etc|usr|lib\w*|bin)/")
_PATH_CONSTRUCTOR = re.compile(r"Path|str|fspath|expanduser|normpath|join")
_MAX_DEPTH = 8


def relocate_path(path: str) -> str:
    """Return `path` relative to the case's directory if it is specific to the reporter's machine."""
    prefix = _HOST_PREFIX.match(path)
    return "./" + path[prefix.end() :].replace("\\", "/") if prefix and "\n" not in path else path


def is_system_path(path: str) -> bool:
    return bool(_SYSTEM_PATH.match(path))


def is_writable_path(path: str) -> bool:
    return bool(path) and not re.match(r"/(?!tmp/)|\.\./|\w+://", path)


def get_suffix(path: str) -> str:
    return posixpath.splitext(path)[1].removeprefix(".").lower()


def is_path_start(index: ScriptIndex, node: ast.Constant) -> bool:
    """Return whether the string `node` is not appended to another."""
    match parent := index.parents[node]:
        case ast.BinOp():
            return parent.left is node
        case ast.JoinedStr():
            return parent.values[0] is node
    return not isinstance(parent, ast.Expr)


def evaluate_path(index: ScriptIndex, node: ast.expr, depth: int = 0) -> str | None:
    """Return the relocated path that `node` evaluates to, or None if it is not constant."""
    if depth > _MAX_DEPTH:
        return None
    match node:
        case ast.Constant(value=str() as text):
            return relocate_path(text) if is_path_start(index, node) else text
        case ast.BinOp(op=ast.Add() | ast.Div()):
            operands, separator = [node.left, node.right], "/" * isinstance(node.op, ast.Div)
        case ast.JoinedStr():
            operands = [part.value if isinstance(part, ast.FormattedValue) else part for part in node.values]
            separator = ""
        case ast.Call() if _PATH_CONSTRUCTOR.fullmatch(get_callee_name(node)) and node.args:
            operands, separator = node.args, "/"
        case _:
            binding = index.get_binding(node)
            is_constant = binding is not None and len(index.stores.get(binding, ())) == 1
            value = index.find_value(node) if is_constant else None
            return evaluate_path(index, value, depth + 1) if value else None
    parts = [evaluate_path(index, operand, depth + 1) for operand in operands]
    return None if None in parts else separator.join(filter(None, parts))
