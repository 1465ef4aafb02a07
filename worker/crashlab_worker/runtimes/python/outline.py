"""Builds the outline of a Python script and selects its test runner."""

import builtins
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import lru_cache
from typing import Literal

from crashlab.languages.python.imports import find_imported_modules
from crashlab.languages.python.parser import parse_python
from crashlab_worker.runtimes.outlines.builder import OutlineBuilder
from crashlab_worker.runtimes.outlines.call_names import has_plain_result
from crashlab_worker.runtimes.outlines.graph import FrameworkImports
from crashlab_worker.runtimes.outlines.outline import Outline, Statement, Work
from crashlab_worker.runtimes.outlines.tree import IndexedTree
from crashlab_worker.runtimes.python.packages import (
    is_framework_package,
    may_call_framework,
    may_framework_read_bytecode,
)
from crashlab_worker.runtimes.python.runner.jobs import Probe

TestRunner = Literal["pytest", "unittest"]

_LAUNCHER = re.compile(
    r"(?:subprocess\.)?(?:check_call|check_output|Popen)|(?:subprocess|sp)\.\w+|os\.(?:system|popen|exec\w+|spawn\w+)"
    r"|exec|eval|runpy\.\w+|(?:asyncio\.)?create_subprocess_(?:exec|shell)"
)
_MAX_LAUNCHER_NAME_BYTES = 40
_BYTECODE_READERS = re.compile(
    r"\b(?:numba|cloudpickle|dill|joblib|loky|pathos|ray|dask|marshal|__code__|(?:import|from) dis)\b"
)
_TEST_RUNNER_CALL = re.compile(
    r"(?:test\w*\.main|run_tests|TestRunner)\s*\(|from (?:unit|py)test import.*\bmain\b"
)


@dataclass(frozen=True)
class ScriptAnalysis:
    outline: Outline
    test_runner: TestRunner | None

    @property
    def probes(self) -> list[Probe]:
        """The statements that the runner must instrument."""
        return [
            (statement.number, statement.line, statement.column, statement.kind)
            for statement in self.outline.statements
            if statement.has_probe
        ]


def analyze_script(script: str, module: str, case_modules: Mapping[str, bool]) -> ScriptAnalysis:
    """Analyze a `script` for the framework whose top-level module is `module`.

    `case_modules` holds each module that the case provides, and whether it may call the framework.
    """
    outline = _build_outline(script, module, frozenset(case_modules.items()))
    return ScriptAnalysis(outline, _select_test_runner(script, outline))


@lru_cache(maxsize=8)
def _build_outline(script: str, module: str, case_modules: frozenset[tuple[str, bool]]) -> Outline:
    tree = IndexedTree(parse_python(script.encode()))
    calls_framework = dict(case_modules)
    sources: set[int | str] = set(_find_dynamic_imports(tree, module))
    for path, name in _find_imports(tree):
        package, *members = path.split(".")
        is_source = (
            calls_framework[package] if package in calls_framework else may_call_framework(package, module)
        )
        if is_source and not any(map(has_plain_result, members)):
            sources |= _find_unbound_names(tree) if name == "*" else {name}
    modules = {module, *find_imported_modules(script)}
    imports = FrameworkImports(
        sources,
        launches=set(_find_launches(tree, module, any(calls_framework.values()))),
        converts_functions=True,
        reads_bytecode=bool(_BYTECODE_READERS.search(script)) or may_framework_read_bytecode(script, modules),
    )
    return OutlineBuilder(tree, imports).build_outline()


def _find_imports(tree: IndexedTree) -> Iterator[tuple[str, str]]:
    """Yield the dotted path and the bound name of each import."""
    for index, node_type in enumerate(tree.types):
        if node_type not in ("import_statement", "import_from_statement"):
            continue
        source = tree.get_field(index, "module_name")
        prefix = f"{tree.get_text(source).lstrip('.')}." if source else ""
        for child in tree.children[index][bool(source) :]:
            path, alias = (
                tree.get_text(tree.get_field(child, "name") or child),
                tree.get_field(child, "alias"),
            )
            path = path if source or alias else path.partition(".")[0]
            yield prefix + path, tree.get_text(alias) or path


def _find_unbound_names(tree: IndexedTree) -> set[str]:
    """Return the called names that may come from `import *`."""
    callees = (tree.get_receiver(index) or tree.get_field(index, "function") for index in _find_calls(tree))
    names = {tree.get_text(callee) for callee in callees if callee and tree.types[callee] == "identifier"}
    assignment_targets = (
        tree.get_field(index, "left")
        for index, node_type in enumerate(tree.types)
        if node_type == "assignment"
    )
    return names - {
        *dir(builtins),
        *map(tree.get_text, assignment_targets),
        *(name for _, name in _find_imports(tree)),
    }


def _find_calls(tree: IndexedTree) -> Iterator[int]:
    return (index for index, node_type in enumerate(tree.types) if node_type == "call")


def _find_dynamic_imports(tree: IndexedTree, module: str) -> Iterator[int]:
    for call in _find_calls(tree):
        if tree.get_member_name(call) in ("__import__", "import_module", "importorskip"):
            name = re.match(r"\(\s*['\"](\w+)", tree.get_text(tree.get_field(call, "arguments")))
            if not name or is_framework_package(name[1], module):
                yield call


def _find_launches(tree: IndexedTree, module: str, has_framework_files: bool) -> Iterator[int]:
    strings = (
        tree.get_text(index) for index, node_type in enumerate(tree.types) if node_type == "string_content"
    )
    embeds_code = any(
        re.search(rf"(?:import|from) (?:[\w. ]{{1,60}}, ?){{0,9}}{module}", text) for text in strings
    )
    has_test_runner_call = bool(
        re.search(r"__file__|sys\.argv", tree.get_text(0)) and "executable" in tree.get_text(0)
    )
    if embeds_code or has_test_runner_call or has_framework_files:
        for call in _find_calls(tree):
            callee = tree.get_field(call, "function")
            is_short = callee and _get_length(tree, callee) < _MAX_LAUNCHER_NAME_BYTES
            if is_short and _LAUNCHER.fullmatch(tree.get_text(callee)):
                yield call


def _get_length(tree: IndexedTree, index: int) -> int:
    return tree.nodes[index].end_byte - tree.nodes[index].start_byte


def _select_test_runner(script: str, outline: Outline) -> TestRunner | None:
    """Return the test runner for a script that defines tests without running them, and otherwise None."""
    statements = outline.statements
    used_names = {name.lstrip(".") for statement in statements for name in statement.used_names}
    tests = [statement for statement in statements if statement.is_test and statement.name not in used_names]
    if not tests or _TEST_RUNNER_CALL.search(script):
        return None
    imported_modules = find_imported_modules(script)
    if "pytest" not in imported_modules and all(_is_unittest_method(outline, test) for test in tests):
        return "unittest"
    top_level = (
        statement for statement in statements if statement.parent is None and not statement.is_definition
    )
    computing_statements = [
        statement for statement in top_level if statement.possible_work == Work.COMPUTATION
    ]
    # pytest would skip a block under `if __name__ == "__main__"`.
    if any(
        "__name__" in statement.used_names
        or ("pytest" not in imported_modules and not statement.assigned_names)
        for statement in computing_statements
    ):
        return None
    return "pytest"


def _is_unittest_method(outline: Outline, test: Statement) -> bool:
    bases = () if test.parent is None else outline.statements[test.parent].used_names
    return any(name.endswith("TestCase") for name in bases)
