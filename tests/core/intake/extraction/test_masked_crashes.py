"""Scripts that would pass if run as pasted, although the reported failure exists."""

import subprocess
import sys

import pytest

from crashlab.intake.report_parser import read_report
from crashlab.intake.snippets.exception_handlers import add_python_rethrow
from crashlab.languages.java.parser import parse_java

SHAPE_ERROR = "RuntimeError: mat1 and mat2 shapes cannot be multiplied (1x7 and 9x2)"


def extract_script(text):
    case = read_report(text).case
    return case["files"][case["script"]]


@pytest.mark.parametrize(
    "handler", ["except Exception as e:\n    print(e)", "except: pass", "except ValueError:\n\tprint('é')"]
)
@pytest.mark.parametrize(("message", "status"), [("bad shape here", 1), ("something else", 0)])
def test_handler_reraises_only_the_reported_error(handler, message, status):
    code = add_python_rethrow(f"try:\n    raise ValueError('{message}')\n{handler}\n", "bad shape")
    process = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=False)
    assert (process.returncode, f"ValueError: {message}" in process.stderr) == (status, bool(status))


def test_rethrow_is_listed_as_inferred():
    code = "try:\n    torch.ones(1, 7) @ torch.ones(9, 2)\nexcept Exception as e:\n    print(e)\n"
    report = read_report(f"import torch\n{code}{SHAPE_ERROR}")
    assert [inference.value for inference in report.inferred] == ['rethrows "shapes cannot be multiplied"']


def test_java_handler_rethrows_reported_op_failure():
    script = extract_script(
        "try {\n    Nd4j.rand(2, 3).mmul(Nd4j.rand(2, 3));\n} catch (Exception e) { e.printStackTrace(); }\n"
        "java.lang.RuntimeException: Op [matmul] execution failed\n\tat org.nd4j.A.b(A.java:1)"
    )
    assert 'contains("matmul")) throw new RuntimeException(e);' in script
    assert not parse_java(script.encode()).has_error


def test_final_repl_expression_is_preserved():
    script = extract_script(">>> import torch\n>>> x = torch.ones(3)\n>>> torch.svd(x).U.shape\nKilled")
    assert "torch.svd(x).U.shape" in script


def test_unittest_main_is_appended_for_test_case():
    code = "import unittest\nclass T(unittest.TestCase):\n    def test(self):\n        torch.ones(0).svd()\n"
    assert extract_script(code).endswith("unittest.main()\n")


@pytest.mark.parametrize(
    ("trailing_code", "question"),
    [
        ("x = torch.randn(3)", "The code that calls `fault`"),
        (
            "fault(torch.ones(1))\n# fault(empty)  # uncomment to crash\nprint(1)",
            "as it is when it fails",
        ),
    ],
)
def test_script_that_never_reaches_crash_yields_no_case(trailing_code, question):
    report = read_report(
        f"```\nimport torch\ndef fault(x):\n    return torch.svd(x)\n{trailing_code}\n```\nSIGSEGV"
    )
    assert report.case is None
    assert question in report.missing[0]


def test_absolute_output_path_is_made_relative():
    script = extract_script(
        'import torch\ntorch.save(torch.ones(1), "/home/me/a.pt")\ntorch.load("/home/me/a.pt")'
    )
    assert 'torch.load("a.pt")' in script


def test_source_line_of_truncated_traceback_is_not_extracted():
    script = extract_script(
        f"```\nimport torch\ntorch.ones(3).svd()\n```\n```\n    return F.linear(x,\n{SHAPE_ERROR}\n```"
    )
    assert "linear" not in script


def test_failed_allocation_shape_is_not_input_shape():
    config = '[{"layer": "Linear", "args": [4, 9000]}]'
    report = read_report(f"{config}\nPyTorch: OOM when allocating tensor with shape[4,9000]")
    assert "inputs" not in (report.case or {})
    assert not any(inference.field == "inputs" for inference in report.inferred)
