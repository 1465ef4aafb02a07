"""Repairs the shapes and types of stubs from DL4J's validation errors. The reporter's values never change."""

import math
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace

from crashlab_worker.frameworks.dl4j import validation_messages
from crashlab_worker.frameworks.dl4j.completion.layouts import Shape

# The keys of the shapes that all stubs with that role share. Any other array's key is its name.
FEATURES, LABELS = "<features>", "<labels>"

_EXPECTED_RANK = re.compile(
    r"(?i)(?:expect\w*|must (?:be|have)|should (?:be|have)|requires?)\D{0,40}?(?:rank[ =]{0,3}(\d)|\b(\d)D\b)"
    r"|\b(\d)D input expected|rank\D{0,30}(?:must|should) be(?: equal to)? (\d)"
)
INNER_LAYER = re.compile(r"layer index(?::| =) [1-9]")
_INPUT_ERROR = re.compile(r"(?i)input|rank|matrix multiplication")
_MISMATCH = re.compile(r"(?i)match|equal|same|broadcast|incompatible|invalid")
_DTYPE_ERROR = re.compile(
    r"(?i)same (?:data ?)?type|data ?types? (?:must|mismatch|do)|expected\W+(?:data ?)?type"
)
_PARAMETER_COUNT = re.compile(r"(?i)param.*expected length \d+, got length (\d{1,9})")
_DEFAULT_EXTENT = 32
_MAX_LAYER_SIZE = 256


@dataclass(frozen=True)
class DataHints:
    """The data properties inferred from earlier trials. Shapes include the batch dimension."""

    shapes: Mapping[str, Shape] = field(default_factory=dict)
    dtype: str | None = None
    # Whether stubs take the shapes that the report states without a variable's name.
    uses_unnamed_shapes: bool = True
    # The size of a stub network's hidden layer.
    hidden_size: int | None = None


@dataclass(frozen=True)
class SyntheticData:
    """The parts of a candidate that may be repaired."""

    shapes: Mapping[str, Shape]
    # The type of the stub arrays, or None if there are none or the report states it.
    dtype: str | None
    # Whether the network is a stub, which is built for the shapes of FEATURES and LABELS.
    has_stub_network: bool


def list_repairs(message: str, data: SyntheticData, hints: DataHints) -> Iterator[tuple[str, DataHints]]:
    """Yield the key of each stub that the error `message` refers to, with hints that correct it."""
    shapes = validation_messages.list_shapes(message)
    for key, shape in data.shapes.items():
        if key == LABELS:
            repairs = _repair_labels(message, shape, shapes, data)
        elif key == FEATURES:
            repairs = _repair_features(message, shape, shapes, data.has_stub_network)
        else:
            repairs = _repair_array(message, shape, shapes)
        for repaired in repairs:
            if repaired != shape:
                yield key, replace(hints, shapes={**hints.shapes, key: repaired})
    dtypes = validation_messages.list_dtypes(message)
    if data.dtype in dtypes and _DTYPE_ERROR.search(message):
        for dtype in dict.fromkeys(dtype for dtype in dtypes if dtype != data.dtype):
            yield next(iter(data.shapes), FEATURES), replace(hints, dtype=dtype)


def fit_network_to_parameters(
    message: str, data: SyntheticData, hints: DataHints, report_text: str
) -> DataHints | None:
    """Return hints for a dense stub network that takes the parameter vector whose length the report states.

    A first layer whose own parameter count is also in `report_text` takes precedence.
    """
    match = _PARAMETER_COUNT.search(message)
    if not (match and data.has_stub_network):
        return None
    total_count = int(match[1])
    if any(math.prod(shape) == total_count for shape in data.shapes.values()):
        return None
    reported_numbers = set(map(int, re.findall(r"\b\d{1,9}\b", report_text)))
    solutions = [
        (first_count // hidden_size - 1, hidden_size, class_count)
        for hidden_size in range(2, _MAX_LAYER_SIZE)
        for class_count in range(1, _MAX_LAYER_SIZE)
        if (first_count := total_count - (hidden_size + 1) * class_count) > hidden_size
        and first_count % hidden_size == 0
    ]
    if not solutions:
        return None
    input_size, hidden_size, class_count = min(
        solutions, key=lambda sizes: ((sizes[0] + 1) * sizes[1] not in reported_numbers, max(sizes))
    )
    batch_size = data.shapes[FEATURES][0]
    shapes = {**hints.shapes, FEATURES: (batch_size, input_size), LABELS: (batch_size, class_count)}
    return replace(hints, shapes=shapes, hidden_size=hidden_size)


def _read_expected_rank(message: str) -> int | None:
    match = _EXPECTED_RANK.search(message)
    return int(next(filter(None, match.groups()))) if match else None


def _change_rank(shape: Shape, rank: int, extent: int) -> Shape:
    return (*shape, *(extent,) * rank)[:rank]


def _repair_features(
    message: str, shape: Shape, shapes: list[Shape], has_stub_network: bool
) -> Iterator[Shape]:
    if "label" in message.lower() or not _INPUT_ERROR.search(message):
        return
    if has_stub_network and shapes and len(shapes[0]) > 1 and shapes[0][1:] != shape[1:]:
        # `shapes[0]` is the shape of the reporter's array, so the stub network is rebuilt for that shape.
        yield shapes[0]
        return
    is_about_stub = shape in shapes if shapes else True
    if not is_about_stub or INNER_LAYER.search(message):
        return
    if image := validation_messages.read_expected_image(message):
        yield shape[0], *image
    elif image := validation_messages.read_expected_flat_image(message):
        yield shape[0], math.prod(image)
    elif channel_count := validation_messages.read_expected_channels(message):
        yield shape[0], channel_count, *shape[2:]
    elif rank := _read_expected_rank(message):
        yield _change_rank(shape, rank, _DEFAULT_EXTENT)
    elif "multiplication" in message and len(shapes) > 1 and shapes[0] == shape:
        yield shape[0], shapes[1][0]


def _repair_labels(message: str, shape: Shape, shapes: list[Shape], data: SyntheticData) -> Iterator[Shape]:
    if "label" not in message.lower():
        return
    if columns := validation_messages.read_label_columns(message):
        yield shape[0], columns[0 if data.has_stub_network else 1], *shape[2:]
    elif len(shapes) > 1 and shapes[0] != shapes[1]:
        actual, expected = shapes[1::-1] if data.has_stub_network else shapes[:2]
        # The losses of recurrent and convolutional layers receive one row for each position.
        yield expected if actual == shape else (shape[0], *expected[1:2], *shape[2:])
    elif rank := _read_expected_rank(message):
        yield _change_rank(shape, rank, data.shapes.get(FEATURES, (_DEFAULT_EXTENT,))[-1])


def _repair_array(message: str, shape: Shape, shapes: list[Shape]) -> Iterator[Shape]:
    if shapes and shape not in shapes:
        return
    other_shapes = [other for other in shapes if other != shape]
    if "multiplication" in message and other_shapes:
        yield (*shape[:-1], other_shapes[0][0]) if shapes[0] == shape else (other_shapes[0][-1], *shape[1:])
    elif length := re.search(r"expected length (\d+)", message):
        yield 1, int(length[1])
    elif rank := _read_expected_rank(message):
        yield _change_rank(shape, rank, shape[-1])
    elif re.search(r"(?i)(?:must|should) be a (?:row |column )?vector", message):
        yield (shape[0], 1) if "column" in message else (1, shape[-1])
    elif _MISMATCH.search(message):
        yield from other_shapes[:1]
