"""The arrays of a generated script, and their Java expressions."""

import math
from collections.abc import Iterable
from dataclasses import dataclass

from crashlab.domain.facts import ReportFacts, ShapeFact
from crashlab_worker.frameworks.dl4j.dtypes import to_nd4j_dtype

Shape = tuple[int, ...]

DEFAULT_DTYPE = "float32"
# A longer operand is filled with its first value, as a Java method's size is limited.
MAX_LITERAL_LENGTH = 256
_OPEN_DIMENSION_SIZE = 2
_MAX_INT = 2**31 - 1


@dataclass(frozen=True)
class ArraySpec:
    shape: Shape
    dtype: str = DEFAULT_DTYPE
    # The elements in row-major order, or None for random ones.
    values: tuple[int, ...] | None = None
    # A permutation that is applied after creation, which gives a column-major array.
    permutation: Shape | None = None
    # Whether it is an identity matrix, for an op that rejects a random one.
    is_identity: bool = False

    @property
    def is_floating(self) -> bool:
        return "float" in self.dtype


def list_input_shapes(facts: ReportFacts) -> list[ShapeFact]:
    """Return the stated shapes that may be those of an op's or a layer's inputs."""
    return [shape for shape in facts.shapes if shape.role in (None, "input") and shape.source != "summary"]


def resolve_dimensions(shape: ShapeFact) -> Shape:
    return tuple(_OPEN_DIMENSION_SIZE if size is None else size for size in shape.dimensions)


def format_integers(values: Iterable[int], element_type: str = "int") -> str:
    """Return a Java array literal. Its `element_type` is widened to long if a value needs that."""
    values = list(values)
    if any(abs(value) > _MAX_INT for value in values):
        return f"new long[] {{{', '.join(f'{value}L' for value in values)}}}"
    return f"new {element_type}[] {{{', '.join(map(str, values))}}}"


def format_array(array: ArraySpec, has_data_types: bool, is_output: bool = False) -> str:
    """Return an expression that creates `array`. Before 1.0.0-beta4, all arrays have the process's data type."""
    if array.is_identity:
        cast = f".castTo(DataType.{to_nd4j_dtype(array.dtype)})" if has_data_types else ""
        return f"Nd4j.eye({array.shape[0]}){cast}"
    expression = (
        _format_typed_array(array, is_output) if has_data_types else _format_untyped_array(array, is_output)
    )
    return f"{expression}.permute({format_integers(array.permutation)})" if array.permutation else expression


def _format_typed_array(array: ArraySpec, is_output: bool) -> str:
    data_type, shape = f"DataType.{to_nd4j_dtype(array.dtype)}", format_integers(array.shape, "long")
    if is_output or 0 in array.shape:
        return f"Nd4j.create({data_type}, {shape})"
    if array.values is None:
        if array.is_floating:
            return f"Nd4j.rand({data_type}, {shape})"
        uniform_array = f"Nd4j.rand(DataType.FLOAT, {shape})"
        return (
            f"{uniform_array}.gt(0.5)"
            if array.dtype == "bool"
            else f"{uniform_array}.muli(8).addi(1).castTo({data_type})"
        )
    if not array.shape:
        return f"Nd4j.scalar({data_type}, {array.values[0]}L)"
    if math.prod(array.shape) > MAX_LITERAL_LENGTH:
        return f"Nd4j.create({data_type}, {shape}).assign({array.values[0]}L)"
    expression = (
        f"Nd4j.createFromArray({format_integers(array.values, 'long' if array.dtype == 'int64' else 'int')})"
    )
    expression += "" if array.dtype in ("int32", "int64") else f".castTo({data_type})"
    return expression if len(array.shape) == 1 else f"{expression}.reshape({shape})"


def _format_untyped_array(array: ArraySpec, is_output: bool) -> str:
    shape = format_integers(array.shape)
    if is_output or 0 in array.shape:
        return f"Nd4j.create({shape})"
    if array.values is None:
        return f"Nd4j.rand({shape})"
    if math.prod(array.shape) > MAX_LITERAL_LENGTH:
        return f"Nd4j.valueArrayOf({shape}, {array.values[0]}.0)"
    return f"Nd4j.create(new double[] {{{', '.join(f'{value}.0' for value in array.values)}}}, {shape})"
