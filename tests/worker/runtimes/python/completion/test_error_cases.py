"""Tests the cases that are rebuilt from error messages.

Each file in `error_messages/` is named for a framework and a release, and holds errors separated by blank lines.
"""

import ast
import json
from pathlib import Path

import pytest

from crashlab.cases.drafts import read_case_drafts, read_report_facts
from crashlab.cases.resolution import resolve_case
from crashlab.domain.case import Case
from crashlab.domain.submission import Submission
from crashlab.intake.report_parser import read_report
from crashlab_worker.completion.sources import list_sources

REPORTS = [
    pytest.param(
        f"# It fails\n\n{path.stem.replace('-', ' ')}\n\n```\n{message}\n```\n", id=f"{path.stem}-{index}"
    )
    for path in sorted(Path(__file__).with_name("error_messages").glob("*.txt"))
    for index, message in enumerate(path.read_text().strip().split("\n\n"))
]
RANK_REPORT = (
    "# It fails\n\nonnxruntime 1.19.2\n\n```\nInvalidArgument: [ONNXRuntimeError] : 2 : INVALID_ARGUMENT : "
    "Invalid rank for input: audio Got: 1 Expected: 2 Please fix either the inputs/outputs or the model.\n```\n"
)


def list_error_candidates(text):
    submission = Submission(Case.parse({"report": "report.md"}), {"report.md": text.encode()})
    report = read_report(text)
    drafts, facts = read_case_drafts(submission, report), read_report_facts(submission)
    sources = list_sources(resolve_case(submission, report), drafts, facts)
    return [
        candidate
        for source in sources
        if source.is_from_error
        for candidate in source.completer.list_candidates()
    ]


@pytest.fixture
def run_report(run_crashlab, tmp_path):
    def run_text(text):
        path = tmp_path / "report.md"
        path.write_text(text)
        return json.loads(run_crashlab("run", path, "--trials", "1", "--json").stdout)

    return run_text


@pytest.mark.parametrize("text", REPORTS)
def test_message_gives_a_script_for_old_pythons(text):
    assert read_report(text).signature
    ast.parse(list_error_candidates(text)[0].submission.script_text, feature_version=(3, 7))


@pytest.mark.sweep
@pytest.mark.parametrize("text", REPORTS)
def test_rebuilt_call_raises_the_message(run_report, text):
    result = run_report(text)
    assert result["verdict"] == "reproduced", result["summary"]


def test_result_says_that_the_case_is_from_the_message(run_report):
    result = run_report(RANK_REPORT)
    assert result["verdict"] == "reproduced"
    assert "from the error message alone" in result["summary"]
    assert "failing call = feed_rank(name='audio', actual=1, expected=2)" in [
        inference["value"] for inference in result["inferred"]
    ]


@pytest.mark.parametrize("definition", ["", "NAME = 'sigmoid'\n"], ids=["incomplete", "complete"])
def test_report_with_code_gets_no_call_from_its_message(definition):
    code = "import onnxruntime\nfrom onnxruntime.datasets import get_example\n"
    code += "session = onnxruntime.InferenceSession(get_example(NAME))\nsession.run(None, {})\n"
    assert list_error_candidates(RANK_REPORT)
    assert not list_error_candidates(f"{RANK_REPORT}\n```python\n{definition}{code}```\n")


def test_missing_name_is_checked_beside_incomplete_code():
    text = "```python\nimport jax\njax.jit(step)(state)\n```\nImportError: cannot import name 'linear_util' from 'jax'"
    (candidate,) = list_error_candidates(text)
    assert candidate.submission.script_text == "from jax import linear_util\n"


@pytest.mark.parametrize(
    "message",
    [
        "Non-zero status code returned while running MatMul node. Status Message: MatMul dimension mismatch",
        "[ONNXRuntimeError] : 7 : INVALID_PROTOBUF : Load model from net.onnx failed:Protobuf parsing failed.",
        "onnxruntime fails with AttributeError: module 'my_project' has no attribute 'session'",
    ],
)
def test_message_without_operands_gives_no_case(message):
    assert not list_error_candidates(message)


def test_node_is_the_nearest_to_the_message():
    text = (
        "InvalidArgumentError: Incompatible shapes: [2,3] vs. [4]\n [[{{node loss/Equal}}]]\n\n"
        + "Later, with TensorFlow and other data, it printed this instead.\n" * 3
        + "InvalidArgumentError: something else\n [[{{node other/Sub}}]]\n"
    )
    (candidate,) = list_error_candidates(text)
    assert (
        candidate.stubs[0].value
        == "broadcast_operands(left=(2, 3), right=(4,), op_type='Equal', node='loss/Equal')"
    )


@pytest.mark.parametrize(
    "code",
    [
        '#include <onnxruntime_cxx_api.h>\nOrt::Session session(env, "net.onnx", options);\n',
        'const session = await ort.InferenceSession.create("net.onnx");\n',
        'session = onnxruntime.InferenceSession(<my model>\nout = session.run(None, {"audio": x[None] ...\n',
    ],
    ids=["C++", "JavaScript", "invalid Python"],
)
def test_report_with_code_that_cannot_run_gets_no_call_from_its_message(code):
    assert not list_error_candidates(f"{RANK_REPORT}\n```\n{code}```\n")
