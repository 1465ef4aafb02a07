"""Switches that edit the dtypes and the dimensions in a script's source."""

from collections.abc import Iterable, Iterator, Sequence

from crashlab.domain.submission import Submission
from crashlab.languages.edits import SourceEdit, apply_edits
from crashlab_worker.frameworks.switches import Switch, describe_dtype_mismatch, get_alternative_dtype
from crashlab_worker.reduction.literal_dtypes import LiteralDtype, build_dtype_edits, find_literal_dtypes
from crashlab_worker.reduction.literal_sizes import LiteralSize, find_literal_sizes
from crashlab_worker.reduction.statements import ScriptGrammar

# Each switch's finding contains the edited script.
_MAX_SCRIPT_CHARACTERS = 50_000
_MAX_DIMENSION_SWITCH_COUNT = 5
# Vectorized kernels handle the remainder of a dimension separately.
_VECTOR_LENGTH = 8
_MIN_HUGE_DIMENSION = 2**20


def list_script_switches(
    submission: Submission, grammar: ScriptGrammar, out_of_memory: bool
) -> Iterator[Switch]:
    """Yield the variants of a script with one dtype or one dimension replaced. None removes a statement, makes a
    tensor empty or changes a loop's bound.
    """
    script = submission.script_text or ""
    root = grammar.parse(script.encode()) if 0 < len(script) <= _MAX_SCRIPT_CHARACTERS else None
    if root is None or root.has_error:
        return
    yield from _list_dtype_switches(script, find_literal_dtypes(root), out_of_memory)
    # Any smaller dimension saves memory, which identifies no trigger.
    if not out_of_memory:
        yield from _list_dimension_switches(script, find_literal_sizes(root))


def _list_dtype_switches(
    script: str, literals: Sequence[LiteralDtype], out_of_memory: bool
) -> Iterator[Switch]:
    dtypes = list(dict.fromkeys(literal.dtype for literal in literals))
    float_dtypes = [dtype for dtype in dtypes if "float" in dtype]
    for dtype in dtypes:
        if dtype not in float_dtypes:
            new_dtype = None if out_of_memory else "int32" if dtype == "int64" else "int64"
        elif len(float_dtypes) == 2 and not out_of_memory:
            new_dtype = next(other_dtype for other_dtype in float_dtypes if other_dtype != dtype)
        else:
            new_dtype = get_alternative_dtype(dtype, out_of_memory)
        if new_dtype:
            fields = _build_fields(script, build_dtype_edits(literals, dtype, new_dtype))
            mismatch = describe_dtype_mismatch(dtype, new_dtype)
            yield Switch(f"the script's {dtype} as {new_dtype}", fields, dtype, joint_suspect=mismatch)


def _list_dimension_switches(script: str, sizes: Sequence[LiteralSize]) -> Iterator[Switch]:
    # A dimension of -1 is inferred.
    values = dict.fromkeys(size.value for size in sizes if size.is_dimension and size.value != -1)
    extreme_first_values = sorted(values, key=lambda value: (0 < value < _MIN_HUGE_DIMENSION, value == 1))
    for value in extreme_first_values[:_MAX_DIMENSION_SWITCH_COUNT]:
        new_value = _choose_other_dimension(value)
        # A layer's argument that equals a dimension usually has to. A value below 3 is more often an axis or a stride.
        edits = (
            size.build_edit(new_value)
            for size in sizes
            if size.value == value and (size.is_dimension or (value > 2 and not size.is_loop_bound))
        )
        suspect = "an empty dimension" if value == 0 else f"the size {value}"
        yield Switch(f"the script's size {value} as {new_value}", _build_fields(script, edits), suspect)


def _choose_other_dimension(value: int) -> int:
    if value <= 1:
        return 2 if value == 1 else 1
    if value >= _MIN_HUGE_DIMENSION:
        return _VECTOR_LENGTH
    return value + -value % _VECTOR_LENGTH if value % _VECTOR_LENGTH else value // 2


def _build_fields(script: str, edits: Iterable[SourceEdit]) -> dict[str, str]:
    return {"script": apply_edits(script, edits)}
