"""Tests the sample count and the selection of the deciding trial, with a stub executor."""

import pytest

from crashlab_worker.reproduction.reproduce import reproduce_case, run_additional_trial
from crashlab_worker.reproduction.results.builder import build_result
from crashlab_worker.reproduction.sampling import MAX_EXTRA_COLD_TRIAL_COUNT
from tests.fixtures.trials import StubExecutor, resolve_script_case


def test_last_of_several_trials_is_cold():
    executor = StubExecutor("pass", "pass", "pass")
    reproduction = reproduce_case(resolve_script_case(trials=3), executor)
    assert executor.reuse_modes == ["warm", "warm", "cold"]
    assert (reproduction.deciding_trial.is_warm, reproduction.sample_pass_count) == (False, 3)


@pytest.mark.parametrize(
    ("extra_results", "expected_verdict"),
    [
        (["pass"], "not_reproduced"),
        (["skip", "segfault"], "crashed"),
        (["skip"] * MAX_EXTRA_COLD_TRIAL_COUNT, "could_not_run"),
    ],
)
def test_final_cold_trial_that_skips_its_work_is_repeated(extra_results, expected_verdict):
    executor = StubExecutor("pass", "pass", "skip", *extra_results)
    reproduction = reproduce_case(resolve_script_case(trials=3), executor)
    assert build_result(reproduction).verdict == expected_verdict
    assert executor.reuse_modes[2:] == ["cold"] * (1 + len(extra_results))


def test_earlier_cold_pass_decides_if_last_trial_skips_its_work():
    # With a memory limit the first trial starts no warm runner.
    resolved_case = resolve_script_case(trials=2, limits={"memory": "1g"})
    result = build_result(reproduce_case(resolved_case, StubExecutor("pass", "skip")))
    assert (result.verdict, len(result.trials)) == ("not_reproduced", 2)


def test_no_trials_are_added_if_every_trial_skips_its_work():
    result = build_result(reproduce_case(resolve_script_case(trials=2), StubExecutor("skip", "skip")))
    assert (result.verdict, len(result.trials)) == ("could_not_run", 2)


def test_additional_crash_decides_without_modifying_original_reproduction():
    executor = StubExecutor("pass", "segfault")
    original_reproduction = reproduce_case(resolve_script_case(trials=1), executor)
    updated_reproduction, trial = run_additional_trial(original_reproduction, executor)
    assert updated_reproduction.deciding_trial is trial
    assert (build_result(original_reproduction).verdict, build_result(updated_reproduction).verdict) == (
        "not_reproduced",
        "crashed",
    )
