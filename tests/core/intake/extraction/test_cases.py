import json
import textwrap

import pytest

from crashlab.intake.report_parser import read_report
from crashlab.validation.submissions import validate_submission

FAILURE = (
    "ERROR o.n.l.c.n.o.NativeOpExecutioner - Failed to execute op clipbyvalue. Attempted to execute with 2 inputs,"
    " 1 outputs, 2 targs,1 bargs and 1 iargs. Inputs: [(DOUBLE,[2,3,4],f), (LONG,[],c)]. Outputs: [(HALF,[1,5],f)]."
    ' tArgs: [-1.0, 1.0E-5]. iArgs: [-1]. bArgs: [true]. Op own name: "a1" - Please see above message\n'
)
FRAME = '\nCurrent thread 0x7f (most recent call first):\n  File "torch/nn/conv.py", line 1 in forward\n'
LAYERS = [{"layer": "Conv2d", "args": [3, 8, 3]}]
KERAS = {"class_name": "Sequential", "config": {"layers": [{"class_name": "Dense", "config": {"units": 2}}]}}
NETWORK = {
    "backpropType": "Standard",
    "confs": [{"layer": {"@class": "org.deeplearning4j.DenseLayer", "nin": 4}}],
}


@pytest.mark.parametrize("line", [FAILURE, textwrap.fill(FAILURE, 130), FAILURE.upper()])
def test_op_is_extracted_from_failure_line(line):
    case = read_report(line).case
    assert case["op"] == {
        "name": "clipbyvalue",
        "iargs": [-1],
        "targs": [-1.0, 1e-5],
        "bargs": [True],
        "outputs": [{"shape": [1, 5], "dtype": "float16"}],
    }
    assert case["inputs"] == [
        {"shape": [4, 3, 2], "dtype": "float64", "permute": [2, 1, 0]},
        {"shape": [], "dtype": "int64"},
    ]


@pytest.mark.parametrize(
    "line", [FAILURE.partition("(LONG")[0], FAILURE.partition("iArgs")[0], FAILURE.replace("LONG", "UTF8")]
)
def test_incomplete_failure_line_yields_no_case(line):
    assert read_report(line).case is None


def test_uninstallable_release_is_replaced_and_listed_as_inferred():
    report = read_report("DL4J 1.0.0-SNAPSHOT\n" + FAILURE)
    assert report.version == "1.0.0-SNAPSHOT"
    assert "version" not in report.case
    assert any(
        inference.field == "version" and "SNAPSHOT" in inference.reason for inference in report.inferred
    )


@pytest.mark.parametrize(
    ("config", "framework"), [(LAYERS, "pytorch"), (KERAS, "tensorflow"), (NETWORK, "dl4j")]
)
@pytest.mark.parametrize("indent", [None, 2])
def test_pasted_config_yields_model_case(config, framework, indent):
    text = f'Options {{"a": 1}} and model: {json.dumps(config, indent=indent)} The input shape is (2, 4).'
    submission = validate_submission(read_report(text).case)
    assert (submission.case.framework, submission.config) == (framework, config)
    assert submission.case.inputs[0].shape == [2, 4]


@pytest.mark.parametrize(
    ("prose", "tensor"),
    [
        ("The input is 1x3x224x224.", {"shape": [1, 3, 224, 224]}),
        ("I feed it DOUBLE data of shape [8, 3, 5, 5]", {"shape": [8, 3, 5, 5], "dtype": "float64"}),
        ("x.shape: torch.Size([2, 3, 9, 9])", {"shape": [2, 3, 9, 9]}),
        ("Input shape [1, 3, 4, 4] works, but input shape [1, 3, 2, 2] crashes", {"shape": [1, 3, 2, 2]}),
    ],
)
def test_input_shape_is_read_from_prose(prose, tensor):
    assert read_report(f"{json.dumps(LAYERS)}\n{prose}").case["inputs"] == [tensor]


def test_shapes_inside_config_are_not_input_shapes():
    config = {**KERAS, "build_config": {"input_shape": [7, 7]}}
    assert "inputs" not in read_report(json.dumps(config)).case


def test_keras_config_in_dl4j_report_yields_dl4j_training_case():
    case = read_report(f"DL4J dies in training, on input shape 2x4\n{json.dumps(KERAS)}").case
    assert (case["framework"], case["action"]) == ("dl4j", "train")


def test_config_without_shape_requests_only_the_shape():
    report = read_report(f"torch 2.5.1\nFatal Python error: Aborted\n{FRAME}{json.dumps(LAYERS)}")
    assert report.case is None
    assert report.missing == ["The shape and type of the model's input: `print(x.shape, x.dtype)`."]


def test_truncated_config_yields_no_case():
    report = read_report("TensorFlow aborts.\n" + json.dumps(KERAS)[:-3])
    assert report.case is None
    assert "truncated" in report.missing[0]


@pytest.mark.parametrize(
    ("name", "data", "framework"),
    [
        ("net.onnx", b"\x08\x07", "onnxruntime"),
        ("conf.json", json.dumps(KERAS).encode("utf-16"), "tensorflow"),
    ],
)
def test_case_references_attached_model(name, data, framework):
    assert read_report("See", {name: data}).case == {"framework": framework, "model": name}


def test_attached_log_archive_is_not_a_model():
    assert read_report("DL4J dies", {"logs.zip": b"PK\x05\x06" + bytes(18)}).case is None
