import textwrap

import pytest

from crashlab.intake.report_parser import read_report
from crashlab.patterns.normalization import normalize_log
from tests.core.signatures.samples import FAILED_CHECK, format_op_failure, format_traceback

NODE_ERROR = (
    "onnxruntime.capi.onnxruntime_pybind11_state.InvalidArgument: [ONNXRuntimeError] : 2 : INVALID_ARGUMENT : "
    "Non-zero status code returned while running Gather node. Name:'' Status Message: indices element out of "
    "data bounds, idx=9 must be within the inclusive range [-2,1]"
)
LOGS = {
    "Python": format_traceback(NODE_ERROR, "onnxruntime/capi/onnxruntime_inference_collection.py:run"),
    "long path": format_traceback(
        "ValueError: no rows in the batch", f"torch/{'nested/' * 15}functional.py:conv2d"
    ),
    "Java": format_op_failure(
        "conv1d", "could not create a descriptor for a dilated convolution forward primitive"
    ),
    "first line": f"{FAILED_CHECK} while the shape of the pooling window was being read from the input\n",
}


def wrap_line(line, width):
    """Wrap `line` as PowerShell does: after a space, or inside a word that is longer than `width`."""
    rows = [""]
    for word in line.split(" "):
        if rows[-1] and len(rows[-1]) + len(word) >= width:
            rows.append("")
        while len(word) >= width:
            rows[-1:], word = [word[:width], ""], word[width:]
        rows[-1] += f"{word} "
    return [*rows[:-1], rows[-1][:-1]]


def redirect_in_powershell(log, width, position="At line:1 char:1"):
    first_line, *other_lines = log.split("\n")
    category = f"+ CategoryInfo          : NotSpecified: ({first_line[:40]}:String) [], RemoteException"
    lines = [
        *wrap_line(f"python.exe : {first_line}", width),
        position,
        "+ python repro.py 2> log.txt",
        "+ ~~~~~~~~~~~~~~~~~~~~~~~~~~",
        *textwrap.wrap(category, width, initial_indent="    ", subsequent_indent="   "),
        "    + FullyQualifiedErrorId : NativeCommandError",
        " ",
        *(row for line in other_lines for row in wrap_line(line, width)),
    ]
    return "\r\n".join(lines)


@pytest.mark.parametrize("log", LOGS.values(), ids=LOGS)
@pytest.mark.parametrize("width", [79, 100, 119, 160])
@pytest.mark.parametrize("position", ["At line:1 char:1", r"In C:\work\run.ps1:3 Zeichen:1"])
def test_wrapped_log_is_restored(log, width, position):
    assert normalize_log(redirect_in_powershell(log, width, position)) == normalize_log(log)


@pytest.mark.parametrize("log", LOGS.values(), ids=LOGS)
def test_log_with_trimmed_lines_has_the_same_signature(log):
    trimmed_log = "\n".join(line.rstrip() for line in redirect_in_powershell(log, 119).split("\n"))
    wrapped_signature, expected = (
        read_report(f"It fails.\n```\n{text}```\n").signature for text in (trimmed_log, log)
    )
    assert wrapped_signature == expected


def test_text_outside_the_log_code_block_is_unchanged():
    script = f"```python\nshape = [{'1, ' * 36}\n2]\n```\n"
    assert normalize_log(f"```\n{redirect_in_powershell(LOGS['Python'], 119)}```\n{script}").endswith(script)
