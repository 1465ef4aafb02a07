import pytest

from crashlab.primitives.errors import CouldNotRunError
from crashlab.primitives.progress import Progress
from crashlab.validation.submissions import validate_submission
from crashlab_worker.frameworks.pytorch.adapter import PyTorchAdapter
from crashlab_worker.runtimes.limits import TrialLimits
from tests.fixtures.python_frameworks import PYTORCH


def test_cuda_op_without_inputs_or_device_is_rejected(host):
    submission = validate_submission({**PYTORCH, "op": {"name": "torch.ones", "args": [3]}, "device": "cuda"})
    with (
        host.open_installer(Progress()) as installer,
        pytest.raises(CouldNotRunError, match="would run on the CPU"),
    ):
        PyTorchAdapter().build_launch_spec(submission, TrialLimits(), installer)
