"""Derives from an error the shapes and types that an array in a stub file should have had."""

import math
from collections.abc import Iterator
from dataclasses import replace

from crashlab_worker.runtimes.python.completion.resources.plan import ArraySpec
from crashlab_worker.runtimes.python.completion.stubs.mismatches import Mismatch, parse_shape

_MAX_ELEMENT_COUNT = 2**27
_MAX_RANK = 6
_DEFAULT_EXTENT = 32


def list_array_repairs(spec: ArraySpec, mismatch: Mismatch, is_channels_last: bool) -> Iterator[ArraySpec]:
    """Yield the variants of `spec` that may avoid `mismatch`. Properties that the report states are never
    changed.
    """
    if spec.is_model_input:
        mismatch = mismatch._replace(expected=mismatch.actual, actual=mismatch.expected)
    if mismatch.kind == "dtype":
        is_invented = mismatch.actual in ("", spec.dtype) and not spec.has_stated_dtype
        if is_invented and mismatch.expected not in ("", "bfloat16", spec.dtype):
            yield replace(spec, dtype=mismatch.expected)
        return
    for shape in () if spec.has_stated_shape else _list_shapes(spec.shape, mismatch, is_channels_last):
        if shape != spec.shape and 0 < math.prod(shape) <= _MAX_ELEMENT_COUNT and len(shape) <= _MAX_RANK:
            yield replace(spec, shape=shape)


def _list_shapes(
    shape: tuple[int, ...], mismatch: Mismatch, is_channels_last: bool
) -> Iterator[tuple[int, ...]]:
    expected, actual = parse_shape(mismatch.expected), parse_shape(mismatch.actual)
    number = expected[0] if len(expected) == 1 else None
    match mismatch.kind:
        case "size" if number:
            for axis in reversed(range(len(shape))):
                if actual in ((), (shape[axis],)):
                    yield (*shape[:axis], number, *shape[axis + 1 :])
        case "rank" if number and shape and actual in ((), (len(shape),)):
            extents = (_DEFAULT_EXTENT,) * (min(number, _MAX_RANK) - 2)
            if number >= 4:
                yield (shape[0], *extents, 3) if is_channels_last else (shape[0], 3, *extents)
            else:
                yield (shape[0], *extents, shape[-1])[:number]
        case "shape" if expected and shape and (not actual or actual[1:] == shape[1:]):
            yield (shape[0], *(size or _DEFAULT_EXTENT for size in expected[1:]))
            yield tuple(size or shape[0] for size in expected)
        case "elements" if expected and shape and actual in ((), (math.prod(shape),)):
            yield tuple(size or shape[0] for size in expected)
        case "bound" if number in shape:
            yield tuple(size * 8 if size == number else size for size in shape)
        case "extent" if len(shape) > 2:
            yield (shape[0], *(size if size <= 4 else size * 4 for size in shape[1:]))
