from crashlab.validation.submissions import validate_submission
from crashlab_worker.export.standalone import apply_runner_inputs
from crashlab_worker.runtimes.runner_events import parse_runner_events

CASE = validate_submission({"model": [{"layer": "Linear", "args": [30, 20]}], "inputs": [[8, 30]]})
RUNNER_INPUT = {"shape": [1], "dtype": "int64", "range": [0, 5], "file": "other.npy"}


def apply_runner_input(runner_input):
    return apply_runner_inputs(
        CASE, parse_runner_events([{"phase": "inputs"}, {"input": runner_input}]).inputs
    )


def test_runner_input_fills_only_unset_shape_dtype_and_range():
    (tensor,) = apply_runner_input(RUNNER_INPUT).case.inputs
    assert (tensor.shape, tensor.dtype, tensor.range, tensor.file) == ([8, 30], "int64", (0, 5), None)


def test_invalid_runner_input_is_ignored():
    assert apply_runner_input({**RUNNER_INPUT, "dtype": "int64; print()"}) is CASE
