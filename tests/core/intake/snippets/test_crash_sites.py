"""Tests that a reported line contradicts a trial only if it identifies one statement unambiguously."""

import pytest

from crashlab.frameworks.registry import get_spec
from crashlab.intake.report_bundle import read_bundle
from crashlab.intake.snippets.crash_sites import is_other_statement

CODE = "import torch\nx = torch.ones(2, 2)\ny = torch.svd(x)\nprint(y)\ntorch.linalg.eigh(x)\n"
# Intake adds lines, so torch.svd is on line 5 of the trial's script.
TRIAL_CODE = f"import os\n\n{CODE}"


def format_dump(line_number, function="<module>", path="/home/u/bug.py"):
    return (
        f'Current thread 0x01 (most recent call first):\n  File "{path}", line {line_number} in {function}\n'
    )


def format_traceback(source):
    return f'Traceback (most recent call last):\n  File "bug.py", line 40, in <module>\n    {source}\nKeyError: 1'


@pytest.mark.parametrize(
    ("prose", "code", "stack", "expected"),
    [
        pytest.param("", CODE, format_dump(5), True, id="another framework call"),
        pytest.param("", CODE, format_traceback("torch.linalg.eigh(x)"), True, id="another quoted statement"),
        pytest.param("", CODE, format_traceback("y = torch.svd(x)"), False, id="the same quoted statement"),
        pytest.param("", CODE, format_dump(3), False, id="the same statement"),
        pytest.param("", CODE, format_dump(2), False, id="shifted to data creation"),
        pytest.param("", CODE, format_dump(4), False, id="shifted to print"),
        pytest.param("", CODE, format_dump(30), False, id="shifted past the end"),
        pytest.param("Crash in svd", CODE, format_dump(5), False, id="prose names the trial's call"),
        pytest.param("", CODE, format_dump(5, "main"), False, id="another function"),
        pytest.param("", CODE, format_dump(5, path="<stdin>"), False, id="interactive session"),
        pytest.param(
            "", CODE.replace("import torch", "import os"), format_dump(5), False, id="incomplete block"
        ),
    ],
)
def test_only_unambiguous_statement_contradicts_trial(prose, code, stack, expected):
    bundle = read_bundle(f"{prose}\n```python\n{code}```\n```\n{stack}\n```", {})
    output = format_dump(5, path="/tmp/case/repro.py")
    assert (
        is_other_statement(bundle, get_spec("pytorch").get_report_rules(), "repro.py", TRIAL_CODE, output)
        == expected
    )
