import json
import re
import struct

import pytest

from crashlab.primitives.errors import CouldNotRunError
from crashlab.primitives.progress import Progress
from crashlab.validation.submissions import validate_submission
from crashlab_worker.frameworks.dl4j.adapter import Dl4jAdapter
from crashlab_worker.runtimes.limits import TrialLimits
from tests.fixtures.cases import encode_npy

CONV3D = {"name": "conv3dnew", "iargs": [3, 3, 3] + [1] * 11}


def read_printed_tensor(run_trial, tensor, **fields):
    trial = run_trial(op="print_variable", inputs=[tensor], **fields)
    assert trial.outcome_name == "passed", trial.reason
    # The output of a runner's first job also contains ND4J's start-up log.
    array_text = re.search(r"(?ms)^\[[-\d\[ ].*", trial.execution.output)[0]
    return json.loads(re.sub(r"]\s+\[", "],[", array_text))


def test_failing_op_is_a_crash_and_the_runner_stays_usable(run_trial):
    failed_trial = run_trial(op="matmul", inputs=["2x3", "4x4"])
    assert (failed_trial.signature.kind, failed_trial.signature.op) == ("native_op_error", "matmul")
    assert failed_trial.execution.runner_alive
    assert run_trial(op="matmul", inputs=["2x3", "3x4"]).outcome_name == "passed"


def test_warm_and_cold_runners_give_the_same_fingerprint(run_trial):
    case = {"op": {"name": "matmul", "outputs": ["2x4"]}, "inputs": ["2x3", "4x4"]}
    assert run_trial(**case).signature.fingerprint == run_trial("cold", **case).signature.fingerprint


@pytest.mark.parametrize(
    ("dtype", "nd4j_dtype"),
    [
        ("float16", "HALF"),
        ("bfloat16", "BFLOAT16"),
        ("float64", "DOUBLE"),
        ("int64", "LONG"),
        ("bool", "BOOL"),
    ],
)
def test_arguments_and_dtypes_reach_the_op_unchanged(run_trial, dtype, nd4j_dtype):
    op = {"name": "matmul", "iargs": [0, 2**40], "targs": [1.5], "bargs": [True], "outputs": ["9x9"]}
    output = run_trial(op=op, inputs=[{"shape": "2x3", "dtype": dtype}, "4x4"]).execution.output
    assert f"Inputs: [({nd4j_dtype},[2,3],c), (FLOAT,[4,4],c)]. Outputs: [({nd4j_dtype},[9,9],c)]" in output
    assert "tArgs: [1.5]. iArgs: [0, 1099511627776]. bArgs: [true]" in output


def test_integer_range_excludes_its_upper_bound(run_trial):
    assert set(read_printed_tensor(run_trial, {"shape": [200], "dtype": "int32", "range": [-2, 3]})) == {
        -2,
        -1,
        0,
        1,
        2,
    }


def test_seed_determines_the_input_data(run_trial):
    first_tensor, same_seed_tensor, other_seed_tensor = (
        read_printed_tensor(run_trial, [5], seed=seed) for seed in (0, 0, 1)
    )
    assert first_tensor == same_seed_tensor != other_seed_tensor


@pytest.mark.parametrize(
    ("fortran_order", "permute", "values"),
    [
        (False, None, [[0, 1, 2], [3, 4, 5]]),
        (True, None, [[0, 2, 4], [1, 3, 5]]),
        (False, [1, 0], [[0, 3], [1, 4], [2, 5]]),
    ],
)
def test_npy_file_supplies_the_input_values(run_trial, fortran_order, permute, values):
    files = {"x.npy": encode_npy("<i2", [2, 3], struct.pack("<6h", *range(6)), fortran_order)}
    assert read_printed_tensor(run_trial, {"file": "x.npy", "permute": permute}, files=files) == values


def test_npy_file_larger_than_one_chunk_is_read_completely(run_trial):
    files = {"x.npy": encode_npy("<i4", [40_000], struct.pack("<40000i", *range(40_000)))}
    assert read_printed_tensor(run_trial, {"file": "x.npy"}, files=files) == list(range(40_000))


@pytest.mark.parametrize("shape", [[], [0, 3]])
def test_scalar_and_empty_inputs_are_created(run_trial, shape):
    assert run_trial(op="identity", inputs=[{"shape": shape}]).outcome_name == "passed"


def test_unknown_op_or_too_few_inputs_is_could_not_run(run_trial):
    assert (
        run_trial(op="conv3d", inputs=["2"]).reason
        == "op.name: this release has no op conv3d; did you mean 'conv3dnew'?"
    )
    assert run_trial(op="matmul", inputs=["2x2"]).reason == "inputs: matmul takes at least 2, not 1."


def test_failed_allocation_under_a_data_limit_is_attributed_to_the_op(run_trial):
    inputs = ["1x48x48x48x48", "3x3x3x48x16"]
    trial = run_trial(op=CONV3D, inputs=inputs, limits={"memory": "512MiB"}, use_data_limit=True)
    assert (trial.signature.kind, trial.signature.op) == ("host_oom", "conv3dnew")


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"version": "0.9.1"}, "cannot call an op by name"),
        ({"version": "beta3"}, "op.outputs: DL4J 1.0.0-beta3 requires explicit output shapes"),
        ({"version": "beta7", "build": "onednn"}, "has no onednn build; it has plain, avx2, avx512"),
        ({"device": "cuda", "build": "cuda-10.2"}, "was built for CUDA 11.4, 11.6, not 10.2"),
    ],
)
def test_error_names_the_feature_that_the_release_lacks(host, fields, message):
    with host.open_installer(Progress()) as installer, pytest.raises(CouldNotRunError, match=message):
        Dl4jAdapter().build_launch_spec(
            validate_submission({"op": "add", "inputs": ["2", "2"], **fields}), TrialLimits(), installer
        )
