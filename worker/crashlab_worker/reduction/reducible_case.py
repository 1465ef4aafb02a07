"""Defines the base class of reducible cases: removable parts and reducible sizes."""

import math
from collections.abc import Iterator, Mapping
from contextlib import suppress
from copy import deepcopy
from functools import cached_property
from typing import Any, ClassVar, Literal, NamedTuple, TypeGuard

from crashlab.domain.case import Tensor
from crashlab.domain.submission import Submission
from crashlab.primitives.errors import InvalidInputError
from crashlab.primitives.npy import read_npy_header
from crashlab_worker.reduction.tensors import dump_tensors, make_contiguous

# The keys and indexes that locate a number in a case's fields.
FieldPath = tuple[str | int, ...]


class ReducibleSize(NamedTuple):
    value: int
    minimum: int = 1


class ReducibleCase:
    """A case that can produce smaller candidates of itself.

    This base class reduces only the case's own fields, which suffices for an op or an opaque saved model. Each
    reduction returns a new submission, or None if that submission would be invalid.
    """

    part_name: ClassVar[Literal["layers", "statements"] | None] = None
    # If false, sizes with equal values are assumed to depend on each other.
    infers_shapes: ClassVar[bool] = False

    def __init__(self, submission: Submission, preserves_memory: bool) -> None:
        """Wrap `submission`. If `preserves_memory` is set, no candidate may need more memory than `submission`."""
        self.submission, self.preserves_memory = submission, preserves_memory

    @property
    def part_count(self) -> int:
        """The number of removable layers or statements."""
        return 0

    @property
    def inputs(self) -> list[Tensor]:
        return self.submission.case.inputs

    @property
    def input_elements(self) -> int | None:
        shapes = [tensor.shape for tensor in self.inputs if tensor.shape is not None]
        return sum(map(math.prod, shapes)) if shapes and len(shapes) == len(self.inputs) else None

    @cached_property
    def sizes(self) -> dict[FieldPath, ReducibleSize]:
        """The sizes that are above their minimum, by path."""
        return {path: size for path, size in self._iter_sizes() if size.value > size.minimum}

    def remove_parts(self, indexes: range) -> Submission | None:
        """Return the case without the parts at `indexes`."""
        return None

    def with_sizes(self, values: Mapping[FieldPath, int]) -> Submission | None:
        """Return the case with each size in `values` replaced."""
        return self.submission.with_fields(**replace_values(self._dump_fields(), values))

    def iter_simplifications(self) -> Iterator[Submission | None]:
        """Yield candidates that neither remove parts nor search sizes, in order of expected benefit."""
        case = self.submission.case
        if case.action == "train":
            yield self.submission.with_fields(action="infer")
        for path in (("steps",), ("concurrency",)):
            if path in self.sizes:
                yield self.with_sizes({path: 1})
        yield from self._iter_input_simplifications()
        if case.op and case.op.outputs and not self.preserves_memory:
            yield self.submission.with_fields(op=case.op.model_dump(exclude_unset=True, exclude={"outputs"}))
        batch_paths = [("inputs", index, "shape", 0) for index in range(len(self.inputs))]
        if case.model is not None and batch_paths and all(path in self.sizes for path in batch_paths):
            yield self.with_sizes(dict.fromkeys(batch_paths, 1))

    def _dump_fields(self) -> dict[str, Any]:
        inputs = {"inputs": dump_tensors(self.inputs)} if self.inputs else {}
        return {**self.submission.case.to_dict(), **inputs}

    def _iter_sizes(self) -> Iterator[tuple[FieldPath, ReducibleSize]]:
        case = self.submission.case
        yield ("steps",), ReducibleSize(case.steps)
        yield ("concurrency",), ReducibleSize(case.concurrency)
        for index, tensor in enumerate(self.inputs):
            if not tensor.file:
                yield from find_sizes(tensor.shape, ("inputs", index, "shape"))
        if case.op:
            for name in ("args", "kwargs", "iargs"):
                yield from find_sizes(getattr(case.op, name), ("op", name))
            for index, tensor in enumerate(case.op.outputs):
                yield from find_sizes(tensor.shape, ("op", "outputs", index, "shape"))

    def _iter_input_simplifications(self) -> Iterator[Submission]:
        """Yield one candidate per input that can be made contiguous, or random instead of read from a file."""
        for index, tensor in enumerate(self.inputs):
            simplified_tensor = make_contiguous(tensor)
            if tensor.file:
                with suppress(InvalidInputError):
                    header = read_npy_header(self.submission.files[tensor.file], "inputs")
                    random_fields = {
                        "file": None,
                        "shape": header.shape,
                        "dtype": tensor.dtype or header.dtype,
                    }
                    simplified_tensor = tensor.model_copy(update=random_fields)
            if simplified_tensor != tensor:
                inputs = [*self.inputs[:index], simplified_tensor, *self.inputs[index + 1 :]]
                yield self.submission.with_fields(inputs=dump_tensors(inputs))


def is_integer(value: object) -> TypeGuard[int]:
    return isinstance(value, int) and not isinstance(value, bool)


def find_sizes(value: Any, path: FieldPath, minimum: int = 1) -> Iterator[tuple[FieldPath, ReducibleSize]]:
    """Yield every integer nested in `value`, with its path below `path`."""
    if is_integer(value):
        yield path, ReducibleSize(value, minimum)
    elif isinstance(value, list):
        for index, item in enumerate(value):
            yield from find_sizes(item, (*path, index), minimum)
    # `{input: N}` refers to an input tensor and is not a size.
    elif isinstance(value, dict) and list(value) != ["input"]:
        for key, item in value.items():
            yield from find_sizes(item, (*path, key), minimum)


def replace_values(document: Any, values: Mapping[FieldPath, int]) -> Any:
    """Return a deep copy of `document` with the value at each path in `values` replaced."""
    updated_document = deepcopy(document)
    for (*parent_path, last_key), value in values.items():
        parent = updated_document
        for key in parent_path:
            parent = parent[key]
        parent[last_key] = value
    return updated_document
