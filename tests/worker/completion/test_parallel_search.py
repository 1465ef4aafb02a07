"""Tests that completion gives the same result with speculation as without, on random completers."""

import random

import pytest

from crashlab.primitives.progress import Progress
from crashlab_worker.pipeline.run import run_case
from tests.fixtures.completion import ABORT, PASS, TableCompleter, build_error, prepare_report
from tests.fixtures.simulated_host import SimulatedHost, simulate_sandboxes

LABELS = [f"c{number}" for number in range(25)]
FAILURES = [PASS, build_error("ValueError: rank"), build_error("TypeError: dtype")]


def complete_random_report(seed, core_count, slot_count=None):
    """Return the result, the progress messages and the number of speculative jobs."""

    def create_table():
        return {label: generator.sample(LABELS, generator.randint(0, 2)) for label in LABELS}

    def simulate_trial(submission, progress):
        job_generator = random.Random(f"{seed} {submission.case.version} {submission.script_text}")
        return ABORT if job_generator.random() < 0.05 else job_generator.choice(FAILURES)

    generator, messages = random.Random(seed), []
    host = SimulatedHost(simulate_trial, core_count, slot_count)
    completer = TableCompleter(LABELS[:5], create_table(), create_table(), create_table())
    with simulate_sandboxes() as monkeypatch:
        submission = prepare_report(monkeypatch, completer, releases=["1.20.0", "1.19.2", "1.16.2"])
        result = run_case(submission, host, Progress(messages.append)).result
    # `environment.cores` records the share of the deciding trial, which depends on the concurrent trials.
    return result.model_dump(exclude={"environment": {"cores"}}), messages, host.speculative_job_count


@pytest.mark.parametrize("seed", range(10))
def test_parallel_search_equals_serial_search(seed, caplog):
    core_count = 2 + seed % 3
    *expected, _ = complete_random_report(seed, core_count, slot_count=1)
    result, messages, speculative_job_count = complete_random_report(seed, core_count)
    assert ([result, messages], caplog.records) == (expected, [])
    assert speculative_job_count or len(messages) < 10
