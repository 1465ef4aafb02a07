"""Tests that a saved model's config is extracted and then reduced."""

import json

import pytest

from tests.fixtures.python_frameworks import ONNX_RUNTIME, TENSORFLOW
from tests.fixtures.reduction import SAME_CRASH_MESSAGE

ONNX_MODELS = """
    import numpy as np, onnx, onnx.parser

    blocks = "".join(f"c{n} = Conv<pads = [1, 1, 1, 1]>(x{n}, w) x{n + 1} = Relu(c{n}) " for n in range(12))
    model = onnx.parser.parse_model(
        '<ir_version: 7, opset_import: ["" : 13]>'
        "g (float[N, 8, 16, 16] x0, int32[N] unused) => (int32[?, ?, ?, ?] y) {" + blocks +
        "whole = Cast<to = 6>(x12) zero = Constant<value = int32 {0}>() none = Mul(whole, zero) "
        "q = Div(whole, none) y = Neg(q) }"
    )
    model.graph.initializer.append(onnx.numpy_helper.from_array(np.full((8, 8, 3, 3), 0.01, "f"), "w"))
    onnx.save(model, "divides.onnx")
    graph = "g (int32[N] x) => (int32[?] y) { a = Abs(x) y = Div(a, zeros) }"
    model = onnx.parser.parse_model('<ir_version: 7, opset_import: ["" : 13]>' + graph)
    model.graph.initializer.append(onnx.numpy_helper.from_array(np.zeros(300, "i"), "zeros"))
    onnx.save(model, "external.onnx", save_as_external_data=True, location="weights.data")
    number = onnx.helper.make_tensor_value_info("x", onnx.TensorProto.INT32, [1])
    graph = onnx.GraphProto(input=[number], output=[{"name": "y"}], node=[onnx.helper.make_node("Div", "xx", "y")])
    onnx.save(onnx.ModelProto(ir_version=7, opset_import=[{"version": 13}], graph=graph), "tiny.onnx")
"""


@pytest.fixture(scope="module")
def reduce_case(triage):
    def run_reduction(case, files):
        finished_run = triage(case, files=files)
        assert SAME_CRASH_MESSAGE in finished_run.artifacts["summary.md"], finished_run.artifacts[
            "summary.md"
        ]
        finding = finished_run.result.findings.reduced
        return finding, json.loads(finding.case["files"].get("model.json", "null"))

    return run_reduction


@pytest.fixture(scope="module")
def onnx_models(generate_files):
    return generate_files(
        ONNX_RUNTIME, ONNX_MODELS, "divides.onnx", "external.onnx", "weights.data", "tiny.onnx"
    )


def test_onnx_graph_keeps_nodes_that_produce_zero_divisor(reduce_case, onnx_models, run_submission):
    reduced_finding, model = reduce_case(
        {**ONNX_RUNTIME, "model": "divides.onnx", "inputs": [[2, 8, 16, 16], [2]]}, onnx_models
    )
    assert [node["op_type"] for node in model["graph"]["node"]] == ["Mul", "Div"]
    assert (reduced_finding.layers, reduced_finding.input_elements, reduced_finding.needs) == (2, 1, [])
    assert run_submission(reduced_finding.case).signature.kind == "arithmetic_fault"


def test_onnx_model_without_explicit_inputs_is_reduced(reduce_case, onnx_models):
    assert reduce_case({**ONNX_RUNTIME, "model": "divides.onnx"}, onnx_models)[0].layers == 2


def test_reduced_onnx_graph_lists_required_external_weights(reduce_case, onnx_models):
    reduced_finding, _ = reduce_case(
        {**ONNX_RUNTIME, "model": "external.onnx", "inputs": [[300]]}, onnx_models
    )
    assert (reduced_finding.layers, reduced_finding.needs) == (1, ["weights.data"])


def test_h5_model_is_reduced_as_config(reduce_case, generate_files):
    script = """
        import keras
        from keras import layers
        stack = [keras.Input([9, 9, 3]), layers.Conv2D(4, 1), layers.DepthwiseConv2D(2, (1, 2)), layers.Dense(5)]
        keras.Sequential(stack).save("model.h5")
    """
    error = "Current implementation only supports equal length strides in the row and column dimensions."
    report = f"Traceback (most recent call last):\ntensorflow.errors.InvalidArgumentError: {error}\n"
    case = {**TENSORFLOW, "model": "model.h5", "inputs": [[3, 9, 9, 3]], "report": report}
    case["settings"] = {"onednn": False}
    reduced_finding, model = reduce_case(case, generate_files(TENSORFLOW, script, "model.h5"))
    assert model["config"]["layers"][-1]["class_name"] == "DepthwiseConv2D"
    assert (reduced_finding.layers, reduced_finding.needs) == (1, [])


def test_model_that_is_valid_utf8_is_exported_with_its_program(triage, onnx_models):
    case = {**ONNX_RUNTIME, "model": "tiny.onnx", "inputs": [{"shape": [1], "range": [0, 0]}]}
    finished_run = triage(case, "leak", files=onnx_models)
    assert finished_run.artifacts["standalone/tiny.onnx"].encode() == onnx_models["tiny.onnx"]
