"""Provenance, inferred releases, crash rates and verdict retention, on real frameworks."""

import pytest

from crashlab.domain.findings import TriagePlan
from crashlab.primitives.progress import Progress
from crashlab.settings.schema import Settings
from crashlab.validation.submissions import validate_submission
from crashlab_worker.host.host import Host
from crashlab_worker.pipeline.run import run_case
from crashlab_worker.triage.steps.registry import TRIAGE_STEPS, TriageStep
from crashlab_worker.trials.executor import TrialExecutor
from tests.fixtures.python_frameworks import ONNX_RUNTIME

DIVIDE_TEMPLATE = """import os
import numpy as np
import onnxruntime
from onnx import TensorProto, helper

a, b, y = (helper.make_tensor_value_info(name, TensorProto.INT32, None) for name in "aby")
graph = helper.make_graph([helper.make_node("Div", ["a", "b"], ["y"])], "graph", [a, b], [y])
model = helper.make_model(graph, ir_version=7, opset_imports=[helper.make_opsetid("", 13)])
session = onnxruntime.InferenceSession(model.SerializeToString())
print(session.run(None, {{"a": np.int32([8, 6]), "b": np.int32({divisors})}}))
"""
CRASHING_SCRIPT, PASSING_SCRIPT = (
    DIVIDE_TEMPLATE.format(divisors="[2, 0]"),
    DIVIDE_TEMPLATE.format(divisors="[2, 1]"),
)
STATUS_ONLY_OUTPUT = "Floating point exception (core dumped)\n"
RESHAPE_FAILURE = (
    "o.n.l.c.n.o.NativeOpExecutioner - Failed to calculate output shapes for op reshape. Attempted to execute with "
    "2 inputs, 0 outputs, 0 targs and 0 iargs. Inputs: [(FLOAT,[0],c), (INT,[1],c)]. - Please see above message\n"
    "java.lang.RuntimeException: Op validation failed\n"
)


def build_report_fields(code, output=STATUS_ONLY_OUTPUT):
    return {"report": f"onnxruntime 1.19.2 on Linux\n\n```python\n{code}```\n\n```\n{output}```\n"}


def test_only_reporter_code_matches_by_status(run_submission):
    reporter_result, submitted_result = (
        run_submission(build_report_fields(CRASHING_SCRIPT)),
        run_submission({**ONNX_RUNTIME, "script": CRASHING_SCRIPT, "report": STATUS_ONLY_OUTPUT}),
    )
    assert (reporter_result.verdict, reporter_result.match) == ("reproduced", "status")
    assert (submitted_result.verdict, submitted_result.match) == ("crashed", None)


def test_different_signal_is_not_a_status_match(run_submission):
    assert (
        run_submission(build_report_fields(CRASHING_SCRIPT, "Segmentation fault (core dumped)\n")).verdict
        == "different_crash"
    )


@pytest.mark.parametrize("version", ["DL4J 1.0.0-M2.1\n", ""], ids=["stated release", "inferred release"])
def test_op_error_with_invented_operand_needs_info(run_submission, version):
    result = run_submission({"report": version + RESHAPE_FAILURE})
    assert (result.verdict, result.signature) == ("needs_info", None), result.summary
    assert result.missing


def test_triage_skips_op_error_with_invented_operand(host):
    submission = validate_submission({"report": f"DL4J 1.0.0-M2.1\n{RESHAPE_FAILURE}"})
    result = run_case(submission, host, Progress(), TriagePlan(only=["rate"])).result
    assert (result.verdict, result.findings.rate, list(result.findings.skipped)) == (
        "needs_info",
        None,
        ["rate"],
    )


def test_ordinary_error_on_inferred_release_needs_info(run_submission):
    script = "Nd4j.ones(2, 3).mmul(Nd4j.ones(2, 3));\n"
    result = run_submission(
        {"framework": "dl4j", "script": script, "report": "Segmentation fault (core dumped)\n"}
    )
    assert (result.verdict, "was inferred" in result.summary) == ("needs_info", True), result.summary


def test_rate_based_trials_continue_after_skipped_work(run_submission, numbered_trials):
    script = CRASHING_SCRIPT.replace(
        "import numpy", "if os.environ['TRIAL'] < '5':\n    raise SystemExit\nimport numpy"
    )
    result = run_submission(
        {**ONNX_RUNTIME, "script": script, "report": f"It crashes every other run.\n{STATUS_ONLY_OUTPUT}"}
    )
    assert (result.verdict, result.trials[4].status) == ("crashed", "SIGFPE")


def test_pass_summary_states_excluded_crash_rate(run_submission):
    result = run_submission(
        {
            **ONNX_RUNTIME,
            "script": PASSING_SCRIPT,
            "report": f"It crashes every other run.\n{STATUS_ONLY_OUTPUT}",
        }
    )
    assert (result.verdict, len(result.trials)) == ("not_reproduced", 7)
    assert result.summary.endswith("That rules out a crash in 49% of runs or more.")


def test_warm_passes_are_not_a_verdict_if_cold_trials_skip_their_work(run_submission, numbered_trials):
    script = PASSING_SCRIPT.replace(
        "import numpy", "if os.environ['TRIAL'] != '1':\n    raise SystemExit\nimport numpy"
    )
    result = run_submission({**ONNX_RUNTIME, "script": script, "trials": 2})
    assert (result.verdict, result.trials[0].outcome) == ("could_not_run", "passed")
    assert "exited early at line 3" in result.summary


def test_crash_is_kept_when_its_rerun_cannot_run(run_submission, numbered_trials, failing_trial_numbers):
    failing_trial_numbers.add(2)
    result = run_submission(
        {
            **ONNX_RUNTIME,
            "script": f"{PASSING_SCRIPT}np.ones(1 << 30, 'uint8')\n",
            "limits": {"memory": "512m"},
        }
    )
    assert (result.verdict, result.signature.kind) == ("crashed", "oom_killed")


def test_rare_crash_found_by_triage_gets_reruns(host, numbered_trials):
    script = f"{PASSING_SCRIPT}if os.environ['TRIAL'] != '1':\n    np.ones(1 << 30, 'uint8')\n"
    submission = validate_submission(
        {**ONNX_RUNTIME, "script": script, "limits": {"memory": "512m"}, "trials": 1}
    )
    result = run_case(submission, host, Progress(), TriagePlan(only=["rate"])).result
    assert (result.signature.kind, result.signature.requested_bytes) == ("host_oom", 1 << 30)


def test_triage_step_error_keeps_verdict_and_other_findings(host, monkeypatch):
    failing_step = TriageStep("switches", 1, lambda context: {}["missing"])
    monkeypatch.setattr("crashlab_worker.triage.pipeline.TRIAGE_STEPS", [TRIAGE_STEPS[0], failing_step])
    submission = validate_submission({**ONNX_RUNTIME, "script": CRASHING_SCRIPT})
    result = run_case(submission, host, Progress(), TriagePlan(only=["rate", "switches"])).result
    assert (result.verdict, result.findings.rate.crashed) == ("crashed", 5)
    assert "KeyError" in result.findings.skipped["switches"]


def test_cancelled_triage_keeps_verdict_findings_and_logs(host):
    progress = Progress(
        lambda message: message.startswith("The case crashed in 5 of 5") and progress.cancellation.cancel()
    )
    finished_run = run_case(
        validate_submission({**ONNX_RUNTIME, "script": CRASHING_SCRIPT}), host, progress, TriagePlan()
    )
    result = finished_run.result
    assert (result.verdict, result.stopped, result.findings.rate.crashed) == ("crashed", True, 5)
    assert result.findings.skipped["releases"] == "the run was cancelled"
    assert "trial-1.log" in finished_run.artifacts


def test_reported_arguments_and_variables_are_passed_to_trial(run_submission):
    code = "import sys\n" + DIVIDE_TEMPLATE.format(
        divisors="[2, len(sys.argv) + int(os.getenv('OFFSET', 1))]"
    )
    result = run_submission(
        build_report_fields(code, f"$ OFFSET=-2 python repro.py --zero\n{STATUS_ONLY_OUTPUT}")
    )
    assert (result.verdict, [inference.value for inference in result.inferred]) == (
        "reproduced",
        ["--zero", "OFFSET=-2"],
    )


@pytest.mark.parametrize(
    ("line_number", "expected"), [(9, "crashed"), (10, "reproduced"), (14, "reproduced")]
)
def test_stack_at_different_statement_is_not_a_status_match(run_submission, line_number, expected):
    stack = (
        f'Current thread 0x01 (most recent call first):\n  File "bug.py", line {line_number} in <module>\n'
    )
    result = run_submission(
        build_report_fields(CRASHING_SCRIPT, f"Fatal Python error: Floating point exception\n\n{stack}")
    )
    assert result.verdict == expected, result.summary


INCOMPLETE_CUDA_REPORT = """PyTorch version: 2.5.1

```python
import torch

matrix = torch.zeros(size, size, device="cuda")
print(torch.linalg.cholesky(matrix))
```

```
Traceback (most recent call last):
  File "train.py", line 4, in <module>
    print(torch.linalg.cholesky(matrix))
torch._C._LinAlgError: linalg.cholesky: The factorization could not be completed because the input is not \
positive-definite (the leading minor of order 1 is not positive-definite).
```
"""


def test_incomplete_cuda_code_is_completed_for_cpu_result(host):
    plan = TriagePlan(only=["rate"])
    result = run_case(validate_submission({"report": INCOMPLETE_CUDA_REPORT}), host, Progress(), plan).result
    assert result.verdict == "could_not_run", result.summary
    assert result.cpu_result.verdict == "reproduced"
    assert "may not share that fault" in result.summary


def test_summary_reports_completion_budget_timeout(host):
    submission = validate_submission({"report": INCOMPLETE_CUDA_REPORT})
    result = run_case(submission, host, Progress(), completion_budget=0.001).result
    assert result.verdict == "needs_info"
    assert "ran out of time" in result.summary


def test_trial_runs_cold_after_idle_runner_is_evicted():
    submission = validate_submission({**ONNX_RUNTIME, "script": PASSING_SCRIPT, "limits": {"memory": "1g"}})
    with (
        Host(Settings.load(memory="1g")) as host,
        TrialExecutor(host, Progress()) as first_executor,
        TrialExecutor(host, Progress()) as second_executor,
    ):
        assert first_executor.run_trial(submission, "warm").is_warm
        assert first_executor.run_trial(submission, "ready").is_warm
        second_executor.run_trial(submission, "cold")
        after_eviction = first_executor.run_trial(submission, "ready")
    assert (after_eviction.outcome_name, after_eviction.is_warm) == ("passed", False)
