"""Tests that a search gets the same results with speculation as without, with a plain function as the sandbox."""

import itertools
import json
import random
import threading
from dataclasses import replace
from operator import methodcaller

import pytest

from crashlab.cases.resolution import resolve_case
from crashlab.domain.evidence import ExitStatus
from crashlab.domain.findings import TriagePlan
from crashlab.primitives.errors import CouldNotRunError, InvalidScriptError, RunCancelledError
from crashlab.primitives.progress import Progress
from crashlab.validation.submissions import validate_submission
from crashlab_worker.reproduction.reproduce import reproduce_case
from crashlab_worker.triage.pipeline import run_triage
from crashlab_worker.trials.executor import TrialExecutor
from crashlab_worker.trials.speculation import admission
from tests.fixtures import trials
from tests.fixtures.simulated_host import SimulatedHost, simulate_sandboxes

CASE = validate_submission(
    {"framework": "dl4j", "version": "1.0.0-beta7", "op": "matmul", "inputs": ["40x30", "30x20"], "steps": 9}
)
# Not a memory fault, for which the steps would install the memory checker.
EXECUTIONS = {
    **trials.EXECUTIONS,
    "crash": replace(trials.EXECUTIONS["pass"], status=ExitStatus(signal="SIGFPE")),
}
RUN_CASE = methodcaller("run_trial", CASE)
TIMEOUT_SECONDS = 30


@pytest.fixture(autouse=True)
def _simulated_sandboxes():
    with simulate_sandboxes() as monkeypatch:
        monkeypatch.setattr("crashlab_worker.triage.pipeline.build_export_bundle", lambda *_: None)
        monkeypatch.setattr("crashlab_worker.triage.steps.reduce.iter_program_sources", lambda *_: ())
        yield


def create_simulation(seed):
    """Return a function that gives `CASE` a crash, and each of its variants a fixed, arbitrary outcome."""

    def simulate(submission, progress):
        if submission == CASE:
            return EXECUTIONS["crash"]
        generator = random.Random(json.dumps([seed, submission.case.to_dict()], sort_keys=True))
        name = generator.choice(["crash", "crash", "pass", "pass", "timeout", "compile_error"])
        if name == "compile_error":
            raise InvalidScriptError("compilation failed")
        return EXECUTIONS[name]

    return simulate


def triage_case(host, progress=None):
    """Return the findings without their duration, the progress messages, and whether the run was cancelled."""
    messages = []
    with TrialExecutor(host, replace(progress or Progress(), report=messages.append)) as executor:
        reproduction = reproduce_case(resolve_case(CASE, None), executor)
        outcome = run_triage(
            reproduction, executor, TriagePlan(only=("rate", "switches", "reduce", "releases"))
        )
    assert host.running_count == 0
    return outcome.findings.model_dump(exclude={"seconds"}), messages, outcome.reproduction.is_cancelled


@pytest.mark.parametrize("seed", range(8))
def test_parallel_triage_equals_serial_triage(seed, caplog):
    serial_host = SimulatedHost(create_simulation(seed), core_count=1)
    parallel_host = SimulatedHost(create_simulation(seed), core_count=2 + seed % 3)
    findings, *_ = expected = triage_case(serial_host)
    assert triage_case(parallel_host) == expected
    assert (findings.get("skipped"), caplog.records) == (None, [])
    assert serial_host.speculative_job_count == 0 < parallel_host.speculative_job_count
    # The search never waits for a core, so a job may still be running when the search resumes.
    assert 1 < parallel_host.max_running_count <= parallel_host.core_count + 1


def test_parallel_trials_have_as_many_cores_as_deciding_trial():
    host = SimulatedHost(create_simulation(0), core_count=8)
    triage_case(host)
    assert host.max_running_count > 1
    assert set(host.job_core_counts) == {8}


def test_overloaded_speculative_job_is_repeated_by_search():
    def simulate(submission, progress):
        if threading.current_thread() is not search_thread:
            return replace(EXECUTIONS["timeout"], stop_reason="overload")
        return create_simulation(1)(submission, progress)

    search_thread = threading.current_thread()
    assert triage_case(SimulatedHost(simulate, 3)) == triage_case(SimulatedHost(simulate, 1))


def test_triage_is_serial_without_free_slots():
    host = SimulatedHost(create_simulation(0), core_count=4, slot_count=0)
    assert triage_case(host) == triage_case(SimulatedHost(create_simulation(0), core_count=1))
    assert (host.speculative_job_count, host.max_running_count) == (0, 1)


@pytest.mark.parametrize("error", [RunCancelledError(), CouldNotRunError("The sandbox exited.")])
def test_preempted_or_lost_speculative_job_is_repeated_by_search(error):
    def simulate(submission, progress):
        if threading.current_thread() is not search_thread:
            raise error
        return create_simulation(1)(submission, progress)

    search_thread = threading.current_thread()
    assert triage_case(SimulatedHost(simulate, 3)) == triage_case(SimulatedHost(simulate, 1))


def test_cancellation_stops_every_job_and_keeps_findings():
    def simulate(submission, progress):
        if submission != CASE:
            run_progress.cancellation.cancel()
            assert progress.cancellation.wait(TIMEOUT_SECONDS)
            raise RunCancelledError
        return EXECUTIONS["crash"]

    run_progress = Progress()
    findings, _, is_cancelled = triage_case(SimulatedHost(simulate, 4), run_progress)
    assert (is_cancelled, findings["rate"]["crashed"]) == (True, 5)


@pytest.mark.parametrize("seed", range(5))
def test_repeats_are_distinct_executions(seed):
    generator, execution_numbers, outputs = random.Random(seed), itertools.count(), []
    host = SimulatedHost(lambda *_: replace(EXECUTIONS["pass"], output=str(next(execution_numbers))), 4)
    with TrialExecutor(host, Progress()) as executor:
        for _ in range(6):
            with executor.open_speculation() as scope:
                scope.start_repeats(RUN_CASE, generator.randint(5, 9))
                outputs += [RUN_CASE(executor).execution.output for _ in range(generator.randint(1, 9))]
    assert len(set(outputs)) == len(outputs)
    assert host.speculative_job_count


def test_search_takes_result_of_finished_task_without_executing_job():
    host, is_finished = SimulatedHost(lambda *_: EXECUTIONS["crash"], 2), threading.Event()
    with TrialExecutor(host, Progress()) as executor, executor.open_speculation() as scope:
        scope.start_task(lambda other_executor: (RUN_CASE(other_executor), is_finished.set()))
        assert is_finished.wait(TIMEOUT_SECONDS)
        host.simulate = lambda *_: EXECUTIONS["pass"]
        assert [RUN_CASE(executor).outcome_name for _ in range(2)] == ["crashed", "passed"]


def test_job_of_withdrawn_task_is_stopped(monkeypatch):
    def simulate(submission, progress):
        is_started.set()
        if progress.cancellation.wait(TIMEOUT_SECONDS):
            is_stopped.set()
        raise RunCancelledError

    monkeypatch.setattr(admission, "_WITHDRAWAL_GRACE_SECONDS", 0)
    is_started, is_stopped = threading.Event(), threading.Event()
    with (
        TrialExecutor(SimulatedHost(simulate, 2), Progress()) as executor,
        executor.open_speculation() as scope,
    ):
        task = scope.start_task(RUN_CASE)
        assert is_started.wait(TIMEOUT_SECONDS)
        task.withdraw()
        assert is_stopped.wait(TIMEOUT_SECONDS)
