"""Tests that exported programs compute the same values as the runners, by calling both in one process."""

import pytest

from crashlab.validation.submissions import validate_submission
from tests.fixtures.python_frameworks import ONNX_RUNTIME, PYTORCH, TENSORFLOW
from tests.worker.export.test_standalone import assert_program_runs

COMPARE_LOSSES = """
from crashlab_runner.frameworks.pytorch.runner import workloads

def compute_seeded_loss(loss_function):
    torch.manual_seed(0)
    return loss_function(run_forward()).item()

assert compute_seeded_loss(compute_loss) == compute_seeded_loss(workloads.compute_loss)
"""
COMPARE_INPUTS_AND_WEIGHTS = """
import json
from crashlab_runner.frameworks.onnxruntime.runner.graphs import serialize_model
from crashlab_runner.runtimes.python.runner.events import suppress_output
from crashlab_runner.runtimes.python.runner.inputs import InputData, InputSpec

# These functions emit runner events, which would change the trial's phase.
with open("model.json") as file, suppress_output():
    runner_model = serialize_model(json.load(file), {seed})
    runner_input = InputData(0, {tensor}, InputSpec(), {seed}).to_array()
assert runner_model == model.SerializeToString()
np.testing.assert_allclose(inputs[0], runner_input, rtol=1e-6)
"""
GPT2_CONFIG = {
    "model_type": "gpt2",
    "architectures": ["GPT2LMHeadModel"],
    "n_layer": 1,
    "n_embd": 4,
    "n_head": 2,
    "vocab_size": 9,
}


@pytest.mark.parametrize(
    "fields",
    [
        {"model": GPT2_CONFIG, "inputs": [[2, 3]]},
        {"model": [{"layer": "MultiheadAttention", "args": [4, 2]}, "ReLU"], "inputs": [[3, 2, 4]]},
        {"op": "torch.var_mean", "inputs": [[2, 3]]},
        {"op": "torch.fft.fft", "inputs": [[4]]},
    ],
    ids=["logits", "layers", "several outputs", "complex output"],
)
def test_pytorch_program_uses_runner_loss(executor, fields):
    submission = validate_submission({**PYTORCH, **fields, "action": "train"})
    assert_program_runs(executor, submission, COMPARE_LOSSES)


@pytest.mark.parametrize(("element_type", "dtype"), [(1, "float32"), (2, "uint8")])
def test_onnx_program_generates_runner_inputs_and_weights(executor, element_type, dtype):
    graph = {
        "node": [{"op_type": "Concat", "input": ["x", "w"], "output": ["y"]}],
        "input": [{"name": "x", "type": {"tensor_type": {"elem_type": element_type}}}],
        "initializer": [{"name": "w", "data_type": element_type, "dims": [2, 3]}],
        "output": [{"name": "y"}],
    }
    graph["node"][0]["attribute"] = [{"name": "axis", "type": "INT", "i": 0}]
    tensor, seed = {"shape": [3, 2], "dtype": dtype, "range": [2, 9], "permute": [1, 0]}, 7
    model = {"ir_version": 7, "opset_import": [{"version": 13}], "graph": graph}
    submission = validate_submission({**ONNX_RUNTIME, "model": model, "inputs": [tensor], "seed": seed})
    assert_program_runs(executor, submission, COMPARE_INPUTS_AND_WEIGHTS.format(tensor=tensor, seed=seed))


def test_tensorflow_program_resolves_op_with_full_module_name(executor):
    op = {"name": "tensorflow.cast", "args": ["tf.int32"]}
    assert_program_runs(executor, validate_submission({**TENSORFLOW, "op": op, "inputs": [[2]]}))
