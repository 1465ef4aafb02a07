"""Selects the ops and layers of a report for which a case is generated."""

import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import chain, islice

from crashlab.domain.case import Case, Op
from crashlab.domain.evidence import Evidence
from crashlab.domain.facts import OperationFact, ReportFacts
from crashlab.frameworks.dl4j.op_failures import read_op
from crashlab.patterns.report_text import ReportText
from crashlab.signatures import classify_crash
from crashlab_worker.frameworks.dl4j.generated_cases.layer_cases import LayerCompleter
from crashlab_worker.frameworks.dl4j.generated_cases.layer_types import LAYER_FRAME, find_layer_type
from crashlab_worker.frameworks.dl4j.generated_cases.op_cases import OpCall, OpCompleter
from crashlab_worker.frameworks.dl4j.generated_cases.op_signatures import (
    OpSignature,
    find_distinctive_names,
    find_method,
    list_op_signatures,
)
from crashlab_worker.frameworks.dl4j.generated_cases.rejected_calls import (
    RejectedCallCompleter,
    list_array_calls,
)
from crashlab_worker.frameworks.dl4j.generated_cases.rejected_inputs import build_network_call
from crashlab_worker.runtimes.completer_composition import combine_completers
from crashlab_worker.runtimes.completion import Completer

_MAX_COMPLETER_COUNT = 4
# A name is written into the script, so it may contain nothing else.
_OPERATION_NAME = re.compile(r"[A-Za-z][A-Za-z0-9_.]{0,200}")
# An op's function in a native stack, or its source file in a failed check.
_NATIVE_OP_NAME = re.compile(
    r"(?:sd|nd4j)::ops::(\w{1,60})::|declarable[/\\]generic[/\\]\S{0,60}?(\w{1,60})\.cpp"
)
_SHAPE_FAILURE = re.compile(r"calculate\s+output\s+shapes\s+for\s+op|calculateOutputShape")
_AXIS = re.compile(r"\b(?:dimension|axis|dim)(?: ?= ?| )(-?\d)\b")
_SOURCE_ORDER = ("error", "prose", "stack")


def create_no_code_completer(facts: ReportFacts) -> Completer:
    """Return a completer for the op in the report's failure line, or else for those that it names."""
    if fields := read_op(ReportText(facts.text)):
        completers: Iterator[Completer] = (
            OpCompleter(facts, call) for call in _list_logged_calls(facts, Case.parse(fields))
        )
    else:
        completers = chain.from_iterable(
            _list_named_completers(facts, name, operation)
            for name, operation in _list_operations(facts).items()
        )
    return combine_completers(*islice(completers, _MAX_COMPLETER_COUNT))


def create_rejected_call_completer(facts: ReportFacts) -> Completer:
    """Return a completer for the call that the reported exception describes, which may have no candidates."""
    reported = classify_crash(Evidence(output=facts.text))
    if not (reported and reported.kind == "exception"):
        return Completer()
    network_call = build_network_call(facts, reported)
    calls = [network_call] if network_call else list_array_calls(facts, reported)
    return RejectedCallCompleter(facts, calls) if calls else Completer()


def _list_logged_calls(facts: ReportFacts, case: Case) -> Iterator[OpCall]:
    """Yield the calls that differ from `case`, which the search runs anyway, with random values."""
    assert case.op
    if not _OPERATION_NAME.fullmatch(case.op.name):
        return
    signatures = list_op_signatures(case.op.name)
    signature = max(signatures, key=lambda signature: len(signature.inputs), default=None)
    call = OpCall(case.op, "the report has its failure line", signature, case.inputs)
    if _SHAPE_FAILURE.search(facts.text):
        yield replace(call, computes_only_shape=True)
    elif any("float" not in (tensor.dtype or "float") for tensor in case.inputs):
        yield call


def _list_operations(facts: ReportFacts) -> dict[str, OperationFact]:
    """Return the operations by their unqualified name in lower case, with those in error messages first."""
    native_operations = [
        OperationFact(match[1] or match[2], match[0], "error")
        for match in _NATIVE_OP_NAME.finditer(facts.text)
    ]
    stack_layers = [
        OperationFact(match[1], frame.function, "stack")
        for frame in facts.frames
        if (match := LAYER_FRAME.match(frame.function))
    ]
    unmarked_operations = [OperationFact(match[1], match[0]) for match in find_distinctive_names(facts.text)]
    operations = [
        operation
        for source in _SOURCE_ORDER
        for operation in (*facts.operations, *native_operations, *stack_layers)
        if operation.source == source and _OPERATION_NAME.fullmatch(operation.name)
    ]
    operations_by_name: dict[str, OperationFact] = {}
    for operation in (*operations, *unmarked_operations):
        name = operation.name.removesuffix(".Builder").rpartition(".")[2].lower()
        first_operation = operations_by_name.setdefault(name, operation)
        if not (first_operation.arguments or first_operation.keywords):
            operations_by_name[name] = replace(
                first_operation, arguments=operation.arguments, keywords=operation.keywords
            )
    return operations_by_name


def _list_named_completers(facts: ReportFacts, name: str, operation: OperationFact) -> Iterator[Completer]:
    if layer := find_layer_type(name):
        yield LayerCompleter(facts, layer, operation)
        return
    call = OpCall(Op(name=name), f'the report says "{operation.evidence}"')
    axis = _AXIS.search(facts.text)
    method, signatures = find_method(name, int(axis[1]) if axis else None), list_op_signatures(name)
    if method:
        yield OpCompleter(
            facts, replace(call, signature=OpSignature(method.inputs), expression=method.expression)
        )
    for signature in signatures:
        op = Op(name=name, targs=list(signature.float_arguments))
        yield OpCompleter(facts, replace(call, op=op, signature=signature))
    if operation.source == "error" and not (method or signatures):
        yield OpCompleter(facts, call)
