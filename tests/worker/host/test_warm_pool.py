import pytest

from crashlab.primitives.progress import Progress
from crashlab.settings.schema import Settings
from crashlab.validation.submissions import validate_submission
from crashlab_worker.host import warm_pool
from crashlab_worker.host.host import Host
from crashlab_worker.trials.executor import TrialExecutor
from tests.fixtures.onnx_scripts import PASSING_SCRIPT
from tests.fixtures.python_frameworks import ONNX_RUNTIME, TENSORFLOW
from tests.fixtures.servers import wait_until

CASE = validate_submission({**ONNX_RUNTIME, "script": PASSING_SCRIPT})


def run_single_trial(host, case=CASE):
    with TrialExecutor(host, Progress()) as executor:
        trial = executor.run_trial(case, "ready")
        return trial, executor._sessions.sessions[0]._sandbox


def wait_for_warm_sandbox(host):
    assert len(wait_until(lambda: host._warm_pool, timeout=120)) == 1


@pytest.fixture
def pooled_host():
    with Host(Settings.load(), use_warm_pool=True) as host:
        yield host


def test_each_subsequent_run_gets_a_separate_warm_sandbox(pooled_host):
    runs = []
    for _ in range(3):
        runs.append(run_single_trial(pooled_host))
        wait_for_warm_sandbox(pooled_host)
    assert [(trial.outcome_name, trial.is_warm) for trial, _ in runs] == [
        ("passed", False),
        *[("passed", True)] * 2,
    ]
    assert len({id(sandbox) for _, sandbox in runs}) == 3


def test_concurrent_runs_each_leave_a_copy_that_other_runners_evict(pooled_host, monkeypatch):
    monkeypatch.setattr(warm_pool, "MAX_WARM_SANDBOXES", 3)
    pool = pooled_host._warm_pool

    def list_pooled_core_limits():
        wait_until(lambda: not pool._pending, timeout=120)
        return [entry.sandbox.warm_command.cpus for entry in pool._entries]

    run_single_trial(pooled_host, CASE.with_fields(limits={"cpus": 1}))
    with TrialExecutor(pooled_host, Progress()) as first, TrialExecutor(pooled_host, Progress()) as second:
        for executor in (first, second):
            executor.run_trial(CASE, "ready")
    assert list_pooled_core_limits() == [1, None, None]
    run_single_trial(pooled_host, CASE.with_fields(limits={"cpus": 2}))
    assert list_pooled_core_limits() == [1, None, 2]


def test_warmup_does_not_affect_trial_results(pooled_host):
    def run_in_warm_sandbox(**fields):
        wait_for_warm_sandbox(pooled_host)
        trial, _ = run_single_trial(pooled_host, validate_submission({**TENSORFLOW, **fields}))
        assert trial.is_warm
        return trial

    def list_progress_events(trial):
        return [
            {key: event[key] for key in event.keys() & {"phase", "step"}} for event in trial.execution.events
        ]

    pooling_case = {"op": {"name": "tf.nn.max_pool3d", "args": [2, 2, "VALID"]}, "inputs": [[2, 8, 8, 3]]}
    cold_trial, _ = run_single_trial(pooled_host, validate_submission({**TENSORFLOW, **pooling_case}))
    warm_trial = run_in_warm_sandbox(**pooling_case)
    # Devices are initialized once per process, so cuInit appears only in a cold process's output.
    assert ["cuInit" in trial.execution.output for trial in (cold_trial, warm_trial)] == [True, False]
    assert (warm_trial.execution.status, warm_trial.signature) == (
        cold_trial.execution.status,
        cold_trial.signature,
    )
    assert list(filter(None, list_progress_events(warm_trial))) == list(
        filter(None, list_progress_events(cold_trial))
    )
    script = "import tensorflow as tf\nprint(tf.keras.layers.Dense(2).name, tf.exp(0.0))\n"
    output = run_in_warm_sandbox(script=script).execution.output
    assert ("cuInit" in output, "\ndense tf.Tensor(1.0" in output) == (False, True)
    # Both of these fail in a process that has initialized TensorFlow.
    script = "import tensorflow as tf\ntf.config.threading.set_intra_op_parallelism_threads(1)\ntf.exp(0.0)\n"
    assert run_in_warm_sandbox(script=script).outcome_name == "passed"
    assert (
        run_in_warm_sandbox(op="tf.exp", inputs=[[2]], settings={"interop_threads": 1}).outcome_name
        == "passed"
    )


def test_dead_warm_sandbox_falls_back_to_cold_start(pooled_host):
    run_single_trial(pooled_host)
    wait_for_warm_sandbox(pooled_host)
    sandbox = pooled_host._warm_pool._entries[0].sandbox
    sandbox._channel.write_bytes(b"\xff" * 8)
    trial, _ = run_single_trial(pooled_host)
    assert (trial.outcome_name, trial.is_warm, pooled_host.lost_sandbox_count) == ("passed", False, 1)
