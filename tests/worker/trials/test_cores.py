import os
from concurrent.futures import ThreadPoolExecutor

import pytest

from crashlab.primitives.progress import Progress
from crashlab.settings.schema import Settings
from crashlab.validation.submissions import validate_submission
from crashlab_worker.host.host import Host
from crashlab_worker.reproduction.results.environment import build_environment
from crashlab_worker.trials.executor import TrialExecutor
from tests.fixtures.onnx_scripts import PASSING_SCRIPT
from tests.fixtures.python_frameworks import ONNX_RUNTIME, PYTORCH, assert_passed

ALL_CORES = os.sched_getaffinity(0)


def run_script(executor, script, release=ONNX_RUNTIME, **fields):
    trial = executor.run_trial(validate_submission({**release, "script": script, **fields}))
    assert_passed(trial)
    return trial


@pytest.fixture
def single_core_host():
    os.sched_setaffinity(0, {max(ALL_CORES)})
    try:
        host = Host(Settings.load())
    finally:
        os.sched_setaffinity(0, ALL_CORES)
    with host:
        yield host


def test_cpus_limit_sets_affinity_and_is_recorded(backend_host):
    script = f"{PASSING_SCRIPT}\nimport os\nprint('cores', len(os.sched_getaffinity(0)))"
    with TrialExecutor(backend_host, Progress()) as executor:
        trial = run_script(executor, script, limits={"cpus": 1})
    assert "cores 1\n" in trial.execution.output
    assert build_environment(trial).cores == 1


def test_case_variables_override_thread_defaults(host):
    script = f"{PASSING_SCRIPT}\nimport os\nprint(os.environ['OMP_WAIT_POLICY'], os.environ['OPENBLAS_THREAD_TIMEOUT'])"
    with TrialExecutor(host, Progress()) as executor:
        assert (
            "ACTIVE 4\n" in run_script(executor, script, env={"OMP_WAIT_POLICY": "ACTIVE"}).execution.output
        )


def test_single_core_host_still_runs_two_threads(single_core_host):
    script = "import torch\ntorch.ones(2).sum()\nprint('threads', torch.get_num_threads())"
    with TrialExecutor(single_core_host, Progress()) as executor:
        trial = run_script(executor, script, PYTORCH)
    assert ("threads 2\n" in trial.execution.output, trial.core_count) == (True, 1)


def test_executors_run_trials_concurrently(host):
    with (
        TrialExecutor(host, Progress()) as executor,
        TrialExecutor(host, Progress()) as other_executor,
        ThreadPoolExecutor() as pool,
    ):
        trials = list(pool.map(run_script, (executor, other_executor), [PASSING_SCRIPT] * 2))
    assert min(trial.core_count for trial in trials) >= min(2, len(ALL_CORES))
