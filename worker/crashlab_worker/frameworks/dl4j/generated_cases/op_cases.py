"""Generates a script that calls one op, with the stated arrays and valid values for its integer operands."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from crashlab.domain.case import Op, Tensor
from crashlab.domain.facts import ReportFacts
from crashlab_worker.frameworks.dl4j.generated_cases import arrays, operands
from crashlab_worker.frameworks.dl4j.generated_cases.arrays import ArraySpec, Shape
from crashlab_worker.frameworks.dl4j.generated_cases.attribution import Assumption
from crashlab_worker.frameworks.dl4j.generated_cases.base_completer import (
    GeneratedCaseCompleter,
    GeneratedScript,
    ScriptOptions,
)
from crashlab_worker.frameworks.dl4j.generated_cases.op_signatures import DATA_ROLES, OpSignature
from crashlab_worker.runtimes.completion import Stub
from crashlab_worker.runtimes.jvm.completion.stated_values import find_integer_list
from crashlab_worker.runtimes.standalone_program import render_template

_TEMPLATE = Path(__file__).with_name("OpCase.java.jinja")
_VARIANT_COUNT = 4
# Consecutive variants differ in rank if the operand's role allows it, so a crash in both is independent of the
# rank.
_DEFAULT_SHAPES: dict[str, Sequence[Shape]] = {
    "array": ((4, 4), (6,), (2, 3, 4)),
    "mask": ((4, 4), (6,), (2, 3, 4)),
    "matrix": ((4, 4), (3, 3)),
    "positive_definite": ((4, 4), (3, 3)),
    "vector": ((2,),),
    "images": ((1, 4, 4, 3), (2, 6, 6, 1)),
}
# The names under which a report states the value of an operand.
_SCALAR_NAMES = {
    "axis": ("axis", "axes", "dim", "dimension", "dimensions"),
    "count": ("k", "num_splits", "shift"),
    "depth": ("depth", "num_classes"),
    "segment_count": ("num_segments", "num_partitions"),
    "permutation": ("perm", "permutation"),
    "repeats": ("reps", "repeats", "multiples"),
    "strides": ("strides", "stride"),
    "indices": ("indices", "indexes"),
    "paddings": ("paddings", "padding"),
    "segment_ids": ("segment_ids", "segmentIds"),
}


@dataclass(frozen=True)
class OpCall:
    """How the script calls the op that `evidence` names."""

    op: Op
    evidence: str
    # None if the op is unknown.
    signature: OpSignature | None = None
    # The arrays in ND4J's failure line, if the report has one. `op` then has the arguments and outputs.
    logged_inputs: Sequence[Tensor] | None = None
    # A method call that replaces the custom op, in which {0} and {1} are the arrays.
    expression: str | None = None
    computes_only_shape: bool = False


@dataclass
class _Inputs:
    """The arrays and integer arguments of one variant, with the stubs that describe them."""

    has_data_types: bool
    arrays: dict[str, ArraySpec] = field(default_factory=dict)
    integer_arguments: list[int] = field(default_factory=list)
    stubs: list[Stub] = field(default_factory=list)
    assumptions: list[Assumption] = field(default_factory=list)

    def add_array(self, role: str, array: ArraySpec, evidence: str) -> Stub:
        name = f"{'input' if role in DATA_ROLES else role.replace('_', '')}{len(self.arrays)}"
        if role == "positive_definite" and len(array.shape) == 2 and array.shape[0] == array.shape[1] > 0:
            array = replace(array, is_identity=True)
        self.arrays[name] = array
        self.stubs.append(Stub(name, arrays.format_array(array, self.has_data_types), evidence))
        self.assumptions += [Assumption(self.stubs[-1], "values")] if array.values is None else []
        return self.stubs[-1]


class OpCompleter(GeneratedCaseCompleter):
    def __init__(self, facts: ReportFacts, call: OpCall) -> None:
        super().__init__(facts, _VARIANT_COUNT)
        self._call = call

    def generate_script(self, options: ScriptOptions) -> GeneratedScript:
        call, op, inputs = self._call, self._call.op, _Inputs(options.has_data_types)
        if call.logged_inputs is None:
            self._add_described_inputs(inputs, options.variant)
        else:
            self._add_logged_inputs(inputs, call.logged_inputs, options.variant)
        expression = call.expression and call.expression.format(*inputs.arrays)
        call_stub = Stub(op.name, f"a script that calls {expression or 'this op'}", call.evidence, "edit")
        if call.signature is None and call.logged_inputs is None:
            inputs.assumptions.append(Assumption(call_stub, "argument"))
        integer_arguments = [*op.iargs, *inputs.integer_arguments]
        text = render_template(
            _TEMPLATE,
            options=options,
            op=op,
            uses_doubles=any(array.dtype == "float64" for array in inputs.arrays.values()),
            inputs={
                name: arrays.format_array(array, options.has_data_types)
                for name, array in inputs.arrays.items()
            },
            outputs=[
                arrays.format_array(_convert_tensor(tensor), options.has_data_types, is_output=True)
                for tensor in op.outputs
            ],
            integer_arguments=integer_arguments and arrays.format_integers(integer_arguments),
            expression=expression,
            computes_only_shape=call.computes_only_shape,
        )
        return GeneratedScript(text, [call_stub, *inputs.stubs], inputs.assumptions)

    def _add_logged_inputs(self, inputs: _Inputs, tensors: Sequence[Tensor], variant: int) -> None:
        known_roles = self._call.signature.inputs if self._call.signature else ()
        logged_arrays = [_convert_tensor(tensor) for tensor in tensors]
        roles = [
            known_roles[index] if index < len(known_roles) else "array" if array.is_floating else "operand"
            for index, array in enumerate(logged_arrays)
        ]
        data_shapes = (
            array.shape for array, role in zip(logged_arrays, roles, strict=True) if role in DATA_ROLES
        )
        data_shape = next(data_shapes, ())
        for array, role in zip(logged_arrays, roles, strict=True):
            if operands.is_operand_role(role):
                self._add_operand(inputs, role, array, data_shape, variant)
                continue
            stub = inputs.add_array(role, array, "the failure line has its shape and type")
            if not array.is_floating:
                inputs.assumptions.append(Assumption(stub, "argument"))

    def _add_described_inputs(self, inputs: _Inputs, variant: int) -> None:
        shapes = arrays.list_input_shapes(self.facts)
        signature = self._call.signature or OpSignature(("array",) * min(max(len(shapes), 1), 3))
        data_roles = [role for role in signature.inputs if role in DATA_ROLES]
        data = list(self._describe_data(data_roles, variant))
        data_shape = data[0][0].shape if data else _DEFAULT_SHAPES["array"][0]
        is_dtype_stated = inputs.has_data_types and len({fact.dtype for fact in self.facts.dtypes}) == 1
        for role in signature.inputs:
            if role not in DATA_ROLES:
                operand = ArraySpec(operands.get_operand_shape(role, data_shape), "int32")
                self._add_operand(inputs, role, operand, data_shape, variant, is_shape_logged=False)
                continue
            stub = inputs.add_array(role, *data.pop(0))
            inputs.assumptions += [] if len(shapes) == len(data_roles) else [Assumption(stub, "shape")]
            inputs.assumptions += [] if is_dtype_stated else [Assumption(stub, "dtype")]
        for role in signature.integer_arguments:
            stated_values, evidence = self._find_stated_values(role)
            value = (stated_values or operands.select_operand_values(role, data_shape, 1, variant))[0]
            inputs.stubs.append(Stub(f"iArgs[{len(inputs.integer_arguments)}]", str(value), evidence))
            inputs.integer_arguments.append(value)
            inputs.assumptions += [] if stated_values else [Assumption(inputs.stubs[-1], "argument")]

    def _describe_data(self, roles: Sequence[str], variant: int) -> Iterator[tuple[ArraySpec, str]]:
        """Yield each data array with its evidence. The last stated shape also serves for any further array."""
        shapes, dtype_fact = arrays.list_input_shapes(self.facts), next(iter(self.facts.dtypes), None)
        for index, role in enumerate(roles):
            shape = shapes[min(index, len(shapes) - 1)] if shapes else None
            dtype = (shape and shape.dtype) or (dtype_fact.dtype if dtype_fact else arrays.DEFAULT_DTYPE)
            default_shape = _DEFAULT_SHAPES[role][variant % len(_DEFAULT_SHAPES[role])]
            fact = shape or dtype_fact
            yield (
                ArraySpec(
                    arrays.resolve_dimensions(shape) if shape else default_shape,
                    "bool" if role == "mask" else dtype,
                ),
                f'the report says "{fact.evidence}"' if fact else "the report states no shape or type",
            )

    def _add_operand(
        self,
        inputs: _Inputs,
        role: str,
        array: ArraySpec,
        data_shape: Shape,
        variant: int,
        is_shape_logged: bool = True,
    ) -> None:
        values, evidence = self._find_stated_values(role)
        count = math.prod(array.shape)
        if values and len(values) != count and not is_shape_logged:
            array, count = replace(array, shape=(len(values),)), len(values)
        if values and len(values) == count:
            inputs.add_array(role, replace(array, values=values), evidence)
            return
        literal_length = 1 if count > arrays.MAX_LITERAL_LENGTH else count
        values = operands.select_operand_values(role, data_shape, literal_length, variant)
        stub = inputs.add_array(role, replace(array, values=values), self._describe_role(role))
        inputs.assumptions.append(Assumption(stub, "argument"))

    def _find_stated_values(self, role: str) -> tuple[tuple[int, ...], str]:
        """Return the values that the report states for an operand, if any, and the evidence for its stub."""
        for scalar in filter(None, map(self.facts.find_scalar, _SCALAR_NAMES.get(role, ()))):
            values = scalar.value if isinstance(scalar.value, tuple) else (scalar.value,)
            integers = tuple(value for value in values if type(value) is int and abs(value) < 2**63)
            if integers and integers == values:
                return integers, f'the report says "{scalar.evidence}"'
        if stated := find_integer_list(self.facts.text, _SCALAR_NAMES.get(role, ())):
            return stated.values, stated.evidence
        return (), self._describe_role(role)

    def _describe_role(self, role: str) -> str:
        return f"the report omits the {role.replace('_', ' ')} that {self._call.op.name} takes"


def _convert_tensor(tensor: Tensor) -> ArraySpec:
    permutation = tuple(tensor.permute) if tensor.permute else None
    return ArraySpec(tuple(tensor.shape or ()), tensor.dtype or arrays.DEFAULT_DTYPE, permutation=permutation)
