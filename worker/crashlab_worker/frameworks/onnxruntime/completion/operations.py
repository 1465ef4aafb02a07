"""`NodeCompleter`: runs a model of the one ONNX op that a report describes without code."""

import re
from collections.abc import Iterator

from crashlab.domain.facts import ReportFacts
from crashlab_worker.frameworks.onnxruntime.completion.resources.nodes import (
    format_model_arguments,
    list_op_types,
)
from crashlab_worker.frameworks.onnxruntime.completion.resources.toolkit import RESOURCE_TOOLKIT
from crashlab_worker.runtimes.completion import ADDED_CALL_COMMENT, Candidate, Completer, Failure, Stub
from crashlab_worker.runtimes.python.completion.generated_cases.candidates import create_candidate
from crashlab_worker.runtimes.python.completion.generated_cases.operands import list_stated_shapes
from crashlab_worker.runtimes.python.completion.resources.context import describe_array
from crashlab_worker.runtimes.python.completion.resources.plan import ArraySpec
from crashlab_worker.runtimes.python.completion.resources.rendering import list_definitions
from crashlab_worker.runtimes.python.completion.resources.stage import COMMON_TOOLKIT
from crashlab_worker.runtimes.python.completion.stubs.tensors import format_quotation

_MAX_INPUT_COUNT = 2


class NodeCompleter(Completer):
    def __init__(self, framework: str, facts: ReportFacts) -> None:
        self._framework, self._facts = framework, facts

    def list_candidates(self) -> Iterator[Candidate]:
        if list_stated_shapes(self._facts):
            yield from (self._render_candidate(op_type, 0) for op_type in list_op_types(self._facts))

    def list_alternatives(self, candidate: Candidate) -> Iterator[Candidate]:
        yield self._render_candidate(candidate.state, 1)

    def find_faulty_stub(self, candidate: Candidate, failure: Failure) -> Stub | None:
        return (
            candidate.stubs[0] if re.search(RESOURCE_TOOLKIT.content_error_pattern, failure.message) else None
        )

    def _render_candidate(self, op_type: str, variant: int) -> Candidate:
        facts = self._facts
        shapes = [fact for fact in list_stated_shapes(facts) if fact.role != "weight"] or list_stated_shapes(
            facts
        )
        default_dtype = next((fact.dtype for fact in facts.dtypes), "float32")
        inputs = {
            f"input{index}": ArraySpec(
                tuple(2 + variant if size is None else size for size in fact.dimensions),
                fact.dtype or default_dtype,
                fact.value_range,
                evidence=format_quotation(fact.evidence),
            )
            for index, fact in enumerate(shapes[:_MAX_INPUT_COUNT])
        }
        arguments, node = format_model_arguments(facts, op_type, inputs, ["output"], has_shapes=True)
        feed = ", ".join(f"{name!r}: {_format_array(spec)}" for name, spec in inputs.items())
        session = (
            "onnxruntime.InferenceSession(model.SerializeToString(), providers=['CPUExecutionProvider'])"
        )
        lines = [f"model = build_stub_onnx_model({arguments})", f"print({session}.run(None, {{{feed}}}))"]
        if node.op_type != "Identity":
            # A fault in this line is a fault in the reported op.
            lines[-1] += f"  # {ADDED_CALL_COMMENT}"
        definitions = list_definitions(
            "\n".join(lines), (*COMMON_TOOLKIT.libraries, *RESOURCE_TOOLKIT.libraries)
        )
        stubs = [
            Stub("model", f"one {node.op_type} node", "the report names that op"),
            *(Stub(name, describe_array(spec), spec.evidence) for name, spec in inputs.items()),
        ]
        prologue = "\n\n\n".join(["import onnxruntime", *definitions, ""])
        return create_candidate(
            self._framework, [prologue.removesuffix("\n"), *lines], stubs, op_type, seed=variant
        )


def _format_array(spec: ArraySpec) -> str:
    """Return the source of an array for `spec`. Generated integers are 1, which is valid as a divisor and most
    indices.
    """
    is_integer = "int" in spec.dtype
    low, high = map(int if is_integer else float, spec.value_range or (is_integer, 1))
    return f"create_stub_array({spec.shape}, {spec.dtype!r}, {low}, {high})"
