"""A pass says nothing about a crash inside a package that the reporter's code never calls."""

import pytest

from crashlab.intake.snippets.stack_packages import find_absent_package

FRAMES = [
    "torch/nn/functional.py:linear",
    "torchmetrics/metric.py:update",
    "lightning/loop.py:run",
    "fit.py:main",
]
REPORT = """\
onnxruntime 1.19.2 on Linux. This is roughly how the session is set up:

```python
import numpy as np
import onnxruntime
from onnx import TensorProto, helper

values = [helper.make_tensor_value_info(name, TensorProto.FLOAT, [2]) for name in "xy"]
graph = helper.make_graph([helper.make_node("Relu", ["x"], ["y"])], "relu", values[:1], values[1:])
model = helper.make_model(graph, ir_version=7, opset_imports=[helper.make_opsetid("", 13)])
onnxruntime.InferenceSession(model.SerializeToString()).run(None, {{"x": np.ones(2, "float32")}})
```

```
Traceback (most recent call last):
  File "/opt/env/site-packages/{path}", line 88, in run
RuntimeError: the session returned no outputs
```
"""


@pytest.mark.parametrize(
    ("frames", "code", "packages", "expected"),
    [
        (FRAMES, "import torch", ["torch==2.5.1"], "torchmetrics"),
        (FRAMES, "import lightning", ["lightning==2.4.0", "torchmetrics==1.6.0"], None),
        (FRAMES, "import torchmetrics", [], None),
        ([FRAMES[0], "IPython/core/shell.py:run_code", "fit.py:main"], "import torch", [], None),
        (["at::native::add", "org.nd4j.Nd4j.exec"], "import torch", [], None),
    ],
)
def test_only_unreachable_third_party_package_is_absent(frames, code, packages, expected):
    assert find_absent_package(frames, code, packages) == expected


@pytest.mark.parametrize(
    ("path", "expected_verdict"),
    [("rembg/session.py", "needs_info"), ("onnxruntime/capi/session.py", "not_reproduced")],
)
def test_pass_is_inconclusive_if_reported_stack_is_in_unused_package(run_submission, path, expected_verdict):
    result = run_submission({"report": REPORT.format(path=path), "trials": 1})
    assert result.verdict == expected_verdict, result.summary
