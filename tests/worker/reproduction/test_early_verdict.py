"""Tests that a verdict is reported before later reruns only if they cannot change it."""

import pytest

from crashlab_worker.reproduction.early_verdict import report_early_verdict
from crashlab_worker.reproduction.reproduce import reproduce_case
from crashlab_worker.reproduction.results.builder import build_result
from tests.fixtures.trials import StubExecutor, resolve_script_case

NATIVE_STACK = """Program received signal SIGSEGV, Segmentation fault.
#0  0x00007fffd4a1b2c3 in onnxruntime::GatherCopyData () from /opt/libonnxruntime.so
"""


def test_crash_is_reported_once_and_before_native_stack_rerun():
    executor, trial_counts = StubExecutor("segfault", "pass"), []
    executor.is_debugger_enabled = True
    executor.on_verdict = lambda verdict: trial_counts.append((verdict.verdict, len(executor.reuse_modes)))
    reproduction = reproduce_case(resolve_script_case(trials=1), executor, reports_verdict=True)
    report_early_verdict(reproduction, executor, has_diagnostics=True)
    assert (trial_counts, len(reproduction.trials)) == ([("crashed", 1)], 2)
    assert build_result(reproduction).verdict == "crashed"


def test_verdict_is_not_reported_if_no_trial_follows():
    executor = StubExecutor("segfault")
    reproduce_case(resolve_script_case(trials=1), executor, reports_verdict=True)
    assert executor.early_verdicts == []


@pytest.mark.parametrize("has_diagnostics", [False, True])
@pytest.mark.parametrize(
    ("execution_name", "fields"),
    [("pass", {}), ("timeout", {"limits": {"timeout": 1}}), ("segfault", {"report": NATIVE_STACK})],
    ids=["pass", "timeout", "crash that may yet match"],
)
def test_verdict_that_may_change_is_not_reported(execution_name, fields, has_diagnostics):
    executor = StubExecutor(execution_name)
    reproduction = reproduce_case(resolve_script_case(trials=1, **fields), executor)
    report_early_verdict(reproduction, executor, has_diagnostics)
    assert executor.early_verdicts == []
