"""A logged op has no operand values, so its random integers must not give a match."""

from dataclasses import replace

import pytest

from crashlab.domain.evidence import ExitStatus
from crashlab.primitives.progress import Progress
from crashlab.validation.submissions import validate_submission
from crashlab_worker.completion import release_selection
from crashlab_worker.pipeline import run
from tests.fixtures.completion import PASS, TableExecutor

FAILURE_TEMPLATE = """Error at [/build/libnd4j/include/ops/declarable/generic/shape/reshape.cpp:231:0]:
Reshape: in case of empty arrays reshape must return empty array as well
Failed to calculate output shapes for op reshape. Attempted to execute with 2 inputs, 0 outputs, 0 targs and 0 iargs. \
Inputs: [(FLOAT,[0],c), ({dtype},[1],c)]. Please see above message (printed out from c++) for a possible cause of error.
java.lang.RuntimeException: Op validation failed
\tat org.nd4j.linalg.cpu.nativecpu.ops.NativeOpExecutioner.calculateOutputShape(NativeOpExecutioner.java:1781)
"""


class LoggedOpExecutor(TableExecutor):
    """Looks up each trial's execution by `op` for the logged op, and by `script` for a generated script."""

    def get_label(self, submission):
        return "op" if submission.case.op else "script"


@pytest.mark.parametrize(
    ("dtype", "failing_labels", "completion_budget", "expected"),
    [
        ("INT", ["op"], 0, "needs_info"),
        ("INT", ["op"], 60, "needs_info"),
        ("INT", ["op", "script"], 60, "reproduced"),
        ("FLOAT", ["op"], 0, "reproduced"),
    ],
)
def test_message_match_needs_valid_integer_operands(
    monkeypatch, dtype, failing_labels, completion_budget, expected
):
    output = FAILURE_TEMPLATE.format(dtype=dtype)
    failure = replace(PASS, status=ExitStatus(code=1), output=output)
    executor = LoggedOpExecutor(dict.fromkeys(failing_labels, failure))
    monkeypatch.setattr(run, "TrialExecutor", lambda *_: executor)
    monkeypatch.setattr(release_selection, "rank_releases", lambda *_: ())
    submission = validate_submission({"report": f"DL4J 1.0.0-beta5\n{output}"})
    result = run.run_case(submission, executor.host, Progress(), completion_budget=completion_budget).result
    assert (result.verdict, "script" in executor.labels) == (expected, bool(completion_budget))
