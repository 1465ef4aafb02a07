"""Finds the undefined names and attributes of a script, and traces their usages."""

import ast
import re
from collections.abc import Collection, Iterator

from crashlab.languages.python.names import analyze_names
from crashlab_worker.runtimes.python.completion.stubs.code_edits import ADDED_CLASS_COMMENT
from crashlab_worker.runtimes.python.completion.stubs.script_index import (
    Binding,
    ScriptIndex,
    list_parameters,
)
from crashlab_worker.runtimes.python.completion.stubs.toolkit import StubToolkit
from crashlab_worker.runtimes.python.completion.stubs.usages import Usage, UsageTracer
from crashlab_worker.runtimes.python.completion.stubs.values import Composite, StubPlan

# Built-in functions whose names are common for variables.
_SHADOWED_BUILTINS = ("input", "filter")
_TEST_CASE_ATTRIBUTE = re.compile(r"assert\w+|fail\w*|skipTest|subTest|addCleanup|id")
_BUILT_IN_FIXTURES = {"self", "request", "tmp_path", "tmpdir", "monkeypatch", "capsys", "capfd", "caplog"}
_MAX_NAME_COUNT = 200


def trace_undefined_names(
    index: ScriptIndex,
    tracer: UsageTracer,
    plan: StubPlan,
    known_names: Collection[str],
    toolkit: StubToolkit,
) -> list[Usage]:
    """Return a usage for each undefined global and class attribute. Its `path` is the target to assign.

    If the script has a wildcard import, only `known_names` and those of `plan` count as undefined.
    """
    names = list(analyze_names(index.code).required)
    if any(isinstance(node, ast.alias) and node.name == "*" for node in index.nodes):
        names = [name for name in names if name in known_names or re.search(rf"\b{name}\b", plan.calls)]
    names += [name for name in _SHADOWED_BUILTINS if _is_used_as_data(index, Binding(index.tree, name))]
    names += [*_list_missing_attributes(index, toolkit), *plan.extra_names]
    usages = []
    for path in list(dict.fromkeys(names))[:_MAX_NAME_COUNT]:
        usage = Usage(path, [path.rpartition(".")[2]])
        tracer.trace_reads(usage, _list_reads(index, path))
        usages.append(usage)
    owners = {member.path: member for usage in usages for member in usage.walk_usages()}
    for path, name in plan.extra_members:
        if owner := owners.get(path):
            reads = (node for node in index.nodes if isinstance(node, ast.Attribute) and node.attr == name)
            has_keys = (
                owner.items
                or "keywords" in owner.contexts
                or plan.overrides.get(path) == Composite("mapping")
            )
            tracer.trace_reads(owner.ensure_item(name) if has_keys else owner.ensure_attribute(name), reads)
    return usages


def _is_used_as_data(index: ScriptIndex, binding: Binding) -> bool:
    reads = index.loads.get(binding, [])
    is_called = any(getattr(index.parents[node], "func", None) is node for node in reads)
    return bool(reads) and not (is_called or binding in index.stores or binding in index.definitions)


def _list_reads(index: ScriptIndex, path: str) -> list[ast.expr]:
    owner_name, _, name = path.rpartition(".")
    if owner := index.definitions.get(Binding(index.tree, owner_name)):
        return index.loads.get(Binding(owner, f"self.{name}"), [])
    parameters = [Binding(test, name) for test, fixture in list_missing_fixtures(index) if fixture == name]
    return [
        node for binding in (Binding(index.tree, name), *parameters) for node in index.list_reads(binding)
    ]


def _list_missing_attributes(index: ScriptIndex, toolkit: StubToolkit) -> Iterator[str]:
    """Yield `Class.attribute` for each attribute that a class from `wrap_methods` reads and never defines."""
    lines = index.code.split("\n")
    strings = {node.value for node in index.nodes if isinstance(node, ast.Constant)}
    for binding in index.loads:
        owner, name = binding.scope, binding.name.removeprefix("self.")
        if not isinstance(owner, ast.ClassDef) or not lines[owner.lineno - 1].endswith(ADDED_CLASS_COMMENT):
            continue
        inherited_pattern = _TEST_CASE_ATTRIBUTE if "Test" in owner.name else toolkit.model_attributes
        is_defined = binding in index.stores or binding in index.definitions or name in strings
        if not (is_defined or inherited_pattern.fullmatch(name) or name.startswith("__")):
            yield f"{owner.name}.{name}"


def list_missing_fixtures(index: ScriptIndex) -> Iterator[tuple[ast.FunctionDef, str]]:
    """Yield each pytest function with a parameter that neither a fixture nor a decorator provides."""
    for node in index.tree.body:
        if isinstance(node, ast.FunctionDef) and node.name.startswith("test"):
            decorators = " ".join(map(ast.unparse, node.decorator_list))
            provided_names = _BUILT_IN_FIXTURES | set(re.findall(r"\w+", decorators))
            parameters = list_parameters(node)
            for parameter in parameters[: len(parameters) - len(node.args.defaults)]:
                if (
                    parameter.arg not in provided_names
                    and Binding(index.tree, parameter.arg) not in index.definitions
                ):
                    yield node, parameter.arg
