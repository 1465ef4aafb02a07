"""Removes or disables the statements that cannot run here and that do not lead to the reported call."""

import re

from tree_sitter import Node

from crashlab.languages.edits import SourceEdit, apply_edits, replace_node_preserving_lines
from crashlab.languages.java.parser import require_java_tree
from crashlab.languages.syntax_trees import get_declared_name, get_node_text
from crashlab_worker.runtimes.completion import Stub
from crashlab_worker.runtimes.jvm.completion.entry_points import find_reported_index, list_entry_statements
from crashlab_worker.runtimes.jvm.completion.factory import StubFactory
from crashlab_worker.runtimes.jvm.completion.syntax import (
    find_nodes,
    insert_after,
    insert_before,
    list_arguments,
)

_ASSERTION = re.compile(r"(?:[\w.]+\.)?(?:assert[A-Z]\w*|fail)\(")
_FLUENT_ASSERTION = "assertThat"


def remove_monitoring(code: str, factory: StubFactory) -> str:
    """Return `code` without the statements that use `StubFactory.monitoring_types`, or a variable that they set."""
    type_pattern = re.compile(factory.monitoring_types)
    if any(type_pattern.search(frame.function) for frame in factory.facts.frames):
        return code
    edits = []
    removed_names: set[str] = set()
    for statement in find_nodes(
        require_java_tree(code), "expression_statement", "local_variable_declaration"
    ):
        names = set(map(get_node_text, find_nodes(statement, "identifier", "type_identifier")))
        has_block = any(find_nodes(statement, "block"))
        if not has_block and (names & removed_names or any(map(type_pattern.fullmatch, names))):
            removed_names.update(map(get_declared_name, statement.children_by_field_name("declarator")))
            edits.append(_remove_statement(statement))
    if edits:
        factory.record_stub("the training UI", "removed", "it serves a web page, which the sandbox cannot")
    return apply_edits(code, edits)


def remove_trailing_statements(code: str, factory: StubFactory) -> str:
    if not factory.plan.ends_at_reported_call:
        return code
    statements = list_entry_statements(require_java_tree(code))
    index = find_reported_index(statements, factory.facts)
    trailing_statements = [] if index is None else statements[index + 1 :]
    if trailing_statements:
        factory.record_stub("the code after the call on the stack", "removed", "it does not compile")
    return apply_edits(code, map(_remove_statement, trailing_statements))


def disable_assertions(code: str, factory: StubFactory) -> str:
    """Return `code` with assertions that evaluate their operands and cannot fail.

    This applies to AssertJ's and Hamcrest's, whose libraries are absent, and with `Plan.ignores_assertions` to all.
    """
    edits = []
    for statement in find_nodes(require_java_tree(code), "expression_statement"):
        if not (match := _ASSERTION.match(get_node_text(statement))):
            continue
        calls = find_nodes(statement, "method_invocation")
        if fluent_call := next(
            (call for call in calls if get_declared_name(call) == _FLUENT_ASSERTION), None
        ):
            operands = list_arguments(fluent_call)
            # Hamcrest's last argument is a matcher.
            text = ", ".join(map(get_node_text, operands[:-1] or operands))
            edits.append(
                SourceEdit(statement.start_byte, statement.end_byte, f"java.util.Arrays.asList({text});")
            )
            factory.record_stub(
                _FLUENT_ASSERTION, "only evaluates its operand", "its library is not part of the case"
            )
        elif factory.plan.ignores_assertions:
            edits += [
                insert_before(code, statement, "try {"),
                insert_after(code, statement, "} catch (AssertionError ignored) {}"),
            ]
            name, evidence = f"{match[0]})", "an assertion fails before the reported error"
            factory.stubs[name] = Stub(name, "may fail", evidence, "edit", skips_failed_assertion=True)
    return apply_edits(code, edits)


def _remove_statement(statement: Node) -> SourceEdit:
    is_in_block = statement.parent and statement.parent.type in ("block", "program")
    return replace_node_preserving_lines(statement, "" if is_in_block else ";")
