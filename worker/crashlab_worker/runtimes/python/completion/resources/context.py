"""`ResourceContext`: the script analysis that file formats and download rules use, and the arrays that they
choose.
"""

import ast
import re
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from itertools import accumulate

from crashlab.domain.facts import ReportFacts
from crashlab.languages.edits import SourceEdit
from crashlab.languages.python.ast_parser import get_dotted_path
from crashlab_worker.runtimes.completion import Candidate, Stub
from crashlab_worker.runtimes.python.completion.resources.plan import ArraySpec, ResourcePlan, ScriptChanges
from crashlab_worker.runtimes.python.completion.stubs.inference import ValueInference
from crashlab_worker.runtimes.python.completion.stubs.script_index import ScriptIndex, find_argument
from crashlab_worker.runtimes.python.completion.stubs.toolkit import StubToolkit
from crashlab_worker.runtimes.python.completion.stubs.usages import Usage, UsageTracer
from crashlab_worker.runtimes.python.completion.stubs.values import StubPlan

_DATASET_USE = re.compile(r"\.fit\(|Dataset\b|DataLoader|train_test_split")
_DATASET_ROW_COUNTS = (64, 96)
_MAX_KEY_LENGTH = 70


class ResourceContext:
    def __init__(self, base: Candidate, plan: ResourcePlan, facts: ReportFacts, toolkit: StubToolkit) -> None:
        self.submission, self.plan, self.facts = base.submission, plan, facts
        self.code = base.submission.script_text or ""
        self.index = ScriptIndex(self.code)
        self.changes = ScriptChanges()
        self._tracer = UsageTracer(self.index)
        # The rows of a file must agree with the batch of the stubs for undefined names.
        is_dataset = _DATASET_USE.search(self.code) and not any(stub.kind == "value" for stub in base.stubs)
        sizes = {"batch": _DATASET_ROW_COUNTS[plan.variant % 2]} if is_dataset else {}
        stub_plan = StubPlan(sizes=sizes, variant=plan.variant)
        self.inference = ValueInference(self.index, self._tracer.usage_by_node, facts, toolkit, stub_plan)
        self._pending_arrays: dict[str, ArraySpec] = {}

    @cached_property
    def _imported_names(self) -> dict[str, str]:
        names: dict[str, str] = {}
        for node in self.index.nodes:
            if isinstance(node, ast.Import):
                names |= {alias.asname: alias.name for alias in node.names if alias.asname}
            elif isinstance(node, ast.ImportFrom):
                names |= {alias.asname or alias.name: f"{node.module}.{alias.name}" for alias in node.names}
        return names

    @cached_property
    def _line_offsets(self) -> list[int]:
        return [0, 0, *accumulate(len(line) + 1 for line in self.code.encode().split(b"\n"))]

    def qualify_callee(self, call: ast.Call) -> str:
        """Return the callee's name with import aliases expanded. A method of an expression is `?.name`."""
        if path := get_dotted_path(call.func):
            return ".".join([self._imported_names.get(path[0], path[0]), *path[1:]])
        return f"?.{getattr(call.func, 'attr', '')}"

    def list_calls(self, pattern: str) -> list[ast.Call]:
        return [call for call in self.index.calls if re.fullmatch(pattern, self.qualify_callee(call))]

    def evaluate_literal(self, node: ast.expr | None, default: object = None) -> object:
        """Return the literal that `node` is or was assigned, or else `default`."""
        try:
            return ast.literal_eval(self.index.find_value(node) or node) if node else default
        except ValueError, TypeError:
            return default

    def evaluate_argument(self, call: ast.Call | None, keyword: str, position: int | None = None) -> object:
        return self.evaluate_literal(call and find_argument(call, keyword, position))

    def trace_result(self, node: ast.expr | None, name: str = "") -> Usage:
        """Return what the script does with the value of `node`. `name` is an alias, such as a file's name."""
        usage = Usage(get_node_key(node) if node else name)
        reads = [node] if node else []
        if node and isinstance(item := self.index.parents[node], ast.withitem) and item.optional_vars:
            binding = self.index.get_binding(item.optional_vars)
            reads = self.index.list_reads(binding, item.optional_vars) if binding else []
        self._tracer.trace_reads(usage, reads)
        usage.names += dict.fromkeys(filter(None, (name, name.rpartition(".")[0])))
        return usage

    def choose_array(self, usage: Usage) -> ArraySpec:
        """Return the array that the report states for `usage`, or else one that suits its consumers."""
        operands = [operand for operand in self.inference.list_operands(usage) if operand.role == "tensor"]
        tensor = next(self.inference.tensors.list_tensors(usage, operands))
        # NumPy has no bfloat16.
        dtype = tensor.dtype.replace("bfloat16", "float32")
        shape = self.inference.sizes.resolve_shape(tensor.shape)
        spec = ArraySpec(
            shape,
            dtype,
            tensor.value_range,
            tensor.is_stated,
            tensor.has_stated_dtype,
            evidence=tensor.evidence,
        )
        return self.register_array(usage.path, spec)

    def register_array(self, key: str, spec: ArraySpec) -> ArraySpec:
        """Return `spec` or its repair, and record it as part of the next stub."""
        self._pending_arrays[key] = replace(self.plan.arrays.get(key, spec), evidence=spec.evidence)
        return self._pending_arrays[key]

    def select_model[Model](self, models: Sequence[Model]) -> Model:
        """Return the element of `models` at `plan.model_index`, clamped to the last index."""
        return models[min(self.plan.model_index, len(models) - 1)]

    def format_array(self, spec: ArraySpec) -> str:
        bounds = spec.value_range
        if bounds is None and "int" in spec.dtype and self.plan.variant % 2:
            # The second set of values has no zero, so that an invented divisor cannot confirm a crash.
            bounds = (1, 1)
        arguments = [
            spec.shape,
            spec.dtype,
            *(map(int, bounds) if bounds and "int" in spec.dtype else bounds or ()),
        ]
        return f"create_stub_array({', '.join(map(repr, arguments))})"

    def add_stub(self, stub: Stub) -> None:
        """List `stub`, with the evidence for the arrays that were registered since the preceding one."""
        stated_evidence = (spec.evidence for spec in self._pending_arrays.values() if spec.has_stated_shape)
        stub = replace(
            stub, evidence=", and ".join([stub.evidence, *list(filter(None, stated_evidence))[:1]])
        )
        self.changes.arrays |= {key: (spec, stub) for key, spec in self._pending_arrays.items()}
        self._pending_arrays = {}
        if stub not in self.changes.stubs:
            self.changes.stubs.append(stub)

    def get_span(self, node: ast.expr | ast.stmt) -> tuple[int, int]:
        """Return the byte offsets of `node` in `code`."""
        end = self._line_offsets[node.end_lineno or node.lineno] + (node.end_col_offset or 0)
        return self._line_offsets[node.lineno] + node.col_offset, end

    def replace_node(self, node: ast.expr | ast.stmt, source: str) -> None:
        self.changes.edits.append(SourceEdit(*self.get_span(node), source))


def get_node_key(node: ast.AST) -> str:
    """Return a name for `node` that does not depend on its position, which changes between candidates."""
    text = ast.unparse(node)
    return text if len(text) <= _MAX_KEY_LENGTH else f"{text[:30]}...{text[-37:]}"


def describe_array(spec: ArraySpec) -> str:
    return f"random {spec.dtype} values of shape {spec.shape}"
