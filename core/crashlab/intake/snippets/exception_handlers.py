"""Edits a script's exception handlers to rethrow the reported error, which would otherwise count as a pass."""

import ast
import re

from crashlab.domain.signature import Signature
from crashlab.languages.python.ast_parser import parse_python_ast
from crashlab.signatures.selection.details import CAUSED_BY

_WORDS = re.compile(r"[A-Za-z][A-Za-z_ ]{6,60}[A-Za-z]")
_JAVA_HANDLER = re.compile(r"\bcatch\s{0,9}\([\w.|\s]{1,200}\s(\w{1,80})\s{0,9}\)\s{0,40}\{")


def find_error_marker(crash: Signature | None) -> str | None:
    """Return a substring of `crash`'s message that excludes sizes and paths and is safe in a string literal."""
    if crash is None or crash.status not in (None, "exit 1"):
        return None
    message = re.sub(r"^\w+(?:Error|Exception): ", "", (crash.message or "").rpartition(CAUSED_BY)[2])
    return max(_WORDS.findall(message) or re.findall(r"\w{3,60}", crash.op or ""), key=len, default=None)


def add_java_rethrow(code: str, marker: str) -> str:
    """Make each catch block in `code` rethrow if the exception or one of its causes contains `marker`."""
    return _JAVA_HANDLER.sub(
        lambda handler: (
            f"{handler[0]} for (Throwable reported = {handler[1]}; reported != null; "
            f'reported = reported.getCause()) if (reported.toString().contains("{marker}")) '
            f"throw new RuntimeException({handler[1]});"
        ),
        code,
    )


def add_python_rethrow(code: str, marker: str) -> str:
    """Make each except clause in `code` re-raise if the exception's text contains `marker`."""
    tree = parse_python_ast(code) if "except" in code else None
    handlers = [node for node in ast.walk(tree) if isinstance(node, ast.ExceptHandler)] if tree else []
    lines = code.encode().split(b"\n")
    for handler in sorted(handlers, key=lambda node: node.lineno, reverse=True):
        first_statement = handler.body[0]
        if any(isinstance(statement, ast.Raise) for statement in handler.body):
            continue
        line = lines[first_statement.lineno - 1]
        head, body = line[: first_statement.col_offset], line[first_statement.col_offset :]
        indent = lines[handler.lineno - 1][: handler.col_offset] + b"    " if head.strip() else head
        error = handler.name or '__import__("sys").exc_info()[1]'
        check = f'if "{marker}" in str({error}): raise'.encode()
        lines[first_statement.lineno - 1 : first_statement.lineno] = [
            *filter(bytes.strip, [head]),
            indent + check,
            indent + body,
        ]
    return b"\n".join(lines).decode()
