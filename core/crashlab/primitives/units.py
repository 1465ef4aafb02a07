"""Parses and formats sizes, durations, shapes and data types."""

import re

KiB = 1024
MiB = 1024 * KiB
GiB = 1024 * MiB
TiB = 1024 * GiB

_NUMBER = r"(\d{1,18}(?:\.\d{0,9})?)"
_SIZE = re.compile(_NUMBER + r"\s*(?:([kmgt])i?b?|b|bytes?)?")
_DURATION = re.compile(_NUMBER + r"\s*(ms|seconds?|secs?|s|minutes?|mins?|m|hours?|hrs?|h)?\s*")
_SECONDS_PER_UNIT = {"s": 1, "m": 60, "h": 3600}

DTYPES = {
    "float16": ("half", "fp16", "f16"),
    "bfloat16": ("bf16",),
    "float32": ("float", "single", "fp32", "f32"),
    "float64": ("double", "fp64", "f64"),
    "int8": ("byte",),
    "int16": ("short",),
    "int32": ("int", "integer"),
    "int64": ("long",),
    "uint8": ("ubyte",),
    "uint16": (),
    "uint32": (),
    "uint64": (),
    "bool": ("boolean",),
    "complex64": ("cfloat",),
    "complex128": ("cdouble",),
}
_DTYPE_BY_ALIAS = {alias: name for name, aliases in DTYPES.items() for alias in (name, *aliases)}


def parse_size(text: str) -> int:
    """Return `text` in bytes. `4g`, `4 GB` and `4GiB` are all 4 * 2**30, as in the JVM and Docker."""
    match = _SIZE.fullmatch(text.strip().lower())
    if not match:
        raise ValueError(f"{text[:40]!r} is not a size; write it like 512MiB or 1.5GiB")
    number, prefix = match.groups()
    scale = {None: 1, "k": KiB, "m": MiB, "g": GiB, "t": TiB}[prefix]
    return int(float(number) * scale) if "." in number else int(number) * scale


def format_size(size: float) -> str:
    for name, scale in (("TiB", TiB), ("GiB", GiB), ("MiB", MiB), ("KiB", KiB)):
        if abs(size) >= scale:
            return f"{round(size / scale, 2 if abs(size) < 100 * scale else 0):g} {name}"
    return f"{size:g} bytes"


def parse_duration(text: str) -> float:
    """Return `text`, such as `90`, `90s`, `2 min` or `1h30m`, in seconds."""
    remaining_text, seconds = text.strip().lower(), 0.0
    part_count = 0
    while (
        remaining_text and part_count < len(_SECONDS_PER_UNIT) and (match := _DURATION.match(remaining_text))
    ):
        number, unit = match.groups()
        if part_count and not unit:
            break
        seconds += float(number) * (0.001 if unit == "ms" else _SECONDS_PER_UNIT[(unit or "s")[0]])
        remaining_text, part_count = remaining_text[match.end() :], part_count + 1
        if not unit:
            break
    if remaining_text or not part_count:
        raise ValueError(f"{text[:40]!r} is not a duration; write it like 90s or 10m")
    return seconds


def parse_shape(text: str) -> list[int]:
    """Return the dimensions of `text`, such as `1,3,224,224`, `1x3x224x224`, `(5,)` or `torch.Size([1, 3])`."""
    dimensions_text = re.sub(r"^(?:torch\.size|tensorshape)", "", text.strip().lower()).strip("[](){}, ")
    sizes = re.split(r"[,;x\N{MULTIPLICATION SIGN}*]", dimensions_text) if dimensions_text else []
    sizes = [size for part in sizes for size in part.split() or [""]]
    if not all(size.isascii() and size.isdigit() and len(size) < 19 for size in sizes):
        raise ValueError(
            f"{text[:40]!r} is not a shape; give every dimension, the batch too, as a whole number: 1,3,224,224"
        )
    if any(len(size) > 1 and size[0] == "0" for size in sizes):
        raise ValueError(f"{text[:40]!r} is not a shape; write its numbers with no thousands separators")
    return [int(size) for size in sizes]


def parse_dtype(text: str) -> str:
    """Return the NumPy name of any framework's type name, such as `FLOAT`, `torch.half` or `DataType.LONG`."""
    alias = text.strip().lower().removeprefix("tensor(").removesuffix(")").rpartition(".")[2]
    if alias not in _DTYPE_BY_ALIAS:
        raise ValueError(f"{text[:40]!r} is not a data type; use one of {', '.join(DTYPES)}")
    return _DTYPE_BY_ALIAS[alias]
