"""Tests, on real trials, whether a validation error is at or before the call that crashed."""

import pytest

from crashlab.domain.evidence import Evidence
from crashlab.signatures import classify_crash, find_rejection
from crashlab_worker.trials.verification.failure_positions import locate_crash, locate_reported_crash
from crashlab_worker.trials.verification.validation_failures import (
    list_caught_failures,
    list_validation_failures,
)
from tests.fixtures.onnx_scripts import PRELUDE
from tests.fixtures.python_frameworks import ONNX_RUNTIME

# The case's variables select the behaviour, as a release would.
SCRIPT = f"""{PRELUDE}import os
gather(int(os.environ.get("FIRST", 0)))
eval(os.environ.get("CALL", "divide(1)"))
gather(int(os.environ.get("LAST", 0)))
"""
CALL_LINE = PRELUDE.count("\n") + 3
DIRECT_SCRIPT = SCRIPT.replace('eval(os.environ.get("CALL", "divide(1)"))', "divide(0)")


@pytest.fixture(scope="module")
def crash_trial(run_case_trial):
    return run_case_trial(ONNX_RUNTIME, script=DIRECT_SCRIPT)


@pytest.mark.parametrize(
    ("env", "is_rejection"),
    [
        ({"FIRST": "9"}, True),
        ({"CALL": "gather(9)"}, True),
        ({"LAST": "9"}, False),
        ({"CALL": "ort.divide(0)"}, False),
        ({"CALL": "create_session('Div').run(None, {}, size=1)"}, False),
        ({"CALL": "np.zeros(3).reshape(2)"}, False),
    ],
    ids=["before", "at", "after", "missing API", "changed signature", "NumPy error"],
)
def test_only_validation_error_up_to_crashing_call_is_rejection(
    run_case_trial, crash_trial, env, is_rejection
):
    position = locate_crash(crash_trial)
    assert position[0] == CALL_LINE
    failures = list_validation_failures(run_case_trial(ONNX_RUNTIME, script=SCRIPT, env=env))
    # `gather` stands for a `divide` that validates its input, so only the outermost line is compared.
    assert bool(find_rejection(failures, crash_trial.signature, position[:1])) == is_rejection


def test_caught_validation_error_is_listed_unless_another_error_was_caught(run_case_trial):
    script = f"{PRELUDE}try:\n    gather(9)\nexcept Exception as error:\n    print(error)\n"
    (failure,) = list_validation_failures(run_case_trial(ONNX_RUNTIME, script=script))
    assert (failure.is_caught, failure.position[0]) == (True, PRELUDE.count("\n") + 2)
    script += "try:\n    ort.divide(0)\nexcept Exception as error:\n    print(error)\n"
    assert list_validation_failures(run_case_trial(ONNX_RUNTIME, script=script)) == ()


def test_failure_caught_before_crash_equals_that_of_passing_trial(run_case_trial):
    script = f"""{PRELUDE}import os
try:
    gather(9)
except Exception as error:
    print(error)
divide(int(os.environ["DIVISOR"]))
"""
    crashed_trial, passed_trial = (
        run_case_trial(ONNX_RUNTIME, script=script, env={"DIVISOR": divisor}) for divisor in "01"
    )
    (failure,) = list_validation_failures(passed_trial)
    assert crashed_trial.signature
    assert list_caught_failures(crashed_trial) == (failure,)


def test_reported_lines_are_used_only_if_they_match_script(crash_trial):
    def locate(report_text):
        return locate_reported_crash(classify_crash(Evidence(report_text)), report_text, crash_trial)

    report_text = crash_trial.execution.output
    assert locate(report_text) == locate_crash(crash_trial)
    assert locate(report_text.replace(f"line {CALL_LINE} in <module>", "line 5 in <module>")) == ()
