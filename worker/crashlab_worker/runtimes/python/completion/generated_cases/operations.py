"""`OperationCompleter`: calls the op or layer that a report names, with the operands that it states."""

import ast
import builtins
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from itertools import zip_longest

from crashlab.domain.facts import OperationFact, ReportFacts
from crashlab.languages.python.ast_parser import find_identifiers, parse_python_ast
from crashlab_worker.runtimes.completion import Candidate, Completer, Failure, Stub
from crashlab_worker.runtimes.python.completion.generated_cases.candidates import create_candidate
from crashlab_worker.runtimes.python.completion.generated_cases.operands import (
    OperandChooser,
    list_stated_shapes,
)
from crashlab_worker.runtimes.python.completion.generated_cases.table import OperationTable
from crashlab_worker.runtimes.python.completion.stubs.mismatches import find_mismatches
from crashlab_worker.runtimes.python.completion.stubs.tensors import format_quotation
from crashlab_worker.runtimes.python.completion.stubs.toolkit import StubToolkit
from crashlab_worker.runtimes.python.completion.stubs.values import Constant, Tensor

_MAX_OPERATION_COUNT = 3
_MAX_TENSOR_COUNT = 4
# Frameworks have their own functions for the arithmetic builtins.
_BUILTIN_NAMES = frozenset(dir(builtins)) - {
    "abs",
    "all",
    "any",
    "max",
    "min",
    "pow",
    "round",
    "slice",
    "sum",
}
_GRADIENT = re.compile(r"(?i)backward|backprop|gradient")
_MISSING_PARAMETERS = re.compile(r"missing \d+ required (?:positional|keyword-only) arguments?: (.*)")
_KEYWORD_PARAMETERS = re.compile(r"only takes keyword args \(possible keys: (\[.*?\])")
_UNEXPECTED_KEYWORD = re.compile(r"unexpected keyword argument ['\"](\w+)")
_UNKNOWN_ATTRIBUTE = re.compile(r"has no attribute '(\w+)'|'module' object is not callable")
_SIZE_MISMATCHES = ("size", "shape", "elements", "bound", "extent")
_TENSOR_SOURCE = re.compile(r"[a-z]+\.")


@dataclass(frozen=True)
class _CallPlan:
    operation: OperationFact = field(compare=False)
    # The qualified names that the operation may have. The first is called.
    callees: tuple[str, ...]
    # The parameters, in the notation of `OperationSignature`.
    parameters: tuple[str, ...]
    is_layer: bool
    # Whether the first stated shape describes one example.
    adds_batch: bool = False
    has_gradient: bool = False
    variant: int = 0


class OperationCompleter(Completer):
    def __init__(
        self, framework: str, facts: ReportFacts, table: OperationTable, toolkit: StubToolkit
    ) -> None:
        self._framework, self._facts, self._table, self._toolkit = framework, facts, table, toolkit

    def list_candidates(self) -> Iterator[Candidate]:
        plans = [plan for operation in self._list_operations() if (plan := self._plan_call(operation))]
        unique_plans = {plan.callees[0]: plan for plan in reversed(plans)}
        for callee in list(dict.fromkeys(plan.callees[0] for plan in plans))[:_MAX_OPERATION_COUNT]:
            yield self._render_candidate(unique_plans[callee])

    def list_repairs(self, candidate: Candidate, failure: Failure) -> Iterator[Candidate]:
        return map(self._render_candidate, self._list_repaired_plans(candidate.state, failure))

    def list_alternatives(self, candidate: Candidate) -> Iterator[Candidate]:
        if not candidate.state.variant:
            yield self._render_candidate(replace(candidate.state, variant=1))

    def find_faulty_stub(self, candidate: Candidate, failure: Failure) -> Stub | None:
        """Return an invented operand if the op rejected its operands, since that operand may be the cause."""
        kinds = {
            mismatch.kind for mismatch in find_mismatches(failure.message, self._toolkit.mismatch_patterns)
        }
        invented_stubs = [stub for stub in candidate.stubs if not stub.evidence.startswith("the report says")]
        if failure.error_type == "TypeError" or not kinds.isdisjoint(_SIZE_MISMATCHES):
            return next(iter(invented_stubs), None)
        # A scalar does not change the rank or the type of a tensor.
        tensors = (stub for stub in invented_stubs if _TENSOR_SOURCE.match(stub.value))
        return next(tensors, None) if kinds & {"rank", "dtype"} else None

    def _list_operations(self) -> list[OperationFact]:
        """Return the operations of the report: first those written as calls, then those with a known signature."""
        words = dict.fromkeys(re.findall(r"\b(?:[a-z]+_\w+|[a-z]+[123]d)\b", self._facts.text[:20_000]))
        named_operations = [OperationFact(word, word) for word in words if self._table.find_signature(word)]
        return sorted(
            (*self._facts.operations, *named_operations),
            key=lambda operation: (
                not (operation.arguments or operation.keywords),
                not self._table.find_signature(operation.name.rpartition(".")[2]),
            ),
        )

    def _plan_call(self, operation: OperationFact) -> _CallPlan | None:
        table, name = self._table, operation.name.rpartition(".")[2]
        qualified_name, signature = table.expand_alias(operation.name), table.find_signature(name)
        is_keyword_only = bool(table.keyword_namespace) and (
            (qualified_name or "").startswith(f"{table.keyword_namespace}.")
            or (operation.source == "error" and name[0].isupper())
        )
        is_layer = name[0].isupper() and not is_keyword_only
        if is_keyword_only:
            # No signature is needed: the error of the first call lists the required keywords.
            namespaces, signature = [table.keyword_namespace], None
        elif signature:
            namespaces = [signature.namespace]
        elif operation.source == "stack" or "." in operation.name or self._is_foreign_function(name):
            namespaces = []
        else:
            namespaces = list(table.layer_namespaces if is_layer else table.function_namespaces)
        callees = (
            (qualified_name,) if qualified_name else tuple(f"{namespace}.{name}" for namespace in namespaces)
        )
        shape_count = len(list_stated_shapes(self._facts))
        has_arguments = operation.arguments or operation.keywords or (signature and self._facts.scalars)
        # Without a stated operand, a crash would be no evidence for the report.
        if not (callees and (shape_count or (is_layer and has_arguments))) or "DataLoader" in name:
            return None
        inputs = ["input", "other", "input3", "input4"][: max(1, min(shape_count, _MAX_TENSOR_COUNT))]
        parameters = signature.parameters.split() if signature else ["|"] * is_layer + inputs
        adds_batch = self._facts.find_scalar("batch_size") is not None and self._lacks_batch(name)
        return _CallPlan(operation, callees, tuple(parameters), is_layer, adds_batch)

    def _is_foreign_function(self, name: str) -> bool:
        """Return whether `name` is private, a builtin, or a function that the report's code or stack defines."""
        definition = re.search(rf"\b(?:def|class) {re.escape(name)}\b", self._facts.text)
        is_frame = any(frame.function.rpartition(".")[2] == name for frame in self._facts.frames)
        return name.startswith("_") or name in _BUILTIN_NAMES or bool(definition) or is_frame

    def _lacks_batch(self, name: str) -> bool:
        rank, shapes = re.search(r"([123])[dD]", name), list_stated_shapes(self._facts)
        batch_size = self._facts.find_scalar("batch_size")
        if not (shapes and batch_size):
            return False
        dimensions = shapes[0].dimensions
        return len(dimensions) == int(rank[1]) + 1 if rank else dimensions[0] not in (batch_size.value, None)

    def _list_repaired_plans(self, plan: _CallPlan, failure: Failure) -> Iterator[_CallPlan]:
        message, parameters = failure.message, plan.parameters
        if failure.outcome == "passed":
            if self._table.gradient_format and not plan.has_gradient and _GRADIENT.search(self._facts.text):
                yield replace(plan, has_gradient=True)
        elif _UNKNOWN_ATTRIBUTE.search(message):
            if len(plan.callees) > 1:
                yield replace(plan, callees=plan.callees[1:])
        elif match := _KEYWORD_PARAMETERS.search(message):
            names = [name for name in re.findall(r"'(\w+)'", match[1]) if name != "name"]
            yield replace(
                plan, parameters=tuple(f"{name}{'?' if index else '='}" for index, name in enumerate(names))
            )
        elif match := _MISSING_PARAMETERS.search(message):
            names = re.findall(r"['\"](\w+)", match[1])
            yield replace(plan, parameters=_require_parameters(parameters, names, "__init__" in message))
        elif message.endswith("Missing required positional argument"):
            optional_names = [name[:-1] for name in parameters if name.endswith("?")]
            names = optional_names[:1] or [f"input{len(parameters) + 1}"]
            yield replace(plan, parameters=_require_parameters(parameters, names, False))
        elif match := _UNEXPECTED_KEYWORD.search(message):
            yield replace(plan, parameters=tuple(name for name in parameters if name[:-1] != match[1]))
        elif not plan.adds_batch and re.search(r"rank|dim|\d-?D\b", message):
            yield replace(plan, adds_batch=True)

    def _render_candidate(self, plan: _CallPlan) -> Candidate:
        callee, operation = plan.callees[0], plan.operation
        name = callee.rpartition(".")[2]
        chooser = OperandChooser(
            self._facts, name, self._toolkit.is_channels_last, plan.adds_batch, plan.variant
        )
        writer = _CallWriter(chooser, self._table, self._toolkit, plan)
        writer.stubs.append(Stub(name, f"a call of {callee}", format_quotation(operation.evidence), "edit"))
        constructor_parameters, _, call_parameters = " ".join(plan.parameters).rpartition("|")
        if plan.is_layer:
            arguments = writer.format_arguments(
                constructor_parameters, operation.arguments, operation.keywords, True
            )
            layer, inputs = (
                f"{callee}({arguments})",
                writer.format_arguments(call_parameters or "input", (), {}, False),
            )
            dtype = next(iter(writer.dtypes), "float32")
            # A report about a mismatch of types needs the layer's default type.
            mismatches = find_mismatches(self._facts.text, self._toolkit.mismatch_patterns)
            has_own_dtype = (
                "float" in dtype and dtype != "float32" and all(item.kind != "dtype" for item in mismatches)
            )
            if has_own_dtype and self._table.layer_conversion_format:
                layer = self._table.layer_conversion_format.format(layer=layer, dtype=dtype)
            # The call names the layer, so that a fault in it is attributed to the reported operation.
            call = f"{layer}({inputs})"
        else:
            arguments = writer.format_arguments(
                call_parameters, operation.arguments, operation.keywords, False
            )
            call = f"{callee}({arguments})"
        statement = f"print({call})"
        if plan.has_gradient and self._table.gradient_format and writer.tensor_names:
            statement = self._table.gradient_format.format(call=call, input=writer.tensor_names[0])
        lines = [*self._table.imports, "", *writer.statements, statement]
        return create_candidate(self._framework, lines, writer.stubs, plan, seed=plan.variant)


def _require_parameters(
    parameters: tuple[str, ...], names: list[str], is_constructor: bool
) -> tuple[str, ...]:
    """Return `parameters` with each of `names` as a required keyword."""
    if all(f"{name}?" in parameters for name in names):
        return tuple(f"{entry[:-1]}=" if entry[:-1] in names else entry for entry in parameters)
    required_parameters = tuple(f"{name}=" for name in names)
    return (*required_parameters, *parameters) if is_constructor else (*parameters, *required_parameters)


class _CallWriter:
    """Generates the arguments of a call, and the statements that define its tensors."""

    def __init__(
        self, chooser: OperandChooser, table: OperationTable, toolkit: StubToolkit, plan: _CallPlan
    ) -> None:
        self._chooser, self._table, self._toolkit, self._plan = chooser, table, toolkit, plan
        self.statements: list[str] = []
        self.stubs: list[Stub] = []
        self.tensor_names: list[str] = []
        self.dtypes: list[str] = []

    def format_arguments(
        self,
        parameters: str,
        reported_arguments: tuple[str, ...],
        written_keywords: Mapping[str, str],
        is_layer: bool,
    ) -> str:
        """Return the arguments for `parameters`. Argument expressions from the report take precedence."""
        positional, keywords = [], {}
        # The parameters after one that is passed by keyword cannot be positional.
        requires_keywords = is_layer and bool(written_keywords)
        for entry, source in zip_longest(parameters.split(), reported_arguments):
            name = (entry or "operand").rstrip("=?")
            if source is not None:
                positional.append(self._format_written_argument(name, source, is_layer))
            elif name in written_keywords:
                requires_keywords = True
            elif entry.startswith("["):
                names = entry.strip("[]").split(",")
                variables = list(
                    map(self._format_value, names, self._chooser.select_optional_tensors(names), strict=False)
                )
                positional += [f"({', '.join(variables)})"] if len(variables) > 1 else variables
            elif entry.endswith("?"):
                if stated_scalar := self._chooser.find_stated_scalar(name):
                    keywords[name] = self._format_value(name, stated_scalar)
            elif entry.endswith("=") or requires_keywords:
                keywords[name] = self._format_value(name, self._chooser.choose_operand(name, is_layer))
            else:
                positional.append(self._format_value(name, self._chooser.choose_operand(name, is_layer)))
        keywords |= {
            name: self._format_written_argument(name, source, is_layer)
            for name, source in written_keywords.items()
        }
        return ", ".join([*positional, *(f"{name}={source}" for name, source in keywords.items())])

    def _format_written_argument(self, name: str, source: str, is_layer: bool) -> str:
        tree = parse_python_ast(source)
        if tree is None or not tree.body or not isinstance(tree.body[0], ast.Expr):
            return self._format_value(name, self._chooser.choose_operand(name, is_layer))
        variables = find_identifiers(tree, ast.Load) - {alias for alias, _ in self._table.aliases}
        if not variables:
            if re.fullmatch(r"-?\d{1,18}", source):
                self._chooser.integers[name] = int(source)
            expanded_source = self._table.expand_alias(source)
            return expanded_source or source
        if self._chooser.has_shape_named(source):
            return self._format_value(source, self._chooser.choose_tensor(source))
        return self._format_value(name, self._chooser.choose_operand(name, is_layer))

    def _format_value(self, name: str, value: Tensor | Constant) -> str:
        if isinstance(value, Constant):
            self.stubs.append(Stub(name, value.sources[0], value.evidence))
            return value.sources[0]
        # Integers that are not indices may be divisors, so they exclude zero.
        low, high = (0, value.bound or 2) if value.bound or value.dtype == "bool" else (1, 5)
        bounds: tuple[float, float] = value.value_range or (0, 1)
        if value.is_integer:
            bounds = (int(bounds[0]), int(bounds[1]) + 1) if value.value_range else (low, high)
        tensor = replace(value, requires_gradient=self._plan.has_gradient)
        source = self._toolkit.render_macro(
            "tensor",
            shape=value.shape,
            tensor=tensor,
            low=bounds[0],
            high=bounds[1],
            device="cpu",
            imported_modules=set(),
        )
        variable = re.sub(r"\W", "_", name)
        while variable in self.tensor_names:
            variable += "_"
        self.statements.append(f"{variable} = {source}")
        self.stubs.append(Stub(variable, source, value.evidence))
        self.tensor_names.append(variable)
        self.dtypes.append(value.dtype)
        return variable
