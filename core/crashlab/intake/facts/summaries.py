"""Reads the rows of printed model summaries."""

import re
from dataclasses import dataclass

from crashlab.domain.facts import OperationFact, ShapeFact
from crashlab.intake.facts.operations import parse_call
from crashlab.intake.facts.shapes import parse_dimensions

_BORDER = r"[\s|\u2500-\u257f]"
_OUTPUT_SHAPE = r"(?:\[\(|[(\[])(?P<shape>(?:None|-1|\?|\d{1,12})(?:, ?(?:None|-1|\?|\d{1,12})){0,7})"
_NAMED_LAYER = rf"{_BORDER}*+(?P<name>[\w./-]++) \((?P<type>[A-Z]\w*+)\)?{_BORDER}++"
_ROWS = (
    # name (Type)  (None, 10)  650
    re.compile(_NAMED_LAYER + _OUTPUT_SHAPE),
    # name (Type)  nIn,nOut  parameter count
    re.compile(_NAMED_LAYER + r"(?P<n_in>\d{1,12}|-),(?P<n_out>\d{1,12}|-)\s"),
    # Type-1  [-1, 10, 24, 24]  260
    re.compile(rf"{_BORDER}*+(?P<name>(?P<type>[A-Z]\w*+)(?:-\d+|: \d+-\d+))\s++" + _OUTPUT_SHAPE),
    # (name): Type(arguments)
    re.compile(r"\s*+\((?P<name>\w++)\): (?P<type>[A-Z]\w*+)(?P<call>\(.*\))$"),
)
_WEIGHT = re.compile(r"\b(\w{1,8}):\{(\d[\d,]{0,80})\}")


@dataclass(frozen=True)
class SummaryRow:
    layer: OperationFact
    shapes: tuple[ShapeFact, ...]


def parse_summary_row(line: str) -> SummaryRow | None:
    match = next(filter(None, (pattern.match(line) for pattern in _ROWS)), None)
    if match is None:
        return None
    fields, name = match.groupdict(), match["name"]
    evidence = re.sub(rf"{_BORDER}+", " ", line).strip()[:160]
    arguments, keywords = parse_call(fields.get("call") or "")
    shapes = [
        ShapeFact(parse_dimensions(sizes), evidence, "summary", name=f"{name}_{parameter}", role="weight")
        for parameter, sizes in _WEIGHT.findall(line)
    ]
    if output_shape := fields.get("shape"):
        dimensions = parse_dimensions(output_shape)
        is_input = match["type"].startswith("Input")
        shapes.append(
            ShapeFact(dimensions, evidence, "summary", name=name, role="input" if is_input else "output")
        )
    for key, group in (("nIn", "n_in"), ("nOut", "n_out")):
        if (size := fields.get(group, "-")) != "-":
            keywords[key] = size
    return SummaryRow(OperationFact(match["type"], evidence, "summary", arguments, keywords), tuple(shapes))
