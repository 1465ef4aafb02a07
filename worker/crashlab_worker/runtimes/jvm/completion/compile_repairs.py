"""Derives new plans from the compiler's errors."""

import re
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

from crashlab_worker.runtimes.jvm.completion.factory import StubFactory
from crashlab_worker.runtimes.jvm.completion.plan import INFERRED_TYPE, Conversion, Plan
from crashlab_worker.runtimes.jvm.completion.syntax import get_simple_type

_ERROR_HEADER = re.compile(r"\.java:(\d+): (?:error: )?")
_SYMBOL = re.compile(r"cannot find symbol\s+symbol:\s+(?:static )?(variable|method|class) (\w+)")
_RECEIVER = re.compile(r"location: (?:variable (\w+) of type|(?:class|interface|package) ([\w.]+))")
_MISSING_PACKAGE = re.compile(r"package ([\w.]+) does not exist")
_MISMATCH = re.compile(
    r"([\w.<>,\[\]]+) cannot be converted to ([\w.<>,\[\]]+)|conversion from (\w+) to (\w+)"
)
_MAX_ALTERNATIVE_PLANS = 4


class CompileError(NamedTuple):
    # The stripped text of the script's line.
    line: str
    message: str


def parse_compile_errors(output: str, script: str) -> list[CompileError]:
    lines, parts = script.split("\n"), _ERROR_HEADER.split(output)
    return [
        CompileError(lines[int(number) - 1].strip() if 0 < int(number) <= len(lines) else "", message)
        for number, message in zip(parts[1::2], parts[2::2], strict=True)
    ]


def list_compile_repairs(errors: list[CompileError], factory: StubFactory) -> Iterator[Plan]:
    """Yield a plan with the most likely repair of every error, and then plans with less likely types."""
    plan = factory.plan
    retypings: list[tuple[str, str]] = []
    for error in errors:
        if (repaired := _declare_symbol(error, plan, factory)) is not None:
            plan = repaired
        elif "unreported exception" in error.message:
            plan = replace(plan, declares_exceptions=True)
        elif options := list(_list_retypings(error, factory)):
            plan = replace(plan, types={**plan.types, options[0][0]: options[0][1]})
            retypings += options[1:]
        elif (mismatches := _list_mismatches(error)) and error.line:
            plan = replace(plan, conversions=plan.conversions | {Conversion(error.line, *mismatches[0])})
    if plan != factory.plan:
        yield plan
    for name, type_name in retypings[:_MAX_ALTERNATIVE_PLANS]:
        yield replace(plan, types={**plan.types, name: type_name})


def _declare_symbol(error: CompileError, plan: Plan, factory: StubFactory) -> Plan | None:
    """Return `plan` with the undefined symbol of `error`, or None if `error` reports no undefined symbol.

    A framework symbol that this release lacks gets no stub, since the stub would replace the code under test.
    """
    code, prefixes = factory.draft.code, factory.package_prefixes
    if package := _MISSING_PACKAGE.search(error.message):
        if f"{package[1]}.".startswith(prefixes):
            return plan
        imported_names = re.findall(rf"import (?:static )?{re.escape(package[1])}\.([A-Z]\w*)", code)
        return replace(plan, classes=plan.classes | set(imported_names or [package[1]]))
    if not (symbol := _SYMBOL.search(error.message)):
        return None
    kind, name = symbol.groups()
    imported_from = re.search(rf"import (?:static )?([\w.]+\.){name};", code)
    if imported_from and imported_from[1].startswith(prefixes):
        return plan
    key = f"{name}()" if kind == "method" else name
    usage = factory.usages[key]
    if kind == "class" or (kind == "variable" and usage.members and re.fullmatch(r"[A-Z]\w*[a-z]\w*", name)):
        return replace(plan, classes=plan.classes | {name})
    receiver = _RECEIVER.search(error.message)
    if usage.nodes and not (receiver and receiver[1]):
        return replace(plan, names=plan.names | {key})
    return None


def _list_mismatches(error: CompileError) -> list[tuple[str, str]]:
    pairs = (
        [get_simple_type(name) for name in groups if name] for groups in _MISMATCH.findall(error.message)
    )
    return list(dict.fromkeys((source_type, target_type) for source_type, target_type in pairs))


def _list_retypings(error: CompileError, factory: StubFactory) -> Iterator[tuple[str, str]]:
    """Yield each stub on the line of `error` with a type that the compiler requires, or else with its next type."""
    stub_types = {
        name: type_name
        for name, type_name in factory.created_types.items()
        if name not in factory.variables
        and re.search(rf"\b{re.escape(name.removesuffix('()'))}\b", error.line)
    }
    mismatches = _list_mismatches(error)
    if any(target_type == INFERRED_TYPE for _, target_type in mismatches):
        return
    for name, type_name in stub_types.items():
        for source_type, target_type in mismatches:
            if source_type == type_name and factory.create_value(name, target_type, factory.usages[name]):
                yield name, target_type
    for name, type_name in stub_types.items():
        ranked_types = factory.list_types(name)
        if type_name in ranked_types and type_name.rpartition(".")[2] in error.message:
            yield from ((name, other) for other in ranked_types[ranked_types.index(type_name) + 1 :][:1])
