"""Decides whether two checked trials of a case, or of its variants, found the same memory error."""

from crashlab.domain.findings import MemoryAccessError, MemoryErrorType
from crashlab.signatures.parsers.frames import select_specific_frames
from crashlab_worker.diagnostics.memory_checkers.checked_trial import CheckedTrial

# Within a group, the size of a buffer or the value of an index decides which type is observed.
_RELATED_TYPES: tuple[frozenset[MemoryErrorType], ...] = (
    frozenset({"heap_buffer_overflow", "heap_buffer_underflow", "wild_access"}),
    frozenset({"null_dereference", "wild_access"}),
    frozenset({"use_after_free"}),
)


def is_same_memory_error(first: CheckedTrial, second: CheckedTrial) -> bool:
    """Return whether both trials have an error of a related type in the same function.

    Where function names are not comparable, as between releases or in a stripped library, the op decides. Sizes,
    offsets and script lines are ignored.
    """
    if not (first.error and second.error):
        return False
    if not any({first.error.type, second.error.type} <= types for types in _RELATED_TYPES):
        return False
    first_name, second_name = _get_function_name(first.error), _get_function_name(second.error)
    if first_name and first_name == second_name:
        return True
    first_spec, second_spec = first.trial.launch_spec, second.trial.launch_spec
    is_same_binary = (first_spec.version, first_spec.build) == (second_spec.version, second_spec.build)
    if first_name and second_name and is_same_binary:
        return False
    if first.error.op or second.error.op:
        return first.error.op == second.error.op
    if first.error.function or second.error.function:
        return first.error.function == second.error.function
    # Neither write was located, so only the buffers can be compared.
    return first.error.allocated_at == second.error.allocated_at


def _get_function_name(error: MemoryAccessError) -> str | None:
    """Return the faulting function's name, normalized across releases and CPU variants, or None if it has none."""
    if error.function is None or "+0x" in error.function or error.function.startswith("("):
        return None
    return next(iter(select_specific_frames([error.function])), error.function)
