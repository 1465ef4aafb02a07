"""Reads the shapes and sizes that DL4J's validation errors state."""

import re

_SHAPE = re.compile(r"\[(\d{1,9}(?:, ?\d{1,9}){0,7})\]")
_EXPECTED_CHANNELS = re.compile(r"(?:layer # inputs|\bnIn|expected input (?:channels|depth)) ?= ?(\d{1,9})")
_EXPECTED_IMAGE = re.compile(
    r"\[minibatch, (?:numChannels=)?(\d{1,9}), (?:inputHeight=)?(\d{1,9}), (?:inputWidth=)?(\d{1,9})\]"
)
_EXPECTED_FLAT_IMAGE = re.compile(r"rows (\d{1,9}) x columns (\d{1,9})(?: x channels (\d{1,9}))?")
_LABEL_COLUMNS = re.compile(r"Labels array numColumns \(size\(1\) = (\d{1,9})\).*?nOut = (\d{1,9})")
_DTYPE = re.compile(r"\b(?:DOUBLE|FLOAT|HALF|INT|LONG|BOOL)\b")


def list_shapes(message: str) -> list[tuple[int, ...]]:
    return [tuple(map(int, text.split(","))) for text in _SHAPE.findall(message)]


def list_dtypes(message: str) -> list[str]:
    """Return ND4J's names of the data types in `message`, in order."""
    return _DTYPE.findall(message)


def read_expected_channels(message: str) -> int | None:
    """Return the number of features or channels for which the layer is configured."""
    match = _EXPECTED_CHANNELS.search(message)
    return int(match[1]) if match else None


def read_expected_image(message: str) -> tuple[int, int, int] | None:
    """Return the channel count, height and width of the images that a preprocessor takes."""
    match = _EXPECTED_IMAGE.search(message)
    return (int(match[1]), int(match[2]), int(match[3])) if match else None


def read_expected_flat_image(message: str) -> tuple[int, int, int] | None:
    """Return the channel count, height and width of the images that a preprocessor takes as rows."""
    match = _EXPECTED_FLAT_IMAGE.search(message)
    return (int(match[3] or 1), int(match[1]), int(match[2])) if match else None


def read_label_columns(message: str) -> tuple[int, int] | None:
    """Return the column count of the labels, and the output size of the layer that rejects them."""
    match = _LABEL_COLUMNS.search(message)
    return (int(match[1]), int(match[2])) if match else None
