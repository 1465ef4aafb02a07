"""Changes the invented sizes, ranks and dtypes of stubs so as to resolve a `Mismatch`."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace

from crashlab_worker.runtimes.python.completion.stubs.mismatches import Mismatch, parse_shape
from crashlab_worker.runtimes.python.completion.stubs.script_builder import CompletedScript
from crashlab_worker.runtimes.python.completion.stubs.sizes import get_default_shape
from crashlab_worker.runtimes.python.completion.stubs.usages import Usage
from crashlab_worker.runtimes.python.completion.stubs.values import (
    Constant,
    Dimension,
    Model,
    Shape,
    Size,
    StubPlan,
    Tensor,
    Value,
)

# The stub that a repair changes, and the resulting plan.
type Repair = tuple[Usage, StubPlan]

_COMMON_EXTENTS = (28, 32, 64, 224, 128, 256, 48, 96, 84, 112, 150, 227, 299, 512)
_MAX_EXTENT = 1024
_MAX_EXTENT_CANDIDATES = 3
_MAX_RANK = 8


class TensorRepairer:
    """Proposes repairs of `suspects`, which are ordered by their proximity to the failure."""

    def __init__(self, script: CompletedScript, suspects: Sequence[Usage]) -> None:
        self._plan, self._sizes = script.inference.plan, script.inference.sizes
        self._is_channels_last = script.inference.toolkit.is_channels_last
        self._values = [(usage, script.values[usage]) for usage in suspects]
        self._tensors = [(usage, value) for usage, value in self._values if isinstance(value, Tensor)]

    def list_repairs(self, mismatch: Mismatch) -> Iterator[Repair]:
        expected, actual = mismatch.expected, mismatch.actual
        match mismatch.kind:
            case "size":
                yield from self._repair_size(int(expected), int(actual or -1))
            case "rank":
                yield from self._repair_rank(int(expected), int(actual) if actual else None)
            case "shape":
                yield from self._repair_shape(parse_shape(expected), parse_shape(actual))
            case "elements":
                yield from self._repair_element_count(parse_shape(expected), int(actual))
            case "dtype" if expected:
                yield from self._repair_dtype(expected, actual)
            case "bound":
                yield from self._repair_bound(int(expected or 1))
            case "extent":
                yield from self._grow_extents()
            case "gradient":
                for usage, tensor in self._tensors:
                    if not (tensor.is_integer or tensor.requires_gradient):
                        yield self._change_value(usage, replace(tensor, requires_gradient=True))

    def _change_value(self, usage: Usage, value: Value) -> Repair:
        if not value.is_stated:
            value = replace(value, evidence="an error of an earlier attempt required this value")
        return usage, self._plan.with_value(usage.path, value)

    def _repair_size(self, expected: int, actual: int) -> Iterator[Repair]:
        # Either operand of the failed operation may be the stub.
        yield from self._replace_size(actual, expected)
        if expected > 0 and actual > 0:
            yield from self._solve_extent(expected, actual)
        yield from self._replace_size(expected, actual)

    def _replace_size(self, old: int, new: int) -> Iterator[Repair]:
        if new <= 0 or old == new:
            return
        for usage, value in self._values:
            dimensions = [
                size for size in _list_dimensions(value) if self._sizes.resolve_dimension(size) == old
            ]
            shared_sizes = [
                (usage, self._plan.with_size(size, new))
                for size in dict.fromkeys(dimensions)
                if isinstance(size, str) and size not in self._sizes.stated and size not in self._plan.sizes
            ]
            yield from shared_sizes
            yield from self._replace_own_size(usage, value, old, new)

    def _replace_own_size(self, usage: Usage, value: Value, old: int, new: int) -> Iterator[Repair]:
        match value:
            case Tensor():
                for axis, size in reversed(list(enumerate(value.shape))):
                    if self._sizes.resolve_dimension(size) == old and not (value.is_stated and size == old):
                        shape = (*value.shape[:axis], new, *value.shape[axis + 1 :])
                        yield self._change_value(usage, replace(value, shape=shape))
            case Model() if self._sizes.resolve_dimension(value.output_size) == old:
                yield self._change_value(usage, replace(value, output_size=new))
            case Size() if (
                self._sizes.resolve_dimension(value.name) == old and value.name not in self._sizes.stated
            ):
                yield self._change_value(usage, Constant((str(new),)))
            case Constant() if not value.is_stated and value.get_source(self._plan.variant) == str(old):
                yield self._change_value(usage, Constant((str(new),)))

    def _solve_extent(self, expected: int, actual: int) -> Iterator[Repair]:
        """Yield the spatial sizes at which a flattened feature map may have `expected` elements, not `actual`."""
        for usage, tensor in self._tensors:
            axis_count = tensor.shape.count("extent")
            if axis_count and "extent" not in self._sizes.stated:
                extent = self._sizes.resolve_dimension("extent")
                for size in list_extents(extent, axis_count, expected, actual)[:_MAX_EXTENT_CANDIDATES]:
                    yield usage, self._plan.with_size("extent", size)

    def _repair_rank(self, expected: int, actual: int | None) -> Iterator[Repair]:
        for usage, tensor in self._tensors:
            rank = len(tensor.shape)
            if rank == expected or actual not in (None, rank) or expected > _MAX_RANK:
                continue
            shapes: list[Shape] = []
            if not tensor.is_stated:
                shapes.append(get_default_shape(expected, self._is_channels_last))
                shapes += [tensor.shape[:expected]] if expected < rank else []
            if expected == rank + 1 and tensor.shape[:1] != ("batch",):
                shapes.append(("batch", *tensor.shape))
            # The rank of labels and indices is reduced by removing trailing dimensions, not the batch dimension.
            for shape in shapes[::-1] if tensor.is_integer else shapes:
                yield self._change_value(usage, replace(tensor, shape=shape))

    def _repair_shape(self, expected: Sequence[int | None], actual: Sequence[int | None]) -> Iterator[Repair]:
        for old, new in ((actual, expected), (expected, actual)):
            for usage, tensor in self._tensors:
                shape = self._sizes.resolve_shape(tensor.shape)
                is_match = len(shape) == len(old) and all(
                    size in (None, own) or tensor.shape[axis] == "batch"
                    for axis, (size, own) in enumerate(zip(old, shape, strict=True))
                )
                if (
                    is_match
                    and not tensor.is_stated
                    and (converted := self._convert_shape(new)) != tensor.shape
                ):
                    yield self._change_value(usage, replace(tensor, shape=converted))
        for new_size, old_size in zip(expected[::-1], actual[::-1], strict=False):
            if new_size and old_size and new_size != old_size:
                yield from self._repair_size(new_size, old_size)
        if expected and actual and len(expected) != len(actual):
            yield from self._repair_rank(len(expected), len(actual))

    def _convert_shape(self, shape: Sequence[int | None]) -> Shape:
        batch_sizes = (None, self._sizes.resolve_dimension("batch"))
        return tuple(
            "batch" if axis == 0 and size in batch_sizes else "extent" if size is None else size
            for axis, size in enumerate(shape)
        )

    def _repair_element_count(self, target: Sequence[int | None], count: int) -> Iterator[Repair]:
        """Repair a reshape of `count` elements to `target`."""
        batch_size = self._sizes.resolve_dimension("batch")
        has_batch = bool(target) and target[0] in (None, batch_size)
        fixed_count = math.prod(size for size in target[has_batch:] if size)
        if has_batch and count % batch_size == 0:
            yield from self._repair_size(fixed_count, count // batch_size)
        for usage, tensor in self._tensors:
            if not tensor.is_stated and math.prod(self._sizes.resolve_shape(tensor.shape)) == count:
                yield self._change_value(usage, replace(tensor, shape=self._convert_shape(target)))

    def _repair_dtype(self, expected: str, actual: str) -> Iterator[Repair]:
        for old, new in ((actual, expected), (expected, actual)):
            for usage, tensor in self._tensors:
                if new and tensor.dtype != new and old in ("", tensor.dtype) and not tensor.has_stated_dtype:
                    yield self._change_value(usage, replace(tensor, dtype=new))

    def _repair_bound(self, bound: int) -> Iterator[Repair]:
        for usage, value in self._values:
            if (
                isinstance(value, Tensor)
                and value.is_integer
                and not value.value_range
                and value.bound > bound > 0
            ):
                yield self._change_value(usage, replace(value, bound=bound))
        # The stub may instead be the indexed tensor or its size, so also try a size larger than `bound`.
        yield from self._replace_size(bound, max(bound * 64, 1024))

    def _grow_extents(self) -> Iterator[Repair]:
        for usage, value in self._values:
            for name in {"extent", "length"}.intersection(
                _list_dimensions(value)
            ) - self._sizes.stated.keys():
                current_size = self._sizes.resolve_dimension(name)
                for size in (size for size in (224, 512) if size > current_size):
                    yield usage, self._plan.with_size(name, size)


def _list_dimensions(value: Value) -> tuple[Dimension, ...]:
    match value:
        case Tensor():
            return value.shape
        case Size():
            return (value.name,)
        case Model():
            return (value.output_size,)
    return ()


def list_extents(extent: int, axis_count: int, expected: int, actual: int) -> list[int]:
    """Return input sizes that may give `expected` features where `extent` gave `actual`, most likely first.

    A feature map has `channels * side ** axis_count` elements, and its side grows by one per total stride.
    """
    solutions: list[tuple[int, int]] = []
    for side in range(min(extent, _MAX_EXTENT), 0, -1):
        channel_count, remainder = divmod(actual, side**axis_count)
        if remainder or not channel_count or expected % channel_count:
            continue
        new_side = round((expected // channel_count) ** (1 / axis_count))
        if channel_count * new_side**axis_count == expected:
            stride = 2 ** int(math.log2(extent / side))
            solutions += [(extent + (new_side - side) * step, step) for step in (stride, max(stride // 2, 1))]
    sizes = dict.fromkeys(
        next((common for common in _COMMON_EXTENTS if abs(common - size) < step), size)
        for size, step in solutions
    )
    valid_sizes = [size for size in sizes if 0 < size <= _MAX_EXTENT**2 // extent and size != extent]
    return sorted(valid_sizes, key=lambda size: size not in _COMMON_EXTENTS)
