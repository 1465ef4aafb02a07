"""Finds the brackets that truncated code leaves open."""

import re

_CLOSERS = {"(": ")", "[": "]", "{": "}"}


def list_missing_closers(code: str, comment_prefix: str) -> list[str]:
    """Return the brackets that would close `code`, innermost first. Strings and line comments are skipped."""
    pattern = rf"""{re.escape(comment_prefix)}.*|"(?:[^"\\\n]|\\.)*+"?|'(?:[^'\\\n]|\\.)*+'?|[()\[\]{{}}]"""
    closers: list[str] = []
    for token in re.findall(pattern, code):
        if token in _CLOSERS:
            closers.append(_CLOSERS[token])
        elif closers and token == closers[-1]:
            closers.pop()
    return closers[::-1]
