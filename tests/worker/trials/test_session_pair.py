import pytest

from crashlab.primitives.progress import Progress
from crashlab.validation.submissions import validate_submission
from crashlab_worker.trials.executor import TrialExecutor
from tests.fixtures.onnx_scripts import PASSING_SCRIPT
from tests.fixtures.python_frameworks import ONNX_RUNTIME


@pytest.mark.parametrize("keeps_warm_runner", [False, True])
def test_warm_runner_survives_cold_trials_only_if_kept(host, keeps_warm_runner):
    submission = validate_submission({**ONNX_RUNTIME, "script": PASSING_SCRIPT})
    with TrialExecutor(host, Progress()) as executor:
        if keeps_warm_runner:
            executor.keep_warm_runner()
        trials = [executor.run_trial(submission, reuse) for reuse in ("warm", "cold", "cold", "ready")]
    assert [trial.is_warm for trial in trials] == [True, False, False, keeps_warm_runner]
