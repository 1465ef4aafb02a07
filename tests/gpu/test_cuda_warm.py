"""Warm trials on a real GPU."""

import pynvml
import pytest

from crashlab.domain.gpus import GpuRequirement
from crashlab.primitives.progress import Progress
from crashlab.primitives.units import GiB
from crashlab.validation.submissions import validate_submission
from crashlab_worker.trials.executor import TrialExecutor
from tests.gpu.conftest import REGISTERED_PYTORCH

pytestmark = pytest.mark.gpu

LOOKUP = """import torch
print("parent", __import__("os").getppid())
weights = torch.ones(3, device="cuda", requires_grad=True)
weights[torch.tensor([{index}], device="cuda")].sum().backward()
torch.cuda.synchronize()
"""


def test_warm_runner_serves_trials_before_and_after_a_fault(gpu_host):
    with TrialExecutor(gpu_host, Progress()) as executor:
        trials = [
            executor.run_trial(
                validate_submission({**REGISTERED_PYTORCH, "script": LOOKUP.format(index=index)}), "reused"
            )
            for index in (1, 9, 1, 9, 1)
        ]
    assert [trial.outcome_name for trial in trials] == ["passed", "crashed", "passed", "crashed", "passed"]
    [parent] = {trial.execution.output.splitlines()[0] for trial in trials}
    assert parent != "parent 1"


def test_memory_reservation_creates_no_cuda_context(gpu_host):
    with gpu_host.lease_gpu(GpuRequirement(), Progress()) as reservation:
        assert reservation.limit_memory(2 * GiB) == pytest.approx(2 * GiB, rel=0.01)
        handle = pynvml.nvmlDeviceGetHandleByUUID(reservation.gpu.uuid)
        assert pynvml.nvmlDeviceGetComputeRunningProcesses(handle) == []
