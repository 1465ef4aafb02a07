"""Grows the invented sizes of stubs towards the allocation that failed in the report."""

import math
import re
from collections.abc import Iterator
from dataclasses import replace
from functools import partial

from crashlab.primitives.units import GiB
from crashlab_worker.runtimes.completion import Failure
from crashlab_worker.runtimes.python.completion.stubs.script_builder import CompletedScript
from crashlab_worker.runtimes.python.completion.stubs.values import Size, StubPlan, Tensor

_EXHAUSTION = re.compile(
    r"(?i)out.?of.?memory|\boom\b|bad_alloc|can(?:no|')t allocate|not enough memory|\bkilled\b|shared memory"
    r"|resource.?exhausted|MemoryError"
)
# The names of the shared sizes that may be increased, in order of preference.
_SCALABLE_SIZES = ("batch", "length", "extent", "features", "hidden", "vocabulary")
_ELEMENT_BYTES = 4
_GROWTH_FACTOR, _MAX_GROWTH_FACTOR = 8, 256
# Activations are usually up to this many times as large as the input.
_MAX_AMPLIFICATION = 256
# A stub must be small enough that the reporter's statements, and not its creation, exhaust the memory.
_MAX_LIMIT_FRACTION = 4
_MAX_SCALAR_SIZE = 2**31


def list_scaled_plans(
    script: CompletedScript, failure: Failure, memory_limit: int | None
) -> Iterator[StubPlan]:
    """Yield plans with one larger size, if the report shows that memory ran out."""
    facts, sizes, plan = script.inference.facts, script.inference.sizes, script.inference.plan
    if not (facts.allocation_bytes or _EXHAUSTION.search(facts.text)):
        return
    max_bytes = (memory_limit or 4 * GiB) // _MAX_LIMIT_FRACTION
    target_bytes = facts.allocation_bytes.value if facts.allocation_bytes else max_bytes
    requested_bytes = failure.signature and failure.signature.requested_bytes
    shapes = [value.shape for value in script.values.values() if isinstance(value, Tensor)]
    for name in (name for name in _SCALABLE_SIZES if name not in sizes.stated):
        scaled_shapes = [shape for shape in shapes if name in shape]
        if not scaled_shapes and Size(name) not in script.values.values():
            continue
        size = sizes.resolve_dimension(name)
        shape = max(scaled_shapes, key=lambda shape: math.prod(sizes.resolve_shape(shape)), default=(name,))
        input_bytes = math.prod(sizes.resolve_shape(shape)) * _ELEMENT_BYTES
        max_factor = min(max_bytes, target_bytes) / input_bytes if scaled_shapes else math.inf
        if requested_bytes:
            # The allocation grows linearly with the input, or quadratically, as in attention.
            factors = [target_bytes / requested_bytes, math.sqrt(target_bytes / requested_bytes)]
            # Prefer the factor that scales `size` closest to an integer, since the reporter's size is an integer.
            factors.sort(key=partial(_measure_rounding, size, shape.count(name)))
        else:
            estimate = target_bytes / _MAX_AMPLIFICATION / input_bytes if scaled_shapes else 0
            factors = [max(_GROWTH_FACTOR, min(estimate, _MAX_GROWTH_FACTOR))]
        new_sizes = (round(size * min(factor, max_factor) ** (1 / shape.count(name))) for factor in factors)
        for new_size in dict.fromkeys(new_sizes):
            if 0 < new_size < _MAX_SCALAR_SIZE and (
                new_size > size or (requested_bytes and new_size != size)
            ):
                yield replace(plan.with_size(name, new_size), is_scaled=True)
        if max_factor > 1:
            return


def _measure_rounding(size: int, axis_count: int, factor: float) -> float:
    """Return the distance to the nearest integer of the `size` at which the input is `factor` times as large."""
    return abs(math.remainder(size * factor ** (1 / axis_count), 1))
