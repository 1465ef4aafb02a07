"""Joins Java snippets into a script, and repairs what reporters commonly omit."""

import re
from collections import Counter
from collections.abc import Sequence

from tree_sitter import Node

from crashlab.intake.snippets import java_lines
from crashlab.intake.snippets.exception_handlers import add_java_rethrow
from crashlab.intake.snippets.java_projects import MERGED_PACKAGE
from crashlab.intake.snippets.language import Snippet, SnippetLanguage, StatementMatch
from crashlab.intake.snippets.scanner import normalize_lines
from crashlab.intake.snippets.transcripts import extract_jshell_input
from crashlab.languages.edits import SourceEdit, apply_edits, insert_text
from crashlab.languages.java.names import analyze_names, walk_variable_nodes
from crashlab.languages.java.parser import MEMBER_DECLARATIONS, find_invalid_line, parse_top_level_nodes
from crashlab.languages.name_usage import NameUsage
from crashlab.languages.syntax_trees import get_declared_name, get_node_text
lazy from crashlab.intake.snippets.java_recovery import recover_java

_HEADER_LINE = re.compile(r"(?:^|(?<=;))[ \t]*(?:import (?:static )?|package )[\w.*]+;", re.MULTILINE)
_LOG_CALL = re.compile(r"\b(?:log|logger|LOG|LOGGER)\.(?:(?P<disabled_level>trace|debug)|info|warn|error)\(")
# At an enabled level, a logger calls `toString` on its arguments, which reads an array's memory.
_ENABLED_LOG_CALL = 'java.text.MessageFormat.format("{0}{1}{2}{3}{4}{5}", '
_DISABLED_LOG_CALL = "java.util.Arrays.asList("
_ASSERTION = re.compile(
    r"(?:assert(?:Array)?Equals|assert(?:Not)?(?:Equals|Null|Same)"
    r"|assert(?:True|False|Throws)|fail)\(\)"
)
_CHAIN_WITHOUT_RECEIVER = re.compile(r"\.[a-z]\w*\(")
_SINGLE_EXPRESSION = re.compile(r"(?:(?P<receiver>\w+)\.\w+|new [A-Z][\w.]*+)\(.*(?:\n\s*+\..*)*\)")
_JUNIT_5 = re.compile(r"jupiter|@(?:Before|After)(?:Each|All)|assertThrows|@ParameterizedTest")
_LOGGERS = frozenset({"log", "logger", "LOG", "LOGGER"})


class JavaSnippetLanguage(SnippetLanguage):
    def extract_code_lines(self, block: str) -> list[str]:
        lines = normalize_lines(block)
        if "jshell> " in block:
            return extract_jshell_input(lines)
        if _CHAIN_WITHOUT_RECEIVER.match(chain := "\n".join(lines).strip()) and chain.endswith((")", ";")):
            return f"builder\n{self.terminate_statement(chain)}".split("\n")
        expression = _SINGLE_EXPRESSION.fullmatch(chain)
        if expression and expression["receiver"] in (*self.rules.factory_classes, None):
            # Reporters often omit the semicolon after a single call.
            return f"{chain};".split("\n")
        return lines

    def is_comment(self, line: str) -> bool:
        return line.startswith("//")

    def match_statement(self, lines: Sequence[str], start: int, in_code: bool) -> StatementMatch | None:
        return java_lines.match_statement(lines, start, in_code)

    def find_invalid_line(self, code: str) -> str | None:
        return find_invalid_line(code)

    def recover_fragment(self, code: str) -> str:
        return recover_java(code)

    def terminate_statement(self, text: str) -> str:
        return text if text.rstrip().endswith((";", "}")) else f"{text};"

    def list_uncalled_definitions(self, code: str) -> list[str]:
        members = [node for node in parse_top_level_nodes(code) if node.type in MEMBER_DECLARATIONS]
        return [
            name
            for node in members
            if not analyze_names(text := get_node_text(node)).is_executable
            and not re.search(rf"\b{re.escape(name := get_declared_name(node))}\b", code.replace(text, ""))
        ]

    def analyze_names(self, code: str) -> NameUsage:
        return analyze_names(code)

    def is_predefined(self, name: str, code: str) -> bool:
        if name in _LOGGERS or name == "args" or _ASSERTION.fullmatch(name):
            return True
        from_wildcard = name.endswith("()") or name.isupper()
        return from_wildcard and bool(re.search(r"import static [\w.]+\*;", code))

    def join_snippets(self, snippets: Sequence[Snippet]) -> str:
        """Join `snippets` with their imports first. The worker adds missing imports, a class and a `main` method."""
        imports = [
            line.strip()
            for snippet in snippets
            for line in _HEADER_LINE.findall(snippet.text)
            if "import " in line
        ]
        imports += _list_assertion_imports(snippets)
        if any(f" {MERGED_PACKAGE}." in line for line in imports):
            imports.insert(0, f"package {MERGED_PACKAGE};")
        scopes = _split_into_scopes(snippets)
        body = "\n".join(f"{{\n{text}\n}}" for text in scopes) if len(scopes) > 1 else scopes[0]
        code = "\n\n".join(filter(None, ["\n".join(dict.fromkeys(imports)), body])) + "\n"
        if any(snippet.names.defined & _LOGGERS for snippet in snippets):
            return code
        # No logger is defined, so substitute a call that uses the arguments as a logger would.
        return _LOG_CALL.sub(
            lambda match: _DISABLED_LOG_CALL if match["disabled_level"] else _ENABLED_LOG_CALL, code
        )

    def runs_framework(self, code: str) -> bool:
        return bool(self.rules.computation and self.rules.computation.search(code))

    def add_rethrow(self, code: str, marker: str) -> str:
        return add_java_rethrow(code, marker)


def _list_assertion_imports(snippets: Sequence[Snippet]) -> list[str]:
    """Return a static import for each JUnit assertion that `snippets` call without defining or importing it."""
    code = "\n".join(snippet.text for snippet in snippets)
    if re.search(r"import static [\w.]*Assert\w*\.\*", code):
        return []
    class_name = "org.junit.jupiter.api.Assertions" if _JUNIT_5.search(code) else "org.junit.Assert"
    bound_names = {name for snippet in snippets for name in snippet.names.defined | snippet.names.imported}
    return [
        f"import static {class_name}.{name.removesuffix('()')};"
        for snippet in snippets
        for name in snippet.names.required
        if _ASSERTION.fullmatch(name) and name not in bound_names
    ]


def _split_into_scopes(snippets: Sequence[Snippet]) -> list[str]:
    """Return the code of each scope. A redeclaration starts a new scope if possible, or becomes an assignment."""
    texts = [_HEADER_LINE.sub("", snippet.text).strip("\n") for snippet in snippets]
    top_nodes_by_snippet = [
        [] if snippet.invalid_line else parse_top_level_nodes(text)
        for snippet, text in zip(snippets, texts, strict=True)
    ]
    fits_in_block = not any(snippet.invalid_line for snippet in snippets) and all(
        node.type not in MEMBER_DECLARATIONS for top_nodes in top_nodes_by_snippet for node in top_nodes
    )
    scopes: list[list[str]] = [[]]
    declared_names: set[str] = set()
    for snippet, text, top_nodes in zip(snippets, texts, top_nodes_by_snippet, strict=True):
        names = {
            get_declared_name(variable)
            for node in top_nodes
            for variable in node.children_by_field_name("declarator")
        }
        if names & declared_names and fits_in_block and declared_names.isdisjoint(snippet.names.required):
            scopes.append([])
            declared_names = set()
        scopes[-1] += [_convert_redeclarations(text, top_nodes, declared_names)] if text else []
        declared_names |= names
    return ["\n\n".join(scope) for scope in scopes]


def _convert_redeclarations(code: str, top_nodes: list[Node], declared_names: set[str]) -> str:
    """Rewrite `Type x = ...` as `x = ...` for each variable in `declared_names`."""
    edits = []
    for node in top_nodes:
        variables = node.children_by_field_name("declarator")
        value = variables[0].child_by_field_name("value") if len(variables) == 1 else None
        if value and (name := get_declared_name(variables[0])) in declared_names:
            type_name = get_node_text(node.child_by_field_name("type"))
            array_creation = f"new {type_name} " if value.type == "array_initializer" else ""
            edits.append(SourceEdit(node.start_byte, value.start_byte, f"{name} = {array_creation}"))
    return apply_edits(code, edits)


def find_duplicate_definition(code: str) -> str | None:
    """Return the name of a class or method that `code` defines twice, or None. Either definition may crash."""
    members = (node for node in parse_top_level_nodes(code) if node.type in MEMBER_DECLARATIONS)
    counts = Counter(
        (get_declared_name(node), get_node_text(node.child_by_field_name("parameters"))) for node in members
    )
    return next((name for (name, _), count in counts.items() if count > 1), None)


def add_init_calls(code: str, class_names: Sequence[str]) -> tuple[str, list[str]]:
    """Return `code` with `x.init();` after each uninitialized instance of `class_names`, and the added calls."""
    edits, added_calls = [], []
    for node in walk_variable_nodes(parse_top_level_nodes(code)):
        variable = (
            node.child_by_field_name("declarator") if node.type == "local_variable_declaration" else None
        )
        value = variable and variable.child_by_field_name("value")
        if variable and value and get_node_text(value.child_by_field_name("type")) in class_names:
            call_prefix = f"{get_declared_name(variable)}.init("
            if value.type == "object_creation_expression" and call_prefix not in code:
                added_calls.append(f"{call_prefix})")
                edits.append(insert_text(node.end_byte, f" {call_prefix});"))
    return apply_edits(code, edits), added_calls
