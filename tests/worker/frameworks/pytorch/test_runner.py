import struct

import pytest

from tests.fixtures.cases import encode_npy
from tests.fixtures.python_frameworks import PYTORCH, assert_passed, assert_rejected

CONVOLUTIONS = [
    {"layer": "Conv2d", "args": [3, 8, 3], "kwargs": {"padding": [1, 1]}},
    {"layer": "nn.BatchNorm2d", "args": [8]},
    {"layer": "torch.nn.ReLU", "kwargs": {"inplace": True}},
    "Flatten",
    {"layer": "Linear", "args": [512, 4]},
]
IMAGES = [{"shape": [2, 3, 8, 8]}]
GPT2 = {
    "model_type": "gpt2",
    "architectures": ["GPT2LMHeadModel"],
    "n_embd": 32,
    "n_head": 2,
    "n_layer": 2,
    "n_positions": 512,
    "vocab_size": 50257,
    "auto_map": {"AutoConfig": "someone/repository--configuration.Config"},
}
T5 = {
    "model_type": "t5",
    "d_model": 16,
    "d_kv": 8,
    "d_ff": 16,
    "num_layers": 1,
    "num_heads": 2,
    "vocab_size": 99,
}
VIT = {
    "model_type": "vit",
    "architectures": ["ViTForImageClassification"],
    "hidden_size": 16,
    "intermediate_size": 16,
    "num_attention_heads": 2,
    "num_hidden_layers": 1,
    "image_size": 32,
}


@pytest.mark.parametrize(
    "fields",
    [
        {"action": "load", "inputs": []},
        {"action": "infer", "concurrency": 3},
        {"action": "train", "steps": 3, "settings": {"optimizer": "adam", "threads": 1, "onednn": False}},
        {"action": "train", "settings": {"autocast": True, "channels_last": True, "deterministic": True}},
        {"inputs": [{"shape": [2, 8, 8, 3], "permute": [0, 3, 1, 2], "dtype": "float64"}]},
        {"settings": {"dtype": "bfloat16", "cudnn": False, "tf32": False, "interop_threads": 1}},
        {"settings": {"compile": "aot_eager"}},
    ],
)
def test_layers_pass(run_case_trial, fields):
    trial = run_case_trial(PYTORCH, **{"model": CONVOLUTIONS, "inputs": IMAGES, **fields})
    assert_passed(trial)
    steps = [event.step for event in trial.runner_report.steps]
    assert steps == ([] if fields.get("action") == "load" else list(range(1, fields.get("steps", 1) + 1)))
    assert trial.runner_report.differences == ()


@pytest.mark.parametrize("concurrency", [1, 2])
def test_step_that_exits_is_rejected(run_case_trial, concurrency):
    trial = run_case_trial(PYTORCH, op="torch.sys.exit", inputs=[[1]], concurrency=concurrency)
    assert_rejected(trial, "steps: step 1 called sys.exit(")


def test_embedding_and_sequence_layers_train(run_case_trial):
    encoder_layer = {"layer": "TransformerEncoderLayer", "args": [8, 2, 16], "kwargs": {"batch_first": True}}
    model = [
        {"layer": "Embedding", "args": [5, 8]},
        {"layer": "LSTM", "args": [8, 8]},
        {"layer": "MultiheadAttention", "args": [8, 2]},
        {"layer": "TransformerEncoder", "args": [encoder_layer, 2]},
    ]
    assert_passed(run_case_trial(PYTORCH, model=model, inputs=[[4, 6]], action="train"))


def test_model_without_weights_trains_its_inputs(run_case_trial):
    assert_passed(
        run_case_trial(PYTORCH, model=[{"layer": "MaxPool2d", "args": [2]}], inputs=IMAGES, action="train")
    )


@pytest.mark.parametrize(
    ("fields", "reason"),
    [
        ({"model": ["Conv2D"]}, "model[0].layer: this release has no 'Conv2D'; did you mean 'Conv2d'?"),
        ({"model": ["ReLU", {"layer": "Linear", "args": [3]}]}, "model[1]: "),
        ({"model": ["functional.relu"]}, "model[0].layer: functional.relu is not a layer"),
        ({"inputs": [[2, 4, 8, 8]]}, "inputs: Given groups=1"),
        ({"inputs": [[2, 3, 9, 9]]}, "inputs: mat1 and mat2"),
        ({"inputs": [[2, 3]]}, "inputs: Expected 3D"),
        ({"inputs": [{"shape": [2, 3, 8, 8], "dtype": "int64"}]}, "inputs: "),
        ({"inputs": [{"shape": [2], "dtype": "int8", "range": [0, 999]}]}, "inputs[0].range: "),
        ({"inputs": [[2**62, 2**62]]}, "inputs[0].shape: "),
    ],
)
def test_invalid_model_or_input_is_rejected(run_case_trial, fields, reason):
    assert_rejected(run_case_trial(PYTORCH, **{"model": CONVOLUTIONS, "inputs": IMAGES, **fields}), reason)


def test_op_inputs_match_their_specs(run_case_trial):
    def compare_inputs(inputs, **fields):
        op = {"name": "torch.testing.assert_close", "kwargs": {"check_stride": True}}
        return run_case_trial(PYTORCH, op=op, inputs=inputs, **fields)

    def build_npy_file(*values):
        return {"x.npy": encode_npy("<i8", [3], struct.pack("<3q", *values))}

    constant_input = {"shape": [3], "dtype": "int64", "range": [7, 7]}
    assert_passed(compare_inputs([constant_input, {"file": "x.npy"}], files=build_npy_file(7, 7, 7)))
    assert (
        "not equal"
        in compare_inputs([constant_input, {"file": "x.npy"}], files=build_npy_file(7, 8, 7)).execution.output
    )
    permuted_trial = compare_inputs([{"shape": [2, 3], "permute": [1, 0]}, {"shape": [3, 2]}])
    assert "(1, 3) != (2, 1)" in permuted_trial.execution.output
    assert_rejected(
        compare_inputs([constant_input, {"file": "x.npy"}], files={"x.npy": b"invalid"}), "inputs[1].file: "
    )


def test_op_arguments_resolve_input_references_and_dtypes(run_case_trial):
    cat_op = {"name": "torch.cat", "args": [[{"input": 0}, {"input": 1}]], "kwargs": {"dim": 1}}
    assert_passed(run_case_trial(PYTORCH, op=cat_op, inputs=[[2, 3], [2, 4]], action="train"))
    sum_op = {"name": "torch.sum", "kwargs": {"dtype": "torch.float64"}}
    assert_passed(run_case_trial(PYTORCH, op=sum_op, inputs=[[2]]))


def test_op_error_is_a_crash_and_invalid_call_is_rejected(run_case_trial):
    trial = run_case_trial(PYTORCH, op="torch.matmul", inputs=[[2, 3], [4, 5]])
    assert trial.outcome_name == "crashed"
    assert "matmul" in trial.signature.op
    assert_rejected(
        run_case_trial(PYTORCH, op={"name": "torch.relu", "kwargs": {"axis": 1}}, inputs=[[2]]), "op: "
    )
    assert_rejected(run_case_trial(PYTORCH, op="torch.nn.functional.conv4d", inputs=[[2]]), "op.name: ")


def test_settings_apply_to_script(run_case_trial):
    script = "import torch\nprint(torch.get_num_threads(), torch.backends.mkldnn.enabled)\n"
    for prelude in ("", "import os\nos.environ['A'] = 'b'\n"):
        trial = run_case_trial(PYTORCH, script=prelude + script, settings={"threads": 3, "mkldnn": "off"})
        assert trial.execution.output == "3 False\n"


def test_saved_models_run(run_case_trial, generate_files):
    files = generate_files(
        PYTORCH,
        """
        import torch
        model = torch.nn.Sequential(torch.nn.Embedding(5, 4), torch.nn.Linear(4, 2))
        example = torch.zeros(2, 3, dtype=torch.long)
        torch.jit.script(model).save("scripted.pt")
        torch.export.save(torch.export.export(model, (example,)), "exported.pt2")
        torch.save(model, "pickled.pt")
        torch.save(model.state_dict(), "weights.pth")
        """,
        *("scripted.pt", "exported.pt2", "pickled.pt", "weights.pth"),
    )
    for name in ("scripted.pt", "exported.pt2", "pickled.pt"):
        assert_passed(run_case_trial(PYTORCH, files, model=name, inputs=[[2, 3]], action="train"))
    assert_passed(run_case_trial(PYTORCH, files, model="exported.pt2"))
    wrong_rank_trial = run_case_trial(PYTORCH, files, model="exported.pt2", inputs=[[2]])
    assert_rejected(wrong_rank_trial, "inputs[0].shape: the model takes 2 dimensions, but 1 were given")
    assert_rejected(
        run_case_trial(PYTORCH, files, model="weights.pth", inputs=[[2, 3]]),
        "model: weights.pth holds weights",
    )
    assert_rejected(
        run_case_trial(
            PYTORCH, {"truncated.pt": files["scripted.pt"][:200]}, model="truncated.pt", action="load"
        ),
        "model: ",
    )


@pytest.mark.parametrize(("config", "shape"), [(GPT2, [2, 8]), (T5, [2, 8]), (VIT, [2, 3, 32, 32])])
def test_hugging_face_config_trains(run_case_trial, config, shape):
    assert_passed(run_case_trial(PYTORCH, model=config, inputs=[shape], action="train"))


def test_invalid_hugging_face_case_is_rejected(run_case_trial):
    assert_rejected(
        run_case_trial(PYTORCH, model={**GPT2, "model_type": "unknown"}, inputs=[[1, 8]]),
        "model.model_type: ",
    )
    assert_rejected(run_case_trial(PYTORCH, model=GPT2, inputs=[[1, 600]]), "inputs: ")
    assert_rejected(run_case_trial(PYTORCH, model={**GPT2, "n_head": 5}, inputs=[[1, 8]]), "model: ")


def test_hugging_face_out_of_memory_names_the_layer(run_submission):
    case = {**PYTORCH, "model": GPT2, "inputs": [[12, 512]], "trials": 1}
    limited_result = run_submission({**case, "limits": {"memory": "1GiB"}})
    assert (limited_result.signature.kind, limited_result.signature.op) == ("host_oom", "lm_head (Linear)")
    assert run_submission({**case, "limits": {"memory": "3GiB"}}).verdict == "not_reproduced"


@pytest.mark.sweep
def test_torch_compile_uses_installed_compiler(run_case_trial):
    trial = run_case_trial(
        PYTORCH, model=["ReLU", "Tanh"], inputs=[[64]], settings={"compile": True}, limits={"timeout": 500}
    )
    assert_passed(trial)
