"""Verdicts on a real GPU."""

import textwrap
from concurrent.futures import ThreadPoolExecutor

import pytest

from crashlab.primitives.units import GiB
from tests.fixtures.cases import REPRO_CASES

pytestmark = pytest.mark.gpu


def test_isolation_check_passes_with_and_without_a_gpu(gpu_host):
    assert gpu_host.verify_sandbox(gpu_host.gpus.in_service[0]) == gpu_host.verify_sandbox()


def test_model_above_the_gpu_memory_limit_is_device_oom_with_size_and_layer(get_gpu_result):
    result = get_gpu_result(REPRO_CASES / "cuda-out-of-memory")
    assert (result.signature.kind, result.signature.requested_bytes) == ("device_oom", 4 * GiB)
    assert "Upsample" in result.signature.title
    assert result.environment.gpu_memory == pytest.approx(2 * GiB, rel=0.01)


def test_illegal_address_is_attributed_to_the_op_and_the_gpu_stays_in_service(get_gpu_result, gpu_host):
    result = get_gpu_result(REPRO_CASES / "cuda-illegal-address")
    assert result.signature.kind == "device_fault"
    assert "illegal memory access" in result.signature.message
    assert [trial.purpose for trial in result.trials] == [None, "with synchronous kernels"]
    assert not gpu_host.gpus.out_of_service


def test_asynchronous_fault_is_attributed_to_its_layer(get_gpu_result):
    model = [{"layer": "Embedding", "args": [10, 8]}, {"layer": "Linear", "args": [8, 8]}]
    result = get_gpu_result(
        {"model": model, "inputs": [{"shape": [4, 64], "dtype": "int64", "range": [0, 1000]}]}
    )
    assert result.signature.kind == "device_fault"
    assert "embedding" in f"{result.signature.title} {result.signature.frames[0]}".lower()


@pytest.mark.parametrize("name", ["cuda-out-of-memory", "cuda-illegal-address"])
def test_control_cases_pass(get_gpu_result, name):
    assert get_gpu_result(REPRO_CASES / name / "control").verdict == "not_reproduced"


def test_training_runs_on_the_gpu(get_gpu_result):
    model = [{"layer": "Conv2d", "args": [3, 8, 3]}, {"layer": "BatchNorm2d", "args": [8]}]
    settings = {"mixed_precision": "bfloat16"}
    result = get_gpu_result(
        {"model": model, "inputs": "4x3x32x32", "action": "train", "steps": 3, "settings": settings}
    )
    assert (result.verdict, result.environment.device) == ("not_reproduced", "cuda")


@pytest.mark.parametrize(
    "fields",
    [
        {"script": "import torch\nprint(torch.ones(3).sum())"},
        {"script": "import torch\ntorch.ones(3).cuda()", "env": {"CUDA_VISIBLE_DEVICES": ""}},
        {"op": "torch.relu", "inputs": "3", "limits": {"gpu_memory": "1000g"}},
    ],
    ids=["runs on the CPU", "no visible GPU", "limit above GPU capacity"],
)
def test_case_that_does_not_execute_on_the_gpu_is_could_not_run(get_gpu_result, fields):
    assert get_gpu_result(fields).verdict == "could_not_run"


def test_concurrent_runs_do_not_share_a_gpu(get_gpu_result):
    script = "import torch\nbuffer = torch.empty(3 << 30, dtype=torch.uint8, device='cuda')\n"
    script += "assert torch.cuda.mem_get_info()[0] < 1 << 30"
    case = {"script": script, "limits": {"gpu_memory": "4g"}}
    assert [result.verdict for result in ThreadPoolExecutor(2).map(get_gpu_result, [case] * 2)] == [
        "not_reproduced"
    ] * 2


def test_report_from_a_different_gpu_is_reproduced(get_gpu_result):
    script = "import torch\nimport torch.nn.functional as F\n"
    script += "print(F.nll_loss(torch.zeros(2, 3).cuda(), torch.tensor([1, 7]).cuda()))"
    report = (
        "../aten/src/ATen/native/cuda/Loss.cu:250: nll_loss_forward_reduce_cuda_kernel_2d: block: [0,0,0], "
        "thread: [1,0,0] Assertion `t >= 0 && t < n_classes` failed.\n"
        "RuntimeError: CUDA error: device-side assert triggered"
    )
    assert get_gpu_result({"script": script, "report": report}).verdict == "reproduced"


def test_fault_without_synchronization_is_detected(get_gpu_result):
    script = "import torch\ntorch.ones(3).cuda()[torch.tensor([9]).cuda()]"
    assert get_gpu_result({"script": script}).signature.kind == "device_fault"


def test_kernel_exceeding_the_timeout_is_stopped_and_the_gpu_is_reused(get_gpu_result):
    script = "import torch\ntorch.cuda._sleep(100 * 10**9)\ntorch.cuda.synchronize()"
    assert get_gpu_result({"script": script, "limits": {"timeout": 12}}).verdict == "timed_out"
    assert get_gpu_result({"op": "torch.relu", "inputs": "3"}).verdict == "not_reproduced"


def test_host_memory_limit_applies_to_a_gpu_trial(get_gpu_result):
    script = "import torch\ntorch.ones(1).cuda()\ntorch.ones(6 << 30, dtype=torch.uint8)"
    assert get_gpu_result({"script": script, "limits": {"memory": "4g"}}).signature.kind == "oom_killed"


def test_gpu_memory_limit_below_the_context_size_is_could_not_run(get_gpu_result):
    result = get_gpu_result({"op": "torch.relu", "inputs": "3", "limits": {"gpu_memory": "256m"}})
    assert result.verdict == "could_not_run"


@pytest.mark.parametrize(
    "script",
    [
        """
        import torch
        data = torch.utils.data.DataLoader(torch.ones(8, 4), batch_size=2, num_workers=2, pin_memory=True)
        print(sum(batch.cuda().sum() for batch in data))
        """,
        "import torch\nprint(torch.compile(lambda x: x.sin() + 1)(torch.ones(8).cuda()))",
        """
        import torch
        torch.distributed.init_process_group("nccl", "tcp://localhost:29500", rank=0, world_size=1)
        torch.distributed.all_reduce(torch.ones(3).cuda())
        torch.distributed.destroy_process_group()
        """,
    ],
    ids=["DataLoader workers and pinned memory", "Triton", "NCCL"],
)
def test_valid_script_passes_in_the_sandbox(get_gpu_result, script):
    assert get_gpu_result({"script": textwrap.dedent(script)}).verdict == "not_reproduced"
