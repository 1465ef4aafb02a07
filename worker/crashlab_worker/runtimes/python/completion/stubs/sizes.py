"""The sizes that stubs share, such as the batch size, so that they stay consistent with each other."""

import ast
import re

from crashlab.domain.facts import ReportFacts
from crashlab_worker.runtimes.python.completion.stubs.naming import SIZE_NAMES
from crashlab_worker.runtimes.python.completion.stubs.script_index import ScriptIndex
from crashlab_worker.runtimes.python.completion.stubs.values import Dimension, Shape, StubPlan

# The defaults are distinct, so that a number in an error message identifies its size.
_VALUES = {
    "batch": (4, 6),
    "channels": (3,),
    "extent": (32, 40),
    "length": (12, 14),
    "features": (16, 20),
    "classes": (10, 7),
    "hidden": (24, 48),
    "vocabulary": (50, 70),
}
_DEPENDS_ON_EXTENT = re.compile(r"Linear|Dense|view\(|[Rr]eshape|Input|input_shape")
_MIN_UNAMBIGUOUS_NAME_LENGTH = 3


def find_size_name(name: str) -> str | None:
    return next((size_name for size_name, pattern in SIZE_NAMES.items() if pattern.fullmatch(name)), None)


def get_default_shape(rank: int, is_channels_last: bool) -> Shape:
    if rank <= 3:
        return ((), ("features",), ("batch", "features"), ("batch", "length", "features"))[rank]
    extents = ("extent",) * (rank - 2)
    return ("batch", *extents, "channels") if is_channels_last else ("batch", "channels", *extents)


class SizeTable:
    """Resolves each shared size from the plan, the script's constants, the report, and lastly a default."""

    def __init__(self, index: ScriptIndex, facts: ReportFacts, plan: StubPlan) -> None:
        self._plan = plan
        self._literals = {node.value for node in index.nodes if isinstance(node, ast.Constant)}
        self._has_fixed_extent = bool(_DEPENDS_ON_EXTENT.search(index.code))
        named_values = [(scalar.name, scalar.value) for scalar in facts.scalars] + [
            (node.targets[0].id, node.value.value)
            for node in index.nodes
            if isinstance(node, ast.Assign)
            and isinstance(node.targets[0], ast.Name)
            and isinstance(node.value, ast.Constant)
        ]
        self.stated = {
            size_name: value
            for name, value in named_values
            if type(value) is int
            and value > 0
            and len(name) >= _MIN_UNAMBIGUOUS_NAME_LENGTH
            and (size_name := find_size_name(name))
        }

    def resolve_dimension(self, dimension: Dimension) -> int:
        if isinstance(dimension, int):
            return dimension
        if size := self._plan.sizes.get(dimension) or self.stated.get(dimension):
            return size
        values = _VALUES[dimension]
        # The default size may be valid only because it equals a numeric literal of the script.
        is_fixed = values[0] in self._literals or (dimension == "extent" and self._has_fixed_extent)
        return values[0 if is_fixed else self._plan.variant % len(values)]

    def resolve_shape(self, shape: Shape) -> tuple[int, ...]:
        return tuple(map(self.resolve_dimension, shape))
