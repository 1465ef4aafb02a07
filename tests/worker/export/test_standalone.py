"""Tests on the real frameworks that each standalone program behaves like the runner."""

import json

import pytest

from crashlab.validation.submissions import validate_submission
from crashlab_worker.export.standalone import apply_runner_inputs
from crashlab_worker.frameworks.registry import get_adapter
from crashlab_worker.runtimes.standalone_program import MODEL_FILE
from tests.fixtures.cases import build_dl4j_case
from tests.fixtures.onnx_scripts import PASSING_SCRIPT
from tests.fixtures.python_frameworks import ONNX_RUNTIME, PYTORCH, TENSORFLOW, assert_passed
from tests.fixtures.reduction import PYTORCH_LAYERS, create_reducible

ONNX_RELU_SCRIPT = """
    from onnx import TensorProto, helper, save
    x, y = (helper.make_tensor_value_info(name, TensorProto.FLOAT, ["n", 3]) for name in "xy")
    graph = helper.make_graph([helper.make_node("Relu", ["x"], ["y"])], "g", [x], [y])
    save(helper.make_model(graph, ir_version=7, opset_imports=[helper.make_opsetid("", 13)]), "model.onnx")
"""


def assert_program_runs(executor, submission, appended_code=""):
    """Assert that `submission` and its program, extended by `appended_code`, both pass. Return their outputs."""
    trial = executor.run_trial(submission, "reused")
    assert_passed(trial)
    program = get_adapter(submission.case).export_program(
        apply_runner_inputs(submission, trial.runner_report.inputs), trial.launch_spec
    )
    files = {
        program.main_file: (program.files[program.main_file] + appended_code).encode(),
        MODEL_FILE: json.dumps(submission.config).encode(),
    }
    release = submission.case.model_dump(include={"framework", "version"})
    program_trial = executor.run_trial(
        validate_submission({**release, "script": program.main_file}, {**submission.files, **files}), "warm"
    )
    assert_passed(program_trial)
    return trial.execution.output, program_trial.execution.output


@pytest.mark.parametrize(
    "case",
    [
        build_dl4j_case(
            "two-outputs", [2, 6], [2, 5], action="train", settings={"workspaces": False, "dtype": "float64"}
        ),
        {"op": {"name": "concat", "iargs": [0]}, "inputs": [{"shape": [3, 2], "permute": [1, 0]}, [1, 3]]},
        {"op": "Pow", "inputs": [[2], [2]]},
        {
            "version": "beta6",
            "script": "Nd4j.ones(1);\n",
            "framework": "dl4j",
            "settings": {"helpers": False, "debug": True},
        },
        build_dl4j_case("keras-functional", [2, 4], action="train"),
        {
            **PYTORCH,
            "model": PYTORCH_LAYERS,
            "inputs": [[2, 4, 14, 14]],
            "action": "train",
            "settings": {"onednn": False},
        },
        {
            **PYTORCH,
            "op": {"name": "torch.cat", "args": [[{"input": 0}, {"input": 1}]]},
            "inputs": [{"shape": [2], "dtype": "int32", "range": [3, 9]}, [3]],
            "concurrency": 2,
        },
    ],
    ids=[
        "dl4j graph",
        "dl4j op",
        "dl4j op with capitals",
        "older dl4j settings",
        "keras on dl4j",
        "pytorch layers",
        "pytorch op",
    ],
)
def test_standalone_program_of_valid_case_passes(executor, case):
    assert_program_runs(executor, validate_submission(case))


def test_saved_pytorch_models_are_exported_with_their_input_dtype(executor, generate_files):
    script = """
        import torch
        model = torch.nn.Sequential(torch.nn.Conv2d(3, 2, 1), torch.nn.ReLU()).double()
        torch.jit.script(model).save("scripted.pt")
        torch.save(model, "pickled.pt")
    """
    files = generate_files(PYTORCH, script, "scripted.pt", "pickled.pt")
    case = {**PYTORCH, "inputs": [[2, 3, 4, 4]], "action": "train"}
    assert_program_runs(executor, validate_submission({**case, "model": "pickled.pt"}, files))
    settings = {"dtype": "float32", "channels_last": True}
    assert_program_runs(
        executor, validate_submission({**case, "model": "scripted.pt", "settings": settings}, files)
    )


def test_onnx_model_is_exported_and_only_its_input_is_reducible(executor, generate_files):
    fields = {
        **ONNX_RUNTIME,
        "model": "model.onnx",
        "inputs": [[5, 3]],
        "settings": {"graph_optimization": "none"},
    }
    submission = validate_submission(fields, generate_files(ONNX_RUNTIME, ONNX_RELU_SCRIPT, "model.onnx"))
    assert [*create_reducible(submission).sizes] == [
        ("inputs", 0, "shape", 0),
        ("inputs", 0, "shape", 1),
    ]
    assert_program_runs(executor, submission)


def test_hugging_face_program_uses_runner_dtype_and_all_inputs(executor):
    config = {"model_type": "gpt2", "n_layer": 1, "n_embd": 4, "n_head": 2, "torch_dtype": "bfloat16"}
    case = {**PYTORCH, "model": {**config, "quantization_config": {"bits": 4}}, "inputs": [[1, 3]] * 3}
    hook_code = """
model.register_forward_pre_hook(lambda _, args, named: print(model.dtype, *named), with_kwargs=True)
run_step()
"""
    _, output = assert_program_runs(executor, validate_submission(case), hook_code)
    assert output.splitlines()[-1] == "torch.float32 attention_mask token_type_ids"


@pytest.mark.parametrize("form", ["config", "archive"])
def test_keras_program_trains_in_mixed_precision(executor, keras_archive, form):
    submission = (
        keras_archive if form == "archive" else next(create_reducible(keras_archive).iter_simplifications())
    )
    mixed_case = submission.with_fields(
        action="train", settings={"threads": 1, "mixed_precision": "bfloat16"}
    )
    _, output = assert_program_runs(executor, mixed_case, "print(model.layers[-1].compute_dtype)\n")
    assert output.endswith("bfloat16\n")


def test_tensorflow_program_pins_onednn_setting_of_host_cpu(triage):
    script = "from tensorflow.python.util._pywrap_util_port import IsMklEnabled\n"
    script += "raise MemoryError(f'oneDNN is {IsMklEnabled():d}')"
    finished_run = triage({**TENSORFLOW, "script": script}, "leak")
    onednn_flag = finished_run.result.signature.message[-1]
    assert f"env TF_ENABLE_ONEDNN_OPTS={onednn_flag} python repro.py" in finished_run.artifacts["summary.md"]


# On a CPU, ND4J's getter always reports periodic GC as off, so the field is read by reflection.
PRINT_SETTINGS = """Nd4j.ones(1);
System.out.print(Nd4j.getEnvironment().helpersAllowed() + " ");
try {
    Object manager = Nd4j.getMemoryManager();
    System.out.print(org.apache.commons.lang3.reflect.FieldUtils.readField(manager, "periodicEnabled", true));
} catch (IllegalAccessException impossible) {}"""


@pytest.mark.parametrize(
    "script",
    [
        f"{PRINT_SETTINGS}\n",
        f"class A {{ static class B {{ static {{ {PRINT_SETTINGS} }} public static void main(String[] a) {{}} }} }}\n",
        f"interface A {{ static void main(String[] a) {{ {PRINT_SETTINGS} }} }}\n",
    ],
    ids=["statements", "initialiser", "interface"],
)
def test_java_script_program_applies_case_settings(executor, script):
    case = {"framework": "dl4j", "script": script, "settings": {"helpers": False, "periodic_gc": True}}
    assert [output[-10:] for output in assert_program_runs(executor, validate_submission(case))] == [
        "false true"
    ] * 2


def test_python_script_program_uses_case_seed(executor):
    script = (
        "import random, numpy, onnxruntime\nprint(random.random(), numpy.random.rand())\n" + PASSING_SCRIPT
    )
    case_output, program_output = assert_program_runs(
        executor, validate_submission({**ONNX_RUNTIME, "script": script, "seed": 3})
    )
    assert case_output == program_output
