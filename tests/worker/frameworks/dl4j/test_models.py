import json

import pytest

from crashlab.primitives.errors import CouldNotRunError
from crashlab.primitives.progress import Progress
from crashlab.validation.submissions import validate_submission
from crashlab_worker.pipeline.run import run_case
from tests.fixtures.cases import REPRO_CASES, build_zip, load_dl4j_config


def build_dense_config(**first_layer):
    dense_config = load_dl4j_config("dense")
    dense_config["confs"][0]["layer"].update(first_layer)
    return dense_config


def list_finished_steps(trial):
    return [event["step"] for event in trial.execution.events if "step" in event]


@pytest.mark.parametrize(
    ("model", "inputs"),
    [
        ("dense.json", []),
        ("dense-0.9.1.json", []),
        ("images-nchw.json", ["2x3x8x8"]),
        ("images-nhwc.json", [{"shape": "2x3x8x8", "permute": [0, 2, 3, 1]}]),
        ("lstm.json", ["2x3x5"]),
        ("lstm-nwc.json", ["2x5x3"]),
        ("volumes.json", ["2x1x4x4x4"]),
        ("two-outputs.json", []),
        ("two-outputs.json", [{"shape": "3x6", "dtype": "int32"}, "3x5"]),
        ("keras-functional.json", []),
    ],
)
@pytest.mark.parametrize("action", ["infer", "train"])
def test_each_model_format_runs(run_trial, model, inputs, action):
    trial = run_trial(model=model, inputs=inputs, action=action, steps=2)
    assert (trial.outcome_name, list_finished_steps(trial)) == ("passed", [1, 2]), trial.reason


def test_sequential_keras_config_runs(run_trial):
    assert run_trial(model="keras-sequential.json").outcome_name == "passed"
    model = load_dl4j_config("keras-sequential")
    # Only the dense layer trains: M2.1 cannot back-propagate through an imported channels-last convolution.
    model["config"]["layers"] = [dense] = model["config"]["layers"][-1:]
    dense["config"]["batch_input_shape"] = [None, 4]
    assert run_trial(model=model, action="train").outcome_name == "passed"


def test_saved_model_runs_with_its_weights(run_trial):
    def build_saved_model(parameter_count):
        # The format of Nd4j.write: the shape buffer, then the data buffer, each preceded by its allocation mode,
        # length and type.
        def encode_buffer(type_name, values, item_bytes):
            header = (
                b"\x00\x10MIXED_DATA_TYPES" + len(values).to_bytes(8) + len(type_name).to_bytes(2) + type_name
            )
            return header + b"".join(value.to_bytes(item_bytes) for value in values)

        shape = encode_buffer(b"LONG", [2, 1, parameter_count, parameter_count, 1, 8192, 1, 99], 8)
        weights = shape + encode_buffer(b"FLOAT", [0] * parameter_count, 4)
        return {
            "net.zip": build_zip(
                {"configuration.json": json.dumps(build_dense_config()), "coefficients.bin": weights}
            )
        }

    assert run_trial(model="net.zip", files=build_saved_model(43), action="train").outcome_name == "passed"
    assert run_trial(model="net.zip", files=build_saved_model(42)).reason.startswith(
        "model: this release cannot load the model"
    )


def test_load_action_runs_no_step(run_trial):
    trial = run_trial(model="images-nchw.json", action="load")
    assert (trial.outcome_name, list_finished_steps(trial)) == ("passed", [])


def test_concurrent_threads_share_a_model(run_trial):
    trial = run_trial(model="dense.json", concurrency=4, steps=3, settings={"workspaces": "NONE"})
    assert (trial.outcome_name, list_finished_steps(trial)) == ("passed", [1, 2, 3])


@pytest.mark.parametrize(
    ("fields", "reason"),
    [
        ({"inputs": ["2x7"]}, "inputs[0].shape: the model takes [batch, 4], but [2, 7] was given"),
        (
            {"inputs": ["2x7"], "concurrency": 1, "action": "train"},
            "inputs[0].shape: the model takes [batch, 4]",
        ),
        (
            {"model": "images-nchw.json", "inputs": ["2x7"]},
            "inputs[0].shape: the model takes 4 dimensions, but 2",
        ),
        (
            {"model": "two-outputs.json", "inputs": ["2x6", "2x9"]},
            "inputs[1].shape: the model takes [batch, 5]",
        ),
        ({"inputs": ["2x4", "2x4"]}, "inputs: the model's input count is 1, but 2 were given"),
        (
            {"model": build_dense_config(kernelSize=[3, 3])},
            "model.confs[0].layer.kernelSize: unknown field in this release",
        ),
        ({"model": build_dense_config(nout=5.5)}, "model.confs[0].layer.nout: this release reads 5.5 as 5"),
        (
            {"model": build_dense_config(**{"@class": "org.acme.CudaLayer"}), "inputs": ["2x4"]},
            "model: this release cannot load the model",
        ),
        (
            {
                "model": {**build_dense_config(), "confs": build_dense_config()["confs"][:1]},
                "action": "train",
            },
            "action: training needs",
        ),
    ],
)
def test_invalid_model_case_is_could_not_run(run_trial, fields, reason):
    trial = run_trial(**{"model": "dense.json", **fields})
    assert trial.outcome_name == "could_not_run"
    assert trial.reason.startswith(reason)


def test_older_release_runs_a_newer_config_only_if_it_round_trips(run_trial):
    assert run_trial(version="beta6", model="lstm.json", inputs=["2x3x5"]).outcome_name == "passed"
    assert run_trial(version="beta6", model="lstm-nwc.json", inputs=["2x3x3"]).reason.startswith(
        "model.confs[0].layer.rnnDataFormat: unknown field in this release"
    )


def test_oldest_release_trains_in_float32_and_float64(run_trial):
    for dtype in ("float32", "float64"):
        inputs = [{"shape": "2x4", "dtype": dtype}]
        trial = run_trial("cold", version="0.9.1", model="dense-0.9.1.json", inputs=inputs, action="train")
        assert trial.outcome_name == "passed", trial.reason


def test_single_dtype_release_rejects_mixed_dtypes(run_trial):
    inputs = [{"shape": "2x4", "dtype": "float64"}]
    with pytest.raises(CouldNotRunError, match="all arrays are float32 or all are float64"):
        run_trial(version="0.9.1", model="dense-0.9.1.json", inputs=inputs, settings={"dtype": "float32"})


def test_helpers_setting_disables_onednn(run_trial):
    model = json.loads((REPRO_CASES / "003-dilated-causal-conv/model.json").read_text())
    case = {"build": "onednn", "model": model, "inputs": ["2x2x16"]}
    assert run_trial("cold", **case).outcome_name == "crashed"
    assert run_trial("cold", **case, settings={"helpers": False}).outcome_name == "passed"


def test_oom_kill_is_attributed_to_the_running_layer(run_trial):
    model = json.loads((REPRO_CASES / "000-conv3d-out-of-memory/model.json").read_text())
    trial = run_trial("cold", model=model, inputs=["1x80x80x80x48"], limits={"memory": "2GiB"})
    assert trial.execution.oom_killed
    assert trial.runner_report.location == "layer (Convolution3DLayer)"


def test_each_sandbox_backend_loads_native_libraries_from_the_toolchain(backend_host):
    script = """Nd4j.ones(2, 2).mmul(Nd4j.ones(2, 2));
    if (FileUtils.sizeOfDirectory(new File("/tmp")) > 1 << 20) throw new AssertionError("unpacked again");"""
    result = run_case(
        validate_submission({"framework": "dl4j", "script": script, "trials": 1}), backend_host, Progress()
    ).result
    assert result.verdict == "not_reproduced", result.summary
