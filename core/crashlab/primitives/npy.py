"""Parses and validates `.npy` headers. Native readers trust the header, so a corrupt file could crash them."""

import ast
import math
from dataclasses import dataclass

from crashlab.primitives.errors import InvalidInputError
from crashlab.primitives.files import File, get_file_size, open_file
from crashlab.primitives.units import DTYPES

_MAGIC = b"\x93NUMPY"
_MAX_HEADER_BYTES = 4096
_FAMILIES = {"f": "float", "i": "int", "u": "uint"}


@dataclass(frozen=True)
class NpyHeader:
    dtype: str
    shape: list[int]
    fortran_order: bool
    offset: int


def read_npy_header(file: File, field: str) -> NpyHeader:
    """Return the header of `file`. Raises `InvalidInputError` for `field` if the file is malformed or truncated."""
    with open_file(file) as stream:
        header_bytes = stream.read(_MAX_HEADER_BYTES)
    text_offset = 10 if header_bytes[6:7] == b"\x01" else 12
    offset = text_offset + int.from_bytes(header_bytes[8:text_offset], "little")
    try:
        if not header_bytes.startswith(_MAGIC):
            raise ValueError
        # Remove backslashes, or an invalid escape in a corrupt header would emit a SyntaxWarning.
        header = ast.literal_eval(header_bytes[text_offset:offset].decode("latin-1").replace("\\", "/"))
        descr, fortran_order = str(header["descr"]), bool(header["fortran_order"])
        shape = [int(size) for size in header["shape"]]
    except ValueError, SyntaxError, TypeError, KeyError, MemoryError, RecursionError, OverflowError:
        raise InvalidInputError(field, "not a .npy file, as numpy.save writes one") from None
    item_size = int(descr[2:]) if descr[2:] in ("1", "2", "4", "8") else 0
    dtype = "bool" if descr == "|b1" else f"{_FAMILIES.get(descr[1:2])}{8 * item_size}"
    if dtype not in DTYPES or descr.startswith(">"):
        raise InvalidInputError(
            field, f"contains {descr[:40]!r} values; save little-endian numbers or booleans"
        )
    if min(shape, default=0) < 0 or get_file_size(file) < offset + math.prod(shape) * item_size:
        raise InvalidInputError(
            field, f"the file is truncated: the data is too short for an array of shape {shape}"
        )
    return NpyHeader(dtype, shape, fortran_order, offset)
