"""Conversions of a case's input tensors."""

from collections.abc import Sequence
from typing import Any

from crashlab.domain.case import Tensor


def dump_tensors(tensors: Sequence[Tensor]) -> list[dict[str, Any]]:
    """Return `tensors` as case fields."""
    return [tensor.model_dump(exclude_none=True) for tensor in tensors]


def get_permuted_shape(tensor: Tensor) -> tuple[int, ...] | None:
    """Return the shape of `tensor` after its permutation, or None if it has no shape."""
    shape = tensor.shape
    return None if shape is None else tuple(shape[axis] for axis in tensor.permute or range(len(shape)))


def make_contiguous(tensor: Tensor) -> Tensor:
    """Return `tensor` with its permutation folded into its shape. A tensor read from a file is unchanged."""
    if tensor.file or not tensor.permute or tensor.permute == sorted(tensor.permute):
        return tensor
    return tensor.model_copy(update={"permute": None, "shape": list(get_permuted_shape(tensor) or ())})
