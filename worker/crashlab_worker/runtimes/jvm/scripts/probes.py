"""Adds coverage probes to a Java program without changing its line numbers, and builds its outline."""

import re
from collections import defaultdict
from collections.abc import Iterator
from functools import lru_cache

from crashlab.languages.edits import (
    SourceEdit,
    apply_edits,
    insert_text,
)
from crashlab.languages.java.parser import require_java_tree
from crashlab_worker.runtimes.jvm.scripts.conventions import ScriptConventions
from crashlab_worker.runtimes.outlines.builder import OutlineBuilder
from crashlab_worker.runtimes.outlines.graph import FrameworkImports
from crashlab_worker.runtimes.outlines.outline import Outline, Statement
from crashlab_worker.runtimes.outlines.tree import IndexedTree

_STATEMENT_CONTAINERS = ("block", "constructor_body", "switch_block_statement_group")
_FUTURE_METHOD = re.compile(
    r"submit|invokeAll|fork|schedule\w*|(?:run|supply)Async"
    r"|(?:then(?:Apply|Accept|Run|Compose|Combine)|handle|whenComplete|exceptionally)(?:Async)?"
)

# A node's index, the text to insert before the node, and the text to insert after it.
_Wrapper = tuple[int, str, str]


@lru_cache(maxsize=8)
def add_probes(
    program: str, framework_names: frozenset[str], conventions: ScriptConventions
) -> tuple[str, Outline]:
    """Return `program` with probes, and its outline. `framework_names` are the names that refer to the framework."""
    tree = IndexedTree(require_java_tree(program))
    method_names = {
        tree.get_text(tree.get_field(index, "name")) for index in _find_nodes(tree, "method_declaration")
    }
    sources: set[int | str] = {*framework_names}
    if "*" in framework_names:
        calls = (index for index in _find_nodes(tree, "method_invocation") if not tree.get_receiver(index))
        sources |= {tree.get_member_name(call) for call in calls} - method_names
    builder = OutlineBuilder(tree, FrameworkImports(sources, call_names=conventions.call_names))
    outline = builder.build_outline()._replace(java_packages=conventions.package_prefixes)
    statement_count = len(builder.statement_nodes)
    statements = dict(zip(builder.statement_nodes, outline.statements[:statement_count], strict=True))
    wrappers: list[_Wrapper] = []
    lambda_numbers: defaultdict[int, list[int]] = defaultdict(list)
    for index, statement in zip(builder.deferred_nodes, outline.statements[statement_count:], strict=True):
        if variable := _find_lambda_variable(tree, index):
            # Both operands are the variable, so the expression keeps its type.
            probe = f"(crashlab.Probes.setFlagInExpression({2 * statement.number + 1}) ? "
            wrappers.append((variable, probe, f" : {tree.get_text(variable)})"))
            lambda_numbers[tree.owners[index]].append(statement.number)
    wrappers += [
        _wrap_statement(tree, index, statement, lambda_numbers[index])
        for index, statement in statements.items()
        if statement.has_probe and statement.kind != "handler"
    ]
    wrappers += _wrap_calls(tree, program, method_names)
    wrappers.sort(key=lambda wrapper: wrapper[0])
    # Edits at the same offset keep their order: handler probes, then closing text from the innermost node
    # outwards, then opening text.
    edits = list(_create_handler_probes(tree, statements))
    edits += [
        insert_text(tree.nodes[index].end_byte, suffix_text) for index, _, suffix_text in reversed(wrappers)
    ]
    edits += [insert_text(tree.nodes[index].start_byte, prefix_text) for index, prefix_text, _ in wrappers]
    return apply_edits(program, edits), outline


def _find_nodes(tree: IndexedTree, node_type: str) -> Iterator[int]:
    return (index for index, candidate_type in enumerate(tree.types) if candidate_type == node_type)


def _find_lambda_variable(tree: IndexedTree, lambda_index: int) -> int | None:
    """Return a variable that the lambda's call chain always evaluates, as a receiver or an argument.

    The probe wraps that variable, since the body itself may have type void.
    """
    call, variable = tree.get_field(lambda_index, "body"), None
    while call and tree.types[call] == "method_invocation":
        receiver = tree.get_receiver(call)
        operands = (receiver, *tree.children[tree.get_field(call, "arguments") or call])
        names = (operand for operand in operands if operand and tree.types[operand] == "identifier")
        variable = next((operand for operand in names if tree.get_text(operand)[0].islower()), variable)
        call = receiver
    return variable


def _wrap_statement(
    tree: IndexedTree, index: int, statement: Statement, lambda_numbers: list[int]
) -> _Wrapper:
    setter = "setLastFlag" if statement.kind == "exit" else "setFlag"
    prefix_text = f"crashlab.Probes.{setter}({2 * statement.number}); "
    prefix_text += "".join(f"crashlab.Probes.setFlag({2 * number}); " for number in lambda_numbers)
    suffix_text = (
        f" crashlab.Probes.setFlag({2 * statement.number + 1});" if statement.kind == "simple" else ""
    )
    # A label must stay directly on its loop.
    while tree.types[tree.parents[index]] == "labeled_statement":
        index = tree.parents[index]
    if tree.types[tree.parents[index]] in _STATEMENT_CONTAINERS:
        return index, prefix_text, suffix_text
    return index, f"{{ {prefix_text}", f"{suffix_text} }}"


def _create_handler_probes(tree: IndexedTree, statements: dict[int, Statement]) -> Iterator[SourceEdit]:
    for index, statement in statements.items():
        if statement.kind != "handler" or (body := tree.get_field(index, "body")) is None:
            continue
        name = tree.get_text(tree.get_field(tree.children[index][0], "name"))
        # Tests and the generated `main` use the name `expected` for an exception that must be thrown.
        call = (
            f"recordExpectedError({name})"
            if name == "expected"
            else f"recordHandledError({statement.number}, {name})"
        )
        if name not in ("", "_"):
            yield insert_text(tree.nodes[body].start_byte + 1, f" crashlab.Probes.{call}; ")


def _wrap_calls(tree: IndexedTree, program: str, method_names: set[str]) -> Iterator[_Wrapper]:
    """Yield wrappers for calls that return a future, a process or an expected exception.

    Only calls that are known to return a value are wrapped, since wrapping a void call would not compile.
    """
    has_futures, has_timer = bool(re.search(r"Executor|Future|ForkJoin", program)), "Timer" in program
    has_processes = "ProcessBuilder" in program
    for call in _find_nodes(tree, "method_invocation"):
        name, parent = tree.get_member_name(call), tree.parents[call]
        if name in method_names:
            continue
        # A later stage of the chain may recover from the failure.
        is_continued = tree.types[parent] == "method_invocation" and _FUTURE_METHOD.fullmatch(
            tree.get_member_name(parent)
        )
        is_future = (
            has_futures
            and _FUTURE_METHOD.fullmatch(name)
            and not is_continued
            and not (has_timer and name.startswith("schedule"))
        )
        is_process = (
            has_processes
            and name == "start"
            and tree.types[parent] in ("variable_declarator", "method_invocation")
        )
        if name in ("assertThrows", "assertThrowsExactly"):
            yield call, "crashlab.Probes.recordExpectedError(", ")"
        elif is_future or is_process:
            yield call, "crashlab.FutureMonitor.trackResult(", ")"
    for creation_node in _find_nodes(tree, "object_creation_expression"):
        if tree.get_text(tree.get_field(creation_node, "type")).startswith("FutureTask"):
            yield creation_node, "crashlab.FutureMonitor.trackResult(", ")"
