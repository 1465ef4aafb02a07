"""Extracts an op case from the line that ND4J logs when an op fails."""

import math
import re
from collections.abc import Callable
from itertools import islice
from typing import Any

from crashlab.patterns.report_text import ReportText
from crashlab.primitives.units import parse_dtype

_FAILURE = re.compile(
    r"failed to (?:execute|calculate output shapes for) op\s(\w{1,80})\.\s{1,9}attempted to execute with"
)
_MAX_LINE_CHARACTERS = 20_000
_COUNT = re.compile(r"(\d{1,5})(inputs|outputs|[tbid]args)")
_ARRAY = re.compile(r"\((\w{1,12}),\[([\d,]{0,700})\],([cf])\)")
_ARGUMENT_PARSERS: dict[str, Callable[[str], Any]] = {"iargs": int, "targs": float, "bargs": "true".__eq__}


def read_op(report_text: ReportText) -> dict[str, Any] | None:
    """Return the `op` and `inputs` fields from the first complete failure line, or None."""
    for match in islice(report_text.find_all(_FAILURE), 20):
        line = report_text.lower[match.end() : match.end() + _MAX_LINE_CHARACTERS].partition("failed to ")[0]
        try:
            # Consoles and mail clients wrap the line at any character, so whitespace is removed.
            return _parse_failure_line(report_text.get_original_text(match, 1).lower(), "".join(line.split()))
        except ValueError:
            continue
    return None


def _parse_failure_line(name: str, line: str) -> dict[str, Any]:
    counts = {key: int(count) for count, key in _COUNT.findall(line.partition(".")[0])}
    inputs, outputs = _parse_arrays(line, "inputs"), _parse_arrays(line, "outputs")
    arguments = {
        key: [parse(value) for value in _parse_values(line, key)] for key, parse in _ARGUMENT_PARSERS.items()
    }
    listed_values = {"inputs": inputs, "dargs": [], **arguments}
    if "inputs" not in counts or any(
        len(values) != counts.get(key, len(values)) for key, values in listed_values.items()
    ):
        raise ValueError(f"the listed values do not match counts={counts}")
    if not all(map(math.isfinite, arguments["targs"])):
        raise ValueError(f"targs={arguments['targs']} cannot be written as JSON")
    op = {key: values for key, values in {**arguments, "outputs": outputs}.items() if values}
    return {"op": {"name": name, **op}, "inputs": inputs}


def _parse_values(line: str, key: str) -> list[str]:
    match = re.search(key + r":\[([^\]]+)\]", line)
    return match[1].split(",") if match else []


def _parse_arrays(line: str, key: str) -> list[dict[str, Any]]:
    listing = line.partition(f"{key}:[")[2].partition("].")[0].partition("]-")[0]
    return [_build_tensor(*array) for array in _ARRAY.findall(listing)]


def _build_tensor(dtype: str, sizes: str, order: str) -> dict[str, Any]:
    shape = [int(size) for size in sizes.split(",") if size]
    tensor = {"shape": shape, "dtype": parse_dtype(dtype)}
    if order == "f" and sum(size > 1 for size in shape) > 1:
        # Column-major data is the transpose of row-major data of the reversed shape.
        tensor |= {"shape": shape[::-1], "permute": list(range(len(shape)))[::-1]}
    return tensor
