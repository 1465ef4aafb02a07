"""Tests the intake of reports about a library that is built on a framework."""

import pytest

from crashlab.cases.drafts import read_case_drafts
from crashlab.cases.resolution import resolve_case
from crashlab.domain.case import Case
from crashlab.domain.submission import Submission
from crashlab.intake.report_parser import read_report

CODE = "```python\nimport timm\nmodel = timm.create_model('example')\nmodel.reset_head(3)\n```\n"
SITE_PACKAGES = "/opt/env/lib/python3.9/site-packages"


def format_traceback(*frames, error="ValueError: the head has no such width"):
    lines = [f'  File "{path}", line 7, in {function}\n    {source}\n' for path, function, source in frames]
    return f"```\nTraceback (most recent call last):\n{''.join(lines)}{error}\n```\n"


TRACEBACK = format_traceback(
    ("run.py", "<module>", "model.reset_head(3)"),
    (f"{SITE_PACKAGES}/timm/layers/head.py", "reset_head", "check_width(width)"),
)


def build_submission(text):
    return Submission(Case.parse({"report": "report.md"}), {"report.md": text.encode()})


def list_draft_codes(text):
    return [draft.code for draft in read_case_drafts(build_submission(text), read_report(text))]


@pytest.mark.parametrize(
    ("statement", "expected_package"),
    [
        ("- `timm` version: 1.0.9", "timm==1.0.9"),
        ("#- Timm Version (e.g., 0.5.0): '1.0.9.post1'", "timm==1.0.9.post1"),
        ("##### Timm\n\n1.0.9", "timm==1.0.9"),
        ("It is fine with timm 1.0.8. I use timm 1.0.9 now.", "timm==1.0.9"),
        ("I use timm 0.9 here.", "timm==0.9.*"),
        ("timm version: 1.1.0.dev0", "timm"),
    ],
)
def test_library_version_is_read(statement, expected_package):
    assert read_report(f"{CODE}{TRACEBACK}\n{statement}\n").case["packages"] == [expected_package]


def test_library_version_is_read_under_an_alias():
    text = "```python\nimport torch_geometric\ntorch_geometric.Index([0])\n```\nPyG version: 2.6.0\n"
    assert read_report(text).case["packages"] == ["torch-geometric==2.6.0"]


def test_version_that_runs_without_an_error_is_not_the_reported_one():
    text = "It runs without an error when using PyTorch version 1.7.1.\n\n```\ntorch==1.10.0\n```\n"
    assert read_report(text).version == "1.10.0"


def test_unnamed_version_of_a_library_is_not_the_frameworks():
    assert read_report(f"It fails in version 1.0.9 for me.\n\n{CODE}{TRACEBACK}").version is None


def test_innermost_dependency_on_the_stack_is_a_package():
    traceback = format_traceback(
        (f"{SITE_PACKAGES}/IPython/core/shell.py", "run_code", "exec(code)"),
        (f"{SITE_PACKAGES}/timm/hub.py", "load", "download(name)"),
        (f"{SITE_PACKAGES}/huggingface_hub/files.py", "download", "check(name)"),
    )
    text = f"{CODE}{traceback}\nHuggingface_hub version: 0.30.1\n"
    assert read_report(text).case["packages"] == ["timm", "huggingface-hub==0.30.1"]


@pytest.mark.parametrize(
    ("text", "expected_modules"),
    [
        (CODE + TRACEBACK, {"timm": "timm"}),
        (CODE + TRACEBACK.replace(SITE_PACKAGES, "/home/me/checkout"), {"timm": "timm"}),
        (f"{CODE}{TRACEBACK}\ntimm==1.0.9\n", {}),
        (f"{CODE}\nSegmentation fault\n", {}),
    ],
)
def test_package_on_the_stack_without_a_version_is_unversioned(text, expected_modules):
    assert resolve_case(build_submission(text), read_report(text)).unversioned_packages == expected_modules


def test_type_error_in_a_module_body_uses_the_reporters_python():
    traceback = format_traceback(
        ("run.py", "<module>", "import timm"),
        (f"{SITE_PACKAGES}/timm/types.py", "<module>", "Size = int | None"),
        error="TypeError: unsupported operand type(s) for |: 'type' and 'NoneType'",
    )
    assert read_report(f"```python\nimport timm\n```\n{traceback}").case["runtime"] == "3.9"
    assert "runtime" not in read_report(CODE + TRACEBACK).case


def test_proposed_fix_is_not_part_of_the_script():
    text = f"I think the code should read:\n\n```python\nwidth = compute_width(layer)\n```\n\nRun this:\n\n{CODE}"
    assert "compute_width" not in read_report(text).case["files"]["repro.py"]


@pytest.mark.parametrize(
    ("traceback", "expected_code"),
    [
        (
            format_traceback(("run.py", "main", "elif torch.example.is_ready():")),
            "\ntorch.example.is_ready()",
        ),
        (
            format_traceback(("run.py", "<module>", "from torch._example import inf")),
            "from torch._example import",
        ),
        (
            format_traceback((f"{SITE_PACKAGES}/timm/ops.py", "pad", "return F.pad(x, 1, kind=2)")),
            "F.pad(x, 1",
        ),
        (
            format_traceback(
                ("run.py", "<module>", "head = Head(3)"),
                (f"{SITE_PACKAGES}/timm/head.py", "__init__", "check(3)"),
            ),
            "from timm.head import Head\nhead = Head(3)",
        ),
        (
            "```\nValueError   Traceback (most recent call last)\nCell In[1], line 2\n      1 x = torch.ones(7)\n"
            "----> 2 torch.split(x,\n      3             -1)\n      4 print(x)\n\nValueError: negative size\n```\n",
            "x = torch.ones(7)\ntorch.split(x,\n            -1)\n",
        ),
    ],
)
def test_traceback_gives_a_draft(traceback, expected_code):
    assert any(expected_code in code for code in list_draft_codes(f"PyTorch version: 2.5.1\n\n{traceback}"))


def test_library_statement_does_not_bypass_a_complete_case():
    traceback = format_traceback((f"{SITE_PACKAGES}/timm/ops.py", "pad", "return F.pad(x, 1, kind=2)"))
    assert not any("F.pad" in code for code in list_draft_codes(CODE + traceback))


def test_conventional_name_is_imported_in_a_draft():
    (code,) = list_draft_codes(
        "torch 2.5.1\n```python\ntrainer = L.Trainer(max_steps=1)\ntrainer.fit(model)\n```\n"
    )
    assert code.startswith("import lightning as L\n")


def test_annotated_variable_is_no_gap():
    assert read_report("```python\nimport torch\nx: torch.Tensor = torch.ones(2)\ntorch.relu(x)\n```\n").case


@pytest.mark.parametrize(
    ("assignment", "remark", "expected_line"),
    [
        (
            "x = torch.rand(2, 3)",
            "This works, but with `x[0]` instead of `x` it segfaults.",
            "torch.relu(x[0])",
        ),
        ("x = torch.rand(2, 3)  # with torch.rand(3) it segfaults", "", "x = torch.rand(3)"),
        (
            "x = torch.ones(2, dtype=torch.FLOAT)",
            "It works. If I change FLOAT to HALF it crashes.",
            "torch.HALF",
        ),
        ("x = 4  # crashes with 0", "", "x = 0"),
    ],
)
def test_described_value_is_applied(assignment, remark, expected_line):
    report = read_report(f"```python\nimport torch\n{assignment}\ntorch.relu(x)\n```\n{remark}\n")
    assert expected_line in report.case["files"]["repro.py"]


def test_corrected_reproducer_is_part_of_the_script():
    text = f"{CODE}\nSorry. The correct code is:\n\n```python\nimport torch\ntorch.ones(7).cumsum(0)\n```\n"
    assert "cumsum" in read_report(text).case["files"]["repro.py"]
