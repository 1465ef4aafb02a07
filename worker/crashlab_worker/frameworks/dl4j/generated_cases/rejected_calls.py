"""Rebuilds the call that an exception's stack names, on operands with the shapes and types in its message."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import islice, permutations, product
from pathlib import Path

from crashlab.domain.facts import ReportFacts
from crashlab.domain.signature import Signature
from crashlab.primitives.units import parse_dtype
from crashlab_worker.frameworks.dl4j import validation_messages
from crashlab_worker.frameworks.dl4j.generated_cases import arrays
from crashlab_worker.frameworks.dl4j.generated_cases.arrays import ArraySpec
from crashlab_worker.frameworks.dl4j.generated_cases.base_completer import (
    GeneratedCaseCompleter,
    GeneratedScript,
    ScriptOptions,
)
from crashlab_worker.runtimes.completion import Stub
from crashlab_worker.runtimes.standalone_program import render_template

_TEMPLATE = Path(__file__).with_name("RejectedCallCase.java.jinja")
_MAX_CALL_COUNT = 6
_MAX_OPERAND_COUNT = 4
_DEFAULT_SHAPE = (4, 4)
_API_FRAME = re.compile(r"org\.nd4j\.linalg\.[\w.]+\.(?:(?:Base)?(NDArray)|(Nd4j|Transforms))\.(\w+)")
_NUMBER = re.compile(r"(?<![\w.])-?\d{1,9}\b")
# The call for each pattern of methods. `first` and `second` are arrays, `{sizes}` is a shape or an index as a Java
# array, and `{number}` is an axis or an index.
_CALLS_BY_METHOD = {
    r"NDArray\.(?:reshape|broadcast|permutei?|repmat|get(?:Double|Float|Int|Scalar))": "first.{method}({sizes})",
    r"NDArray\.putScalar": "first.{method}({sizes}, 1.0)",
    r"NDArray\.(?:r?(?:add|sub|mul|div)i?(?:(?:Row|Column)Vector)?|mmuli?|assign|distance[12]|squaredDistance"
    r"|n?eq|[gl]t)": "first.{method}(second)",
    r"NDArray\.put(?:Row|Column|Slice)": "first.{method}(0, second)",
    r"NDArray\.(?:rows|columns|transposei?|to(?:Double|Float|Int|Long)(?:Vector|Matrix)|\w+Number)": "first.{method}()",
    r"NDArray\.(?:get(?:Row|Column)|slice|size|sum|mean|a?max|a?min|argMax|std|var|prod|norm[12]|cumsum)": (
        "first.{method}({number})"
    ),
    r"Nd4j\.(?:create|createUninitialized|zeros|ones|randn?)": "Nd4j.{method}({sizes})",
    r"Nd4j\.(?:hstack|vstack|matmul|pile)": "Nd4j.{method}(first, second)",
    r"Nd4j\.gemm": "Nd4j.{method}(first, second, false, false)",
    r"Nd4j\.(?:concat|stack)": "Nd4j.{method}({number}, first, second)",
    r"Nd4j\.(?:argMax|argMin|squeeze|expandDims)": "Nd4j.{method}(first, {number})",
    r"Transforms\.(?:\w+(?:Sim|Distance)|max|min|atan2|and|or|xor)": "Transforms.{method}(first, second)",
    r"Transforms\.\w+": "Transforms.{method}(first)",
}


@dataclass(frozen=True)
class RejectedCall:
    """Java statements that end in the call `name`, and the arrays that they refer to."""

    name: str
    statements: Sequence[str]
    arrays: Mapping[str, ArraySpec]
    # The expression that creates the layer or preprocessor, if the call runs a network.
    configuration: str | None = None


class RejectedCallCompleter(GeneratedCaseCompleter):
    """Each variant is one of `calls`. Only the reported message, with its own numbers, can match them."""

    def __init__(self, facts: ReportFacts, calls: Sequence[RejectedCall]) -> None:
        super().__init__(facts, len(calls))
        self._calls = calls

    def generate_script(self, options: ScriptOptions) -> GeneratedScript:
        call = self._calls[options.variant]
        # An array of the default type is created with the API that all releases share.
        expressions = {
            name: arrays.format_array(array, options.has_data_types and array.dtype != arrays.DEFAULT_DTYPE)
            for name, array in call.arrays.items()
        }
        declarations = [f"INDArray {name} = {expression};" for name, expression in expressions.items()]
        stubs = [
            Stub(
                call.name,
                "a script that makes this call",
                "rebuilt from the stack trace and its message",
                "edit",
            ),
            *(
                Stub(name, expression, "the error message describes it")
                for name, expression in expressions.items()
            ),
        ]
        if call.configuration:
            stubs.append(Stub("configuration", call.configuration, "the error message implies it"))
        text = render_template(_TEMPLATE, statements=[*declarations, *call.statements])
        return GeneratedScript(text, stubs, ())


def list_array_calls(facts: ReportFacts, reported: Signature) -> list[RejectedCall]:
    """Return the ways to assign the operands in `reported.message` to the ND4J method that the reporter called."""
    functions = [frame.function for frame in facts.frames if frame.is_library]
    matches = list(filter(None, map(_API_FRAME.fullmatch, functions)))
    # The operands of a call that DL4J makes are the effect of a network, which a direct call does not reproduce.
    if not matches or any(function.startswith("org.deeplearning4j.") for function in functions):
        return []
    array_class, static_class, method = matches[-1].groups()
    name = f"{array_class or static_class}.{method}"
    template = next((call for pattern, call in _CALLS_BY_METHOD.items() if re.fullmatch(pattern, name)), None)
    # If the report has the statement, only that code can confirm it: the error may be a defect on valid operands.
    if template is None or re.search(rf"\.{method}\(.*\);", facts.text):
        return []
    calls = {repr(call): call for call in _assign_operands(template, method, reported.message or "")}
    return list(islice(calls.values(), _MAX_CALL_COUNT))


def _assign_operands(template: str, method: str, message: str) -> Iterator[RejectedCall]:
    shapes = validation_messages.list_shapes(message)
    dtypes = [parse_dtype(name) for name in validation_messages.list_dtypes(message)]
    if not (shapes or dtypes):
        return
    names = [name for name in ("first", "second") if name in template]
    operand_count = len(names) + ("{sizes}" in template)
    # A single number in brackets is often a length, so shapes of a higher rank come first.
    shapes = sorted(shapes, key=lambda shape: len(shape) == 1)[:_MAX_OPERAND_COUNT]
    # The shapes do not decide an error that names only data types.
    shapes = shapes or [_DEFAULT_SHAPE] * operand_count
    dtypes = dtypes or [arrays.DEFAULT_DTYPE]
    stated_numbers = _NUMBER.findall(re.sub(r"\[.*?\]", "", message))[:_MAX_OPERAND_COUNT]
    numbers = stated_numbers if "{number}" in template else [""]
    for operands, number in product(permutations(shapes, operand_count), numbers):
        sizes = arrays.format_integers(operands[-1])
        specs = {
            name: ArraySpec(operands[index], dtypes[min(index, len(dtypes) - 1)])
            for index, name in enumerate(names)
        }
        yield RejectedCall(method, [f"{template.format(method=method, sizes=sizes, number=number)};"], specs)
