"""Shape inference functions shared by the layers of all frameworks."""

from collections.abc import Sequence
from typing import Any, NamedTuple, Self

Shape = tuple[int, ...]


class ShapeMismatchError(ValueError):
    """A layer cannot accept its input shapes."""


def require_valid_shape(condition: object) -> None:
    """Raise ShapeMismatchError if `condition` is false."""
    if not condition:
        raise ShapeMismatchError


class TensorLayout(NamedTuple):
    """A shape split into batch size, channel count and spatial extents."""

    batch: int
    channels: int
    extents: Shape
    channels_last: bool

    @classmethod
    def from_shape(cls, shape: Shape, channels_last: bool, spatial_rank: int | None = None) -> Self:
        require_valid_shape(len(shape) >= 2 and spatial_rank in (None, len(shape) - 2))
        if channels_last:
            return cls(shape[0], shape[-1], shape[1:-1], True)
        return cls(shape[0], shape[1], shape[2:], False)

    def to_shape(self, channels: int | None = None, extents: Sequence[int] | None = None) -> Shape:
        channel_count, spatial_extents = (
            channels or self.channels,
            self.extents if extents is None else extents,
        )
        return (
            (self.batch, *spatial_extents, channel_count)
            if self.channels_last
            else (self.batch, channel_count, *spatial_extents)
        )

    def scale_extents(self, factors: Any) -> Shape:
        pairs = zip(self.extents, expand_per_axis(factors, len(self.extents)), strict=True)
        return self.to_shape(extents=[int(extent * factor) for extent, factor in pairs])

    def pad_or_crop(self, borders: Sequence[Sequence[int]], is_cropping: bool) -> Shape:
        """Return the shape with `borders` added, or subtracted if `is_cropping`: one (before, after) pair per axis."""
        pairs = zip(self.extents, borders, strict=True)
        extents = [extent + (-1 if is_cropping else 1) * sum(sides) for extent, sides in pairs]
        require_valid_shape(min(extents) > 0)
        return self.to_shape(extents=extents)


def expand_per_axis(value: Any, axis_count: int) -> Shape:
    """Return `axis_count` values. A scalar is repeated, and a list is truncated: DL4J stores two for 1D."""
    return require_numbers((value if isinstance(value, list) else [value]) * axis_count)[:axis_count]


def require_numbers(values: Sequence[Any]) -> Shape:
    """Return `values`, or raise ShapeMismatchError unless all are numbers below 2**63.

    Call it before multiplying config values: a string times a large size would exhaust the worker's memory.
    """
    require_valid_shape(all(isinstance(value, int | float) and abs(value) < 2**63 for value in values))
    return tuple(values)


class SlidingWindow(NamedTuple):
    """The window of a convolution or pooling layer. Each field is a scalar or has one value per axis."""

    kernel: Any
    stride: Any = 1
    dilation: Any = 1
    # None means "same" padding, which preserves the extent at stride 1.
    padding: Any = 0

    def compute_output_extents(self, extents: Shape, is_transposed: bool = False) -> Shape:
        fields = (self.kernel, self.stride, self.dilation, self.padding or 0)
        axes = zip(extents, *(expand_per_axis(field, len(extents)) for field in fields), strict=True)
        output_extents = []
        for extent, kernel, stride, dilation, padding in axes:
            span = dilation * (kernel - 1) + 1 - 2 * padding
            if self.padding is None:
                output_extents.append(extent * stride if is_transposed else -(-extent // stride))
            else:
                output_extents.append(
                    (extent - 1) * stride + span if is_transposed else (extent - span) // stride + 1
                )
        require_valid_shape(all(extent > 0 for extent in output_extents))
        return tuple(output_extents)


def concatenate_shapes(shapes: Sequence[Shape], axis: int) -> Shape:
    axis %= len(shapes[0])
    require_valid_shape(len({(len(shape), shape[:axis], shape[axis + 1 :]) for shape in shapes}) == 1)
    return (*shapes[0][:axis], sum(shape[axis] for shape in shapes), *shapes[0][axis + 1 :])


def require_equal_shapes(shapes: Sequence[Shape]) -> Shape:
    require_valid_shape(len(set(shapes)) == 1)
    return shapes[0]
