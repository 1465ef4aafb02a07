"""Tests the scripts that are generated for reports without code, without running them."""

import ast

import pytest

from crashlab.cases.drafts import read_report_facts
from crashlab.domain.case import Case
from crashlab.domain.submission import Submission
from crashlab_worker.frameworks.registry import list_adapters
from crashlab_worker.runtimes.completion import Failure


def create_completer(framework, text):
    facts = read_report_facts(Submission(Case.parse({"report": "report.md"}), {"report.md": text.encode()}))
    return list_adapters(framework)[0].create_completer(None, facts)


def get_script(candidates):
    script = next(iter(candidates)).submission.script_text
    ast.parse(script)
    return script


@pytest.mark.parametrize(
    ("framework", "text", "expected_parts"),
    [
        (
            "pytorch",
            "It crashes when I call torch.gather on a tensor of shape (5, 7) along dim 1.",
            ["torch.randint(0, 7, (5, 7))", "torch.gather(input, 1, index)"],
        ),
        (
            "pytorch",
            "It crashes in conv2d for an input of shape (2, 6, 9, 9) with kernel size 3 and groups=2.",
            ["(16, 3, 3, 3)", "conv2d(input, weight, groups=2)"],
        ),
        (
            "pytorch",
            "The process dies in my nn.Conv2d(3, 64, kernel_size=7) layer on the first batch.",
            ["(4, 3, 32, 32)", "torch.nn.Conv2d(3, 64, kernel_size=7)(input)"],
        ),
        (
            "pytorch",
            "My DataLoader has num_workers=3 and batches of 16 float images of 3x64x64.",
            ["torch.full((3, 64, 64)", "batch_size=16, num_workers=3"],
        ),
        (
            "tensorflow",
            "The process aborts when I call tf.transpose on a tensor of shape (2, 3, 4).",
            ["tensorflow.transpose(input, [2, 1, 0])"],
        ),
        (
            "jax",
            "The process dies when I call jnp.linalg.svd on a float16 matrix of shape (0, 4).",
            ['(0, 4)).astype("float16")', "jax.numpy.linalg.svd(a)"],
        ),
        (
            "onnxruntime",
            "A model with a single Softmax node crashes on an input of shape (0, 3).",
            ["'Softmax'", "create_stub_array((0, 3), 'float32'"],
        ),
    ],
)
def test_described_operation_is_called_with_valid_operands(framework, text, expected_parts):
    script = get_script(create_completer(framework, text).list_candidates())
    assert [part for part in expected_parts if part not in script] == [], script


@pytest.mark.parametrize("framework", ["pytorch", "tensorflow", "jax", "onnxruntime"])
def test_operation_without_a_stated_operand_has_no_case(framework):
    text = "It crashes in the Reshape op when I call reshape() on some of my data."
    assert not list(create_completer(framework, text).list_candidates())


def test_unknown_function_is_repaired_from_errors():
    completer = create_completer(
        "pytorch", "It crashes when I call `unfamiliar` on a tensor of shape (5, 7)."
    )
    (candidate,) = completer.list_candidates()
    for message in (
        "module 'torch' has no attribute 'unfamiliar'",
        "missing 1 required positional argument: 'dim'",
    ):
        (candidate,) = completer.list_repairs(candidate, Failure(outcome="could_not_run", message=message))
    assert "torch.nn.functional.unfamiliar(input, dim=0)" in get_script([candidate])


def test_rejected_invented_operand_is_faulty():
    completer = create_completer("pytorch", "It fails when I call torch.matmul on a tensor of shape (5, 7).")
    (candidate,) = completer.list_candidates()
    failure = Failure(outcome="crashed", message="mat1 and mat2 shapes cannot be multiplied (5x7 and 7x8)")
    assert completer.find_faulty_stub(candidate, failure).name == "other"


def test_described_conversion_gets_a_stub_model():
    text = "With TensorFlow, converting my LSTM model to TFLite aborts the process."
    script = get_script(create_completer("tensorflow", text).list_candidates())
    assert "layers.LSTM(" in script
    assert "from_keras_model(model).convert()" in script


def test_each_named_node_is_a_candidate_with_the_stated_attributes():
    text = "A DepthToSpace node with blocksize=2, or a Relu, crashes on an input of shape (1, 4, 2, 2)."
    first, second = create_completer("onnxruntime", text).list_candidates()
    assert "'DepthToSpace', ['input0'], {'blocksize': 2}" in get_script([first])
    assert "'Relu'" in get_script([second])


def test_function_of_the_reporter_is_not_looked_up_in_the_framework():
    text = (
        "It crashes when I call `solve_all` on an array of shape (5, 7).\n\n```\ndef solve_all(x): ...\n```"
    )
    assert not list(create_completer("jax", text).list_candidates())
