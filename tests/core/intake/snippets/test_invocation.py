"""Tests that the reported command line and commented-out crash are applied to the case, or no case is extracted."""

import subprocess
import sys

import pytest

from crashlab.intake.report_parser import read_report
from crashlab.intake.snippets.invocation import insert_arguments

FAILURE = "Floating point exception (core dumped)"
SCRIPT = """import argparse, os, torch
parser = argparse.ArgumentParser()
parser.add_argument("--zero", action="store_true")
divisor = int(os.environ.get("DIVISOR", "1"))
torch.div(torch.ones(1), 0 if parser.parse_args().zero else divisor)
"""
PLAIN_SCRIPT = "import torch\nx = torch.ones(2)\ntorch.svd(x)\n"


def parse_report(code, text=FAILURE, attachments=None):
    return read_report(f"torch 2.5.1\n```python\n{code}\n```\n\n```\n{text}\n```\n", attachments)


def list_changes(report):
    assert report.case, report.missing
    return [
        inference.value for inference in report.inferred if inference.field in ("arguments", "env", "script")
    ]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (f"$ python repro.py --zero\n{FAILURE}", ["--zero"]),
        (f"(env) u@h:~$ python3 -X faulthandler a/b.py --zero 2>&1 | tee log\n{FAILURE}", ["--zero"]),
        (f"$ python repro.py \\\n  --zero\n{FAILURE}", ["--zero"]),
        (f"I run python repro.py --zero and get this:\n{FAILURE}", ["--zero"]),
        (f"$ DIVISOR=0 UNUSED=1 python repro.py\n{FAILURE}", ["DIVISOR=0"]),
        (f"$ export DIVISOR=0\n$ python repro.py\n{FAILURE}", ["DIVISOR=0"]),
        (f"C:\\> set DIVISOR=0\nC:\\> python.exe repro.py\n{FAILURE}", ["DIVISOR=0"]),
        (f'PS C:\\> $env:DIVISOR = "0"; python .\\repro.py\n{FAILURE}', ["DIVISOR=0"]),
        (f"It happens with DIVISOR=0.\n{FAILURE}", ["DIVISOR=0"]),
        (f"$ python repro.py\n1\n$ python repro.py --zero\n{FAILURE}\n$ python repro.py -h", ["--zero"]),
        ("`python repro.py` works, but `python repro.py --zero` crashes.", ["--zero"]),
        ("python repro.py --zero  # no crash\nDIVISOR=0 python repro.py  # crashes", ["DIVISOR=0"]),
        (f"$ python repro.py\n{FAILURE}\n$ export DIVISOR=2\n$ python repro.py --zero\n1", []),
        (f"$ OMP_NUM_THREADS=1 python repro.py\n1\n$ python repro.py\n{FAILURE}", []),
        ("$ python repro.py\n$ OMP_NUM_THREADS=1 python repro.py", ["OMP_NUM_THREADS=1"]),
        (f"$ python -m pip install torch\n{FAILURE}\nIt works with DIVISOR=2.", []),
    ],
)
def test_failing_command_is_applied(text, expected):
    report = parse_report(SCRIPT, text)
    assert list_changes(report) == expected
    assert report.case.get("env", {}) == dict(change.split("=") for change in expected if "=" in change)
    assert ("['--zero']" in report.case["files"]["repro.py"]) == ("--zero" in expected)


@pytest.mark.parametrize(
    "text",
    [
        "$ python repro.py\n$ python repro.py --zero",
        f"$ DIVISOR=$N python repro.py\n{FAILURE}",
        f"$ python repro.py --zero <size>\n{FAILURE}",
        f"$ python repro.py /data/net.pt\n{FAILURE}",
        f"$ python repro.py 'unclosed\n{FAILURE}",
        f"Pass --zero to see it.\n{FAILURE}",
        f"{FAILURE}\nFor now I use DIVISOR=2.",
    ],
)
def test_unresolved_command_prevents_case_only_if_script_reads_it(text):
    report = parse_report(SCRIPT, text)
    assert report.case is None
    assert "command line" in report.missing[0]
    assert list_changes(parse_report(PLAIN_SCRIPT, text)) == []


def test_path_argument_is_mapped_to_attachment():
    code = "import sys, torch\ntorch.load(sys.argv[1])"
    report = parse_report(code, f"$ python repro.py /data/net.pt\n{FAILURE}", {"net.pt": b"\0"})
    assert list_changes(report) == ["net.pt"]


@pytest.mark.parametrize(("process_arguments", "expected"), [([], "it's\n"), (["child"], "child\n")])
def test_inserted_arguments_do_not_override_process_arguments(process_arguments, expected):
    code = insert_arguments("from __future__ import annotations\nimport sys\nprint(sys.argv[1])", ("it's",))
    assert subprocess.check_output([sys.executable, "-c", code, *process_arguments], text=True) == expected


@pytest.mark.parametrize(
    "code",
    [
        "# torch.qr(x)  # crashes",
        "# This segfaults:\n# torch.qr(x)\nprint(1)",
        "# torch.qr(x)\n# ^ crashes",
        "# torch.qr(x) -> SIGSEGV",
        "# torch.qr(x)  # uncomment to crash",
        "for _ in range(2):\n    print(1)\n    # torch.qr(x)  # crashes",
    ],
)
def test_commented_out_crash_is_enabled(code):
    report = parse_report(PLAIN_SCRIPT + code)
    assert list_changes(report) == ["torch.qr(x)"]
    indent = "    " if code.startswith("for") else ""
    assert f"\n{indent}torch.qr(x)\n" in report.case["files"]["repro.py"]


@pytest.mark.parametrize(
    "code",
    [
        "# torch.qr(x)  # crashes\n# torch.lu(x)  # crashes",
        "# n = 0  # crashes\nn = 1\ntorch.eye(n)",
        "# y = x[:0]\n# torch.qr(y)  # crashes",
        "# torch.qr(\n#     x,\n# )  # crashes",
    ],
)
def test_ambiguous_commented_out_crash_prevents_case(code):
    report = parse_report(PLAIN_SCRIPT + code)
    assert report.case is None
    assert "commented out" in report.missing[0]


@pytest.mark.parametrize(
    "code",
    [
        "# torch.qr(x)",
        "# torch.qr(x)  # does not crash",
        "# torch.set_num_threads(1)  # avoids the crash",
        "torch.lu(x)  # crashes\n# torch.qr(x)  # crashes",
        "# svd(x) crashes on a vector",
    ],
)
def test_other_comments_are_not_enabled(code):
    assert list_changes(parse_report(PLAIN_SCRIPT + code)) == []


def test_commented_out_java_crash_prevents_case():
    code = "INDArray x = Nd4j.ones(2, 2);\nx.mmul(x);\n// x.reshape(0);"
    assert read_report(f"```java\n{code} // crashes\n```").case is None
    assert read_report(f"```java\n{code}\n```").case
