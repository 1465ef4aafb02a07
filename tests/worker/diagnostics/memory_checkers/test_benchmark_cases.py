"""Tests the cases from which the memory checker's figures in docs/benchmarks.md are measured."""

import pytest

from benchmarks.memory_errors import load_cases
from crashlab.primitives.progress import Progress
from crashlab_worker.diagnostics.memory_checkers.host import check_host_memory
from crashlab_worker.trials.executor import TrialExecutor
from tests.fixtures.python_frameworks import assert_passed

pytestmark = pytest.mark.sweep


def parametrize_cases(group):
    cases = load_cases(group)
    return pytest.mark.parametrize("submission", cases.values(), ids=list(cases))


def check_case(host, submission):
    with TrialExecutor(host, Progress()) as executor:
        return check_host_memory(executor, submission, executor.resolve_limits(submission))


@parametrize_cases("errors")
def test_memory_error_is_attributed_to_a_function(host, submission):
    checked_trial = check_case(host, submission)
    assert checked_trial.error, checked_trial.trial.execution.output[-3000:]
    assert checked_trial.error.function
    assert checked_trial.trial.signature.kind == "access_violation"


@pytest.mark.parametrize(
    ("name", "expected_type", "expected_function"),
    [
        ("dl4j-closed-array-view", "use_after_free", "ScalarTransform"),
        ("onnxruntime-crop-and-resize-batch-index", "heap_buffer_underflow", "CropAndResize"),
        ("onnxruntime-svm-coefficients", "heap_buffer_overflow", "SVMRegressor"),
        ("pytorch-distant-pool-index", "wild_access", "adaptive_max_pool2d_backward"),
        ("pytorch-empty-storage", "null_dereference", "add_kernel"),
        ("pytorch-released-bytearray", "use_after_free", "sum"),
        ("tensorflow-edit-distance-index", "heap_buffer_underflow", "EditDistance"),
        ("tensorflow-requantization-empty-range", "null_dereference", "RequantizationRange"),
    ],
)
def test_each_error_type_has_every_field(host, name, expected_type, expected_function):
    error = check_case(host, load_cases("unscreened")[name]).error
    assert (error.type, expected_function in error.function) == (expected_type, True)
    assert all((error.access, error.frames, error.script_line))
    has_buffer = expected_type not in ("null_dereference", "wild_access")
    assert bool(error.allocation_size) == bool(error.allocated_at) == (error.offset is not None) == has_buffer
    assert bool(error.freed_at) == (expected_type == "use_after_free")


@parametrize_cases("valid")
def test_valid_case_has_no_memory_error(host, submission):
    checked_trial = check_case(host, submission)
    assert checked_trial.error is None
    assert_passed(checked_trial.trial)
