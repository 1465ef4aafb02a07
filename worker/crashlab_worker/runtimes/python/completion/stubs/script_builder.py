"""Builds the completed script for a `StubPlan`."""

import ast
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from crashlab.domain.facts import CaseDraft, ReportFacts
from crashlab.languages.python.imports import build_from_imports, build_imports
from crashlab_worker.runtimes.completion import Stub
from crashlab_worker.runtimes.python.completion.stubs.calls import list_model_variables
from crashlab_worker.runtimes.python.completion.stubs.code_edits import (
    disable_statements,
    get_first_line,
    list_imports,
)
from crashlab_worker.runtimes.python.completion.stubs.inference import ValueInference
from crashlab_worker.runtimes.python.completion.stubs.script_index import (
    Binding,
    ScriptIndex,
    get_callee_name,
)
from crashlab_worker.runtimes.python.completion.stubs.toolkit import StubToolkit
from crashlab_worker.runtimes.python.completion.stubs.undefined_names import trace_undefined_names
from crashlab_worker.runtimes.python.completion.stubs.usages import Usage, UsageTracer
from crashlab_worker.runtimes.python.completion.stubs.value_rendering import ValueRenderer
from crashlab_worker.runtimes.python.completion.stubs.values import Instance, Model, StubPlan, Value

_IMPORTS = {
    **build_imports("argparse collections contextlib csv ctypes dataclasses datetime glob operator pathlib"),
    **build_imports("shutil string struct subprocess traceback typing unittest pytest weakref"),
    **build_from_imports("collections", "Counter defaultdict deque namedtuple"),
    **build_from_imports("concurrent.futures", "ProcessPoolExecutor ThreadPoolExecutor"),
    **build_from_imports("contextlib", "contextmanager nullcontext"),
    **build_from_imports("copy", "deepcopy"),
    **build_from_imports("dataclasses", "dataclass"),
    **build_from_imports("io", "BytesIO StringIO"),
    **build_from_imports("multiprocessing", "Pool Process"),
    **build_from_imports("pathlib", "Path"),
    **build_from_imports("threading", "Thread"),
    **build_from_imports("typing", "Callable Iterable Iterator NamedTuple Sequence"),
    "mp": "import multiprocessing as mp",
}
_STUB_MODULES = ("contextlib", "itertools", "types", "unittest.mock", "unittest", "numpy")
_STUB_COMMENT = "# Stubs for what the report does not define"


@dataclass(frozen=True)
class CompletedScript:
    text: str
    # The script without the definitions of its stubs, which `inference` and all usages refer to.
    index: ScriptIndex
    inference: ValueInference
    values: Mapping[Usage, Value]
    stubs: Mapping[Usage, Stub]
    edits: tuple[Stub, ...]
    # For each line of `text`: its line in `index`, or the stub that it defines.
    origins: tuple[int | Usage, ...]


def build_script(
    code: str, plan: StubPlan, draft: CaseDraft, facts: ReportFacts, toolkit: StubToolkit
) -> CompletedScript:
    """Return `code` with the calls of `plan`, and each undefined name defined before its first use."""
    index, edits = _apply_edits(code, plan)
    tracer = UsageTracer(index)
    usages = trace_undefined_names(index, tracer, plan, draft.unbound, toolkit)
    inference = ValueInference(index, tracer.usage_by_node, facts, toolkit, plan)
    renderer = ValueRenderer(inference, draft.submission.case.device)
    imports = {**_IMPORTS, **toolkit.imports}
    blocks: defaultdict[int, list[tuple[str, Usage]]] = defaultdict(list)
    for usage in [usage for usage in usages if usage.path in imports and _may_be_imported(usage)]:
        usages.remove(usage)
        blocks[_find_insertion_line(index, usage)].append((imports[usage.path], usage))
        edits.append(Stub(usage.path, imports[usage.path], "the code uses it without an import", "edit"))
    for usage, line, model_name in _schedule_definitions(usages, inference):
        lines = _render_definition(usage, model_name, renderer)
        blocks[line] += [(text, usage) for text in lines]
    text, origins = _insert_blocks(index, blocks, toolkit)
    return CompletedScript(text, index, inference, renderer.values, renderer.stubs, tuple(edits), origins)


def _may_be_imported(usage: Usage) -> bool:
    """Return whether `usage` is used like a module, class or function, as opposed to a variable."""
    return bool(usage.attributes or usage.calls or usage.path[0].isupper() or "decorator" in usage.contexts)


def _apply_edits(code: str, plan: StubPlan) -> tuple[ScriptIndex, list[Stub]]:
    code = f"{code.rstrip()}\n\n{plan.calls}\n" if plan.calls else code
    index = ScriptIndex(code)
    imports = list_imports(index.tree, plan.missing_modules)
    dropped_statements = [
        node
        for node in index.nodes
        if plan.dropped_statements
        and isinstance(node, ast.stmt)
        and ast.unparse(node) in plan.dropped_statements
    ]
    edits = [
        Stub(
            ast.unparse(node).partition("\n")[0][:80],
            "removed",
            evidence,
            "edit",
            skips_failed_assertion=_is_assertion(node),
        )
        for nodes, evidence in (
            (imports, "the module is not available"),
            (dropped_statements, "it fails and computes nothing"),
        )
        for node in nodes
    ]
    edits += [
        Stub("call", line.partition("  #")[0].strip(), "the code defines it and never runs it", "edit")
        for line in plan.calls.split("\n")
        if "  #" in line
    ]
    return (
        ScriptIndex(disable_statements(code, [*imports, *dropped_statements], plan.missing_modules))
        if imports or dropped_statements
        else index
    ), edits


def _is_assertion(statement: ast.stmt) -> bool:
    match statement:
        case ast.Expr(value=ast.Call() as call):
            return get_callee_name(call).startswith("assert")
    return isinstance(statement, ast.Assert)


def _find_insertion_line(index: ScriptIndex, usage: Usage) -> int:
    """Return the line of `index` before which `usage` must be defined."""
    if owner := index.definitions.get(Binding(index.tree, usage.path.rpartition(".")[0])):
        return (owner.end_lineno or 0) + 1
    references = index.loads.get(Binding(index.tree, usage.path)) or usage.nodes or index.tree.body[-1:]
    return min((get_first_line(index.get_top_level_statement(node)) for node in references), default=1)


def _schedule_definitions(
    usages: list[Usage], inference: ValueInference
) -> Iterator[tuple[Usage, int, str | None]]:
    """Yield each usage with its insertion line, and the name of a model that is defined by then."""
    index = inference.index
    lines = {usage: _find_insertion_line(index, usage) for usage in usages}
    models = [
        usage for usage in usages if "." not in usage.path and isinstance(inference.get_value(usage), Model)
    ]
    optimizers = [usage for usage in usages if inference.get_value(usage) == Instance("optimizer")]
    for usage in models:
        yield usage, min(lines[other] for other in (usage, *optimizers)), None
    variables = list_model_variables(index, inference.toolkit)
    for usage in (usage for usage in usages if usage not in models):
        line, model_name = lines[usage], next((model.path for model in models if usage in optimizers), None)
        if usage in optimizers and variables and not model_name:
            name, assignment = variables[-1]
            end_line = index.get_top_level_statement(assignment).end_lineno or 0
            if all(node.lineno > end_line or index.get_scope(node) is not index.tree for node in usage.nodes):
                line, model_name = max(line, end_line + 1), name
        yield usage, line, model_name


def _render_definition(usage: Usage, model_name: str | None, renderer: ValueRenderer) -> list[str]:
    lines = renderer.render_definition(usage.path, usage, model_name)
    # A function that is a class attribute would receive the instance as its first argument.
    if "." in usage.path and lines[-1].startswith(f"{usage.path} = lambda"):
        lines[-1] = f"{usage.path} = staticmethod({lines[-1].partition(' = ')[2]})"
    return lines


def _insert_blocks(
    index: ScriptIndex, blocks: Mapping[int, list[tuple[str, Usage]]], toolkit: StubToolkit
) -> tuple[str, tuple[int | Usage, ...]]:
    if not blocks:
        return index.code, tuple(range(1, index.code.count("\n") + 2))
    lines: list[tuple[str, int | Usage]] = []
    for number, text in enumerate([*index.code.rstrip("\n").split("\n"), ""], start=1):
        if block := blocks.get(number):
            source, usage = "\n".join(line for line, _ in block), block[0][1]
            existing_lines = {line for line, _ in lines}
            imports = [
                f"import {module}"
                for module in dict.fromkeys((*_STUB_MODULES, *toolkit.modules))
                if re.search(rf"(?<![\w.])(?<!from )(?<!import ){re.escape(module)}\.(?!mock\.)", source)
                and f"import {module}" not in existing_lines
            ]
            lines += [*((line, usage) for line in (_STUB_COMMENT, *imports)), *block, ("", usage)]
        lines.append((text, number))
    return "\n".join(text for text, _ in lines), tuple(origin for _, origin in lines)
