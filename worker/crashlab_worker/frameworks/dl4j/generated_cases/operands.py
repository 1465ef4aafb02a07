"""Valid values for an op's integer operands: shapes, axes, indices and permutations."""

import math
from collections.abc import Callable

from crashlab_worker.frameworks.dl4j.generated_cases.arrays import Shape

# Each returns alternative values for an operand of `count` elements, given the shape of the op's data.
_ValueGenerator = Callable[[Shape, int], list[list[int]]]


def _align_sizes(shape: Shape, count: int) -> list[int]:
    return [*[1] * (count - len(shape)), *shape][-count:]


def _list_reshape_targets(shape: Shape, count: int) -> list[list[int]]:
    ones, size = [1] * (count - 1), math.prod(shape)
    reversed_shape = [list(shape[::-1])] if count == len(shape) else []
    return [[-1, *ones], [size, *ones], *reversed_shape, [*ones, -1]]


def _list_axes(shape: Shape, count: int) -> list[list[int]]:
    rank = max(len(shape), 1)
    first_axes = [index % rank for index in range(count)]
    return [
        first_axes,
        sorted(rank - 1 - axis for axis in first_axes),
        sorted(-1 - axis for axis in first_axes),
    ]


def _list_permutations(_: Shape, count: int) -> list[list[int]]:
    identity = list(range(count))
    return [identity[::-1], [*identity[1:], 0], identity]


def _list_indices(shape: Shape, count: int) -> list[list[int]]:
    """Return alternative indices. They are below the smallest dimension of `shape`, so they are valid for any
    axis.
    """
    bound = max(min(shape, default=1), 1)
    return [[index % bound for index in range(count)], [bound - 1] * count, [0] * count]


def _list_constants(*constants: int) -> _ValueGenerator:
    return lambda _, count: [[constant] * count for constant in constants]


_GENERATORS: dict[str, _ValueGenerator] = {
    "shape": _list_reshape_targets,
    "sizes": lambda shape, count: [_align_sizes(shape, count), [1] * count],
    "broadcast_shape": lambda shape, count: [
        _align_sizes(shape, count),
        [max(size, 2) if size else 0 for size in _align_sizes(shape, count)],
    ],
    "new_shape": _list_constants(2, 3),
    "image_size": _list_constants(8, 5),
    "axis": _list_axes,
    "permutation": _list_permutations,
    "indices": _list_indices,
    "coordinates": _list_indices,
    "segment_ids": lambda _, count: [[2 * index // count for index in range(count)], [0] * count],
    "segment_count": _list_constants(2, 3),
    "repeats": _list_constants(2, 1, 3),
    "paddings": _list_constants(1, 0),
    "begin": _list_constants(0),
    "strides": _list_constants(1, 2),
    "count": _list_constants(1, 2),
    "depth": _list_constants(10, 16),
    "flag": _list_constants(0, 1),
    "zero": _list_constants(0),
    "one": _list_constants(1),
    # An operand of an op that has no entry in the table of signatures.
    "operand": _list_constants(1, 0, 2),
}
_SCALAR_ROLES = ("axis", "segment_count", "count", "depth", "flag", "zero", "one", "operand")


def is_operand_role(role: str) -> bool:
    return role in _GENERATORS


def get_operand_shape(role: str, data_shape: Shape) -> Shape:
    """Return the shape of an operand that the report does not describe."""
    if role in _SCALAR_ROLES:
        return ()
    rank = max(len(data_shape), 1)
    shapes = {
        "paddings": (rank, 2),
        "image_size": (2,),
        "indices": (2,),
        "coordinates": (2, 1),
        "segment_ids": data_shape[:1],
    }
    return shapes.get(role, (rank,))


def select_operand_values(role: str, data_shape: Shape, count: int, variant: int) -> tuple[int, ...]:
    """Return `count` values for an operand with `role`. Consecutive `variant` numbers give different values."""
    if count == 0:
        return ()
    alternatives = list(dict.fromkeys(map(tuple, _GENERATORS[role](data_shape, count))))
    return alternatives[variant % len(alternatives)]
