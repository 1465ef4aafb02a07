"""Tests the stubs whose values, layers or shapes a report states in full."""

import pytest

from crashlab.cases.drafts import read_case_drafts, read_report_facts
from crashlab.domain.case import Case
from crashlab.domain.submission import Submission
from crashlab.intake.report_parser import read_report
from crashlab_worker.frameworks.registry import list_adapters
from crashlab_worker.runtimes.completion import Failure


def create_completer(code, remark=""):
    text = f"PyTorch version: 2.5.1\n\n```python\n{code}\n```\n\n{remark}\n"
    submission = Submission(Case.parse({"report": "report.md"}), {"report.md": text.encode()})
    draft = read_case_drafts(submission, read_report(text))[0]
    return list_adapters("pytorch")[0].create_completer(draft, read_report_facts(submission))


def get_first_candidate(completer):
    return next(iter(completer.list_candidates()))


@pytest.mark.parametrize(
    ("code", "remark", "expected_text"),
    [
        ("torch.relu(x)", "x: tensor([[1., -2.]], grad_fn=None)", "x = torch.tensor([[1.0, -2.0]])"),
        ("torch.relu(x)", "x: tensor([1., 2., ..., 9.])", "x = torch.empty("),
        ("torch.relu(x)", "`x` is `[3, 4]`.", "x = torch.empty((3, 4))"),
        ("torch.bincount(x)", "`x` is `[3, 4]`.", "x = torch.tensor([3, 4])"),
        ("torch.relu(conv(x))", "`conv` is a `Conv1d(3, 8, 5)`.", "conv = torch.nn.Conv1d(3, 8, 5)"),
        ("torch.relu(x)", "| name | shape |\n|---|---|\n| x | (7, 2) |", "x = torch.empty((7, 2))"),
        ("torch.relu(x)", "`x` has 70 sequences of 9 steps with 2 features.", "torch.empty((70, 9, 2))"),
        (
            "torch.relu(x)",
            "`x` is a non-contiguous tensor of shape (7, 2).",
            ".contiguous().transpose(-1, -2)",
        ),
        ("torch.relu(x)", "`x` is a tensor with a single element.", "x = torch.empty((1,))"),
        ("torch.relu(x)", "`x` is a row vector of 20 values.", "x = torch.empty((1, 20))"),
        ("torch.relu(images)", "The images are 20x20 grayscale.", "torch.empty((4, 1, 20, 20))"),
        ("h, c = nn.LSTMCell(3, 5)(x, (h, c))", "", "c = torch.empty((4, 5))"),
        ("import torch, mylib\ntorch.relu(mylib.load())", "", "import torch  # import torch, mylib"),
        ("for x in DataLoader(dataset, batch_size=40):\n    torch.relu(x)", "", "range(12)] * 10"),
    ],
)
def test_first_candidate_has_the_stated_value(code, remark, expected_text):
    assert expected_text in get_first_candidate(create_completer(code, remark)).submission.script_text


def test_method_with_the_most_calls_is_run_first():
    code = (
        "class Trainer:\n    def run_step(self, x):\n        return torch.relu(torch.tanh(x))\n"
        "    def get_name(self):\n        return 'name'"
    )
    assert "instance.run_step(x)" in get_first_candidate(create_completer(code)).submission.script_text


@pytest.mark.parametrize(
    ("condition", "expected_values"),
    [
        ("label_count > 100", ["101", "100", "99"]),
        ("5 == label_count", ["6", "5", "4"]),
        ("label_count > 1.5", []),
    ],
)
def test_pass_is_repaired_with_values_around_a_compared_integer(condition, expected_values):
    completer = create_completer(f"if {condition}:\n    torch.relu(torch.ones(2))")
    repairs = completer.list_repairs(get_first_candidate(completer), Failure(outcome="passed"))
    assert [
        stub.value for repair in repairs for stub in repair.stubs if stub.name == "label_count"
    ] == expected_values
