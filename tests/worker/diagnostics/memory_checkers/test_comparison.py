"""The comparison of the memory errors of two checked trials."""

import pytest

from crashlab.domain.findings import MemoryAccessError
from crashlab_worker.diagnostics.memory_checkers.checked_trial import CheckedTrial
from crashlab_worker.diagnostics.memory_checkers.comparison import is_same_memory_error
from tests.fixtures.trials import build_trial, resolve_script_case

ERROR_FIELDS = {
    "type": "heap_buffer_overflow",
    "function": "library::scatter",
    "op": "Scatter",
    "tool": "test",
}


def build_checked_trial(version="1.19.2", **changes):
    trial = build_trial(resolve_script_case(version=version).submission, "segfault")
    return CheckedTrial(trial, MemoryAccessError(**ERROR_FIELDS | changes), trial.limits)


@pytest.mark.parametrize(
    ("changes", "expected"),
    [
        ({"offset": 99, "allocation_size": 8, "script_line": 2}, True),
        ({"type": "wild_access"}, True),
        ({"type": "use_after_free"}, False),
        ({"type": "null_dereference"}, False),
        ({"function": "library::gather"}, False),
        ({"function": "renamed::scatter", "version": "1.20.0"}, True),
        ({"function": "library::gather", "op": "Gather", "version": "1.20.0"}, False),
        ({"function": "library.so+0x10"}, True),
        ({"function": "library.so+0x10", "op": "Gather"}, False),
    ],
)
def test_errors_are_compared_by_type_and_location(changes, expected):
    original, variant = build_checked_trial(), build_checked_trial(**changes)
    assert is_same_memory_error(original, variant) == is_same_memory_error(variant, original) == expected
