"""Tests the rerun loop's failure and cancellation handling (rule 10 of docs/verdicts.md), with a stub executor."""

import pytest

from crashlab.primitives.errors import CouldNotRunError, RunCancelledError
from crashlab_worker.diagnostics.memory_checkers.checked_trial import CheckedTrial
from crashlab_worker.reproduction.reproduce import reproduce_case
from crashlab_worker.reproduction.reruns import memory_check
from crashlab_worker.reproduction.results.builder import build_finished_run, build_result
from crashlab_worker.sandbox.backends.interface import SandboxLostError
from tests.fixtures.trials import OP_ERROR, StubExecutor, resolve_script_case

OP_REPORT = f"onnxruntime 1.19.2 on Linux\n\n{OP_ERROR}\n"
SEGFAULT_REPORT = "onnxruntime 1.19.2 on Linux\n\nSegmentation fault (core dumped)\n"
HOST_OOM_REPORT = (
    "onnxruntime 1.19.2 on Linux\n\nterminate called after throwing an instance of 'std::bad_alloc'\n"
)
SANDBOX_ERROR = SandboxLostError("The sandbox exited.")


def reproduce_with_results(results, **fields):
    """Return the reproduction of a one-trial case whose trials have exactly `results`."""
    executor = StubExecutor(*results)
    reproduction = reproduce_case(resolve_script_case(trials=1, **fields), executor)
    assert not executor.remaining_results
    return reproduction


def test_cancellation_during_rerun_keeps_crash_and_its_log():
    finished_run = build_finished_run(
        reproduce_with_results(["oom_kill", RunCancelledError()], limits={"memory": "1g"})
    )
    result = finished_run.result
    assert (result.verdict, result.signature.kind, result.stopped) == ("crashed", "oom_killed", True)
    assert list(finished_run.artifacts) == ["trial-1.log"]


def test_cancellation_skips_later_policies():
    result = build_result(reproduce_with_results(["oom_kill", RunCancelledError()], report=OP_REPORT))
    assert (len(result.trials), result.stopped) == (1, True)


@pytest.mark.parametrize("error", [SANDBOX_ERROR, RunCancelledError()], ids=["sandbox lost", "cancelled"])
def test_failed_rerun_with_raised_limits_keeps_first_trial(error):
    result = build_result(reproduce_with_results(["timeout", error], report=OP_REPORT))
    assert (result.verdict, [trial.outcome for trial in result.trials]) == ("timed_out", ["timed_out"])
    assert "A rerun with raised limits could not be tried" in result.summary
    assert result.stopped == isinstance(error, RunCancelledError)


def test_failed_rerun_does_not_skip_later_policies():
    result = build_result(reproduce_with_results(["oom_kill", SANDBOX_ERROR, "op_error"], report=OP_REPORT))
    assert (result.verdict, result.trials[-1].purpose) == ("reproduced", "with raised limits")


def test_trial_with_raised_limits_gets_earlier_policies():
    result = build_result(
        reproduce_with_results(["timeout", "oom_kill", "pass", "op_error"], report=OP_REPORT)
    )
    purposes = [trial.purpose for trial in result.trials]
    assert purposes == [None, "with raised limits", "with allocations limited", "with raised limits"]
    assert (result.verdict, result.environment.limits.memory) == ("reproduced", StubExecutor.max_memory_bytes)


@pytest.mark.parametrize("error", [SANDBOX_ERROR, RunCancelledError()], ids=["sandbox lost", "cancelled"])
def test_pass_is_not_a_verdict_until_required_rerun_completes(error):
    with pytest.raises(type(error)):
        reproduce_with_results(["pass", error], report=HOST_OOM_REPORT)


@pytest.mark.parametrize("error", [SANDBOX_ERROR, RunCancelledError()], ids=["sandbox lost", "cancelled"])
def test_linux_pass_reports_that_windows_build_was_not_run(error):
    result = build_result(
        reproduce_with_results(["pass", error], report=OP_REPORT.replace("Linux", "Windows 11"))
    )
    assert (result.verdict, result.environment.os) == ("not_reproduced", "linux")
    assert "the Windows build could not be tried" in result.summary


def raise_checker_error(*_):
    raise CouldNotRunError("No C compiler is available.")


def return_unchecked_trial(_executor, _submission, trial):
    return CheckedTrial(trial.to_not_run("No C compiler is available."), None, trial.limits)


@pytest.mark.parametrize("check_memory", [raise_checker_error, return_unchecked_trial])
def test_pass_reports_that_memory_checker_could_not_run(monkeypatch, check_memory):
    monkeypatch.setattr(memory_check, "check_memory", check_memory)
    result = build_result(reproduce_with_results(["pass"], report=SEGFAULT_REPORT))
    expected_difference = "the memory checker could not be tried (No C compiler is available)"
    assert (result.verdict, result.differences) == ("not_reproduced", [expected_difference])
    assert expected_difference in result.summary
    assert not result.findings.memory_checked


def test_successful_memory_check_clears_earlier_failure(monkeypatch):
    monkeypatch.setattr(memory_check, "check_memory", raise_checker_error)
    reproduction = reproduce_with_results(["pass"], report=SEGFAULT_REPORT)
    monkeypatch.setattr(
        memory_check,
        "check_memory",
        lambda _executor, _submission, trial: CheckedTrial(trial, None, trial.limits),
    )
    result = build_result(memory_check.run_memory_check(reproduction, StubExecutor()))
    assert (result.differences, result.findings.memory_checked) == ([], True)
