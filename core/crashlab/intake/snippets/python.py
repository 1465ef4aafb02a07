"""Joins Python snippets into a script, and adds the imports and calls that reporters commonly omit."""

import re
from collections.abc import Sequence

from crashlab.intake.snippets import python_calls, python_lines
from crashlab.intake.snippets.exception_handlers import add_python_rethrow
from crashlab.intake.snippets.language import Snippet, SnippetLanguage, StatementMatch
from crashlab.intake.snippets.python_imports import find_conventional_import
from crashlab.languages.name_usage import NameUsage
from crashlab.languages.python.ast_parser import (
    find_invalid_line,
    parse_python_ast,
)
from crashlab.languages.python.entry_points import (
    UNITTEST_ENTRY_POINT,
    build_parametrized_calls,
    find_uncalled_entry_points,
)
from crashlab.languages.python.names import analyze_names
lazy from crashlab.intake.snippets.python_recovery import recover_python

_STAR_IMPORT = re.compile(r"^from [\w.]+ import \*", re.MULTILINE)
_FROM_IMPORT = re.compile(r"^from (\w+) import ([\w, ]+|\*)$", re.MULTILINE)
_FUTURE = re.compile(r"^from __future__ import [\w, ]+$", re.MULTILINE)


class PythonSnippetLanguage(SnippetLanguage):
    def extract_code_lines(self, block: str) -> list[str]:
        return python_lines.extract_code_lines(block)

    def is_comment(self, line: str) -> bool:
        return line.startswith("#")

    def match_statement(self, lines: Sequence[str], start: int, in_code: bool) -> StatementMatch | None:
        return python_lines.match_statement(lines, start, in_code)

    def find_invalid_line(self, code: str) -> str | None:
        return find_invalid_line(code)

    def recover_fragment(self, code: str) -> str:
        return recover_python(code)

    def terminate_statement(self, text: str) -> str:
        return text

    def list_uncalled_definitions(self, code: str) -> list[str]:
        return python_calls.list_uncalled_definitions(code)

    def analyze_names(self, code: str) -> NameUsage:
        return analyze_names(code)

    def is_predefined(self, name: str, code: str) -> bool:
        if find_conventional_import(name, self.rules):
            return True
        return bool(_STAR_IMPORT.search(code)) and (name[0].isupper() or f"{name}(" in code)

    def join_snippets(self, snippets: Sequence[Snippet]) -> str:
        """Join `snippets` into one script, adding conventional imports and calls to uncalled entry points."""
        body = _remove_pasted_module_imports(
            "\n\n".join(snippet.text.strip("\n") for snippet in snippets), snippets
        )
        defined_names: set[str] = set()
        imports: dict[str | None, None] = {}
        for snippet in snippets:
            imports |= dict.fromkeys(
                find_conventional_import(name, self.rules)
                for name in snippet.names.required
                if name not in defined_names
            )
            defined_names |= snippet.names.defined | snippet.names.imported
        import_lines = [line for line in imports if line]
        if import_lines or (len(snippets) > 1 and _FUTURE.search(body)):
            body = "\n".join([*_FUTURE.findall(body), *import_lines, "", _FUTURE.sub("", body)])
        tree = parse_python_ast(body) if "def " in body or "class " in body else None
        entry_points = find_uncalled_entry_points(tree) if tree else []
        if UNITTEST_ENTRY_POINT in entry_points:
            body += "\n\nimport unittest"
        calls = [f"{entry_point}()" for entry_point in entry_points]
        calls += build_parametrized_calls(tree) if tree and "parametrize" in body else []
        return "\n\n".join([body, *calls]) + "\n"

    def runs_framework(self, code: str) -> bool:
        return python_calls.runs_framework(code, self.rules)

    def add_rethrow(self, code: str, marker: str) -> str:
        return add_python_rethrow(code, marker)


def _remove_pasted_module_imports(code: str, snippets: Sequence[Snippet]) -> str:
    """Remove each `from module import names` whose module is one of `snippets`, pasted under its file name."""

    def replace_import(statement: re.Match[str]) -> str:
        names = {name.strip() for name in statement[2].split(",")} - {"*"}
        is_pasted = any(
            f"{statement[1]}.py" in snippet.lead[-200:]
            and names <= snippet.names.defined
            and statement[0] not in snippet.text
            for snippet in snippets
        )
        return "" if is_pasted else statement[0]

    return _FROM_IMPORT.sub(replace_import, code) if len(snippets) > 1 else code
