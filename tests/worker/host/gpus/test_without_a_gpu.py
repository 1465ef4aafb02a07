"""Tests of the CUDA code that need no GPU. The others are in tests/gpu."""

import threading
from pathlib import Path
from types import SimpleNamespace

import pynvml
import pytest

from crashlab.domain.findings import TriagePlan
from crashlab.domain.gpu_ranking import rank_gpu
from crashlab.domain.gpus import GpuRequirement, GpuSpec
from crashlab.primitives.errors import CouldNotRunError, RunCancelledError
from crashlab.primitives.progress import Progress
from crashlab.primitives.units import GiB
from crashlab.settings.schema import Settings
from crashlab.validation.submissions import validate_submission
from crashlab_worker.host.gpus import devices
from crashlab_worker.host.gpus.devices import select_visible_gpus
from crashlab_worker.host.gpus.pool import GpuPool
from crashlab_worker.host.host import Host
from crashlab_worker.pipeline.run import run_case
from crashlab_worker.sandbox.backends.bubblewrap_arguments import get_gpu_mounts
from crashlab_worker.sandbox.backends.docker import DockerBackend
from crashlab_worker.sandbox.isolation_check import verify_cuda_access
from crashlab_worker.sandbox.protocol import GpuDevice, SandboxSpec
from tests.fixtures.python_frameworks import ONNX_RUNTIME
from tests.fixtures.sandboxes import require_backend

GPU_SPEC = GpuSpec(name="Test GPU", memory=16 * GiB, compute_capability=(7, 5), cuda_version=(13, 0))
FIRST_GPU, SECOND_GPU = (
    GpuDevice(f"GPU-{minor}{minor}{minor}", GPU_SPEC, minor, Path("/usr/lib")) for minor in (0, 1)
)


@pytest.mark.parametrize(
    ("visible_devices", "expected_gpus"),
    [(None, [FIRST_GPU, SECOND_GPU]), ("1", [SECOND_GPU]), ("GPU-00", [FIRST_GPU]), ("", []), ("-1", [])],
)
def test_cuda_visible_devices_selects_gpus(visible_devices, expected_gpus):
    assert select_visible_gpus({0: [FIRST_GPU], 1: [SECOND_GPU]}, visible_devices) == expected_gpus


def test_gpu_lock_is_exclusive_across_pools(tmp_path):
    first_pool, second_pool = (
        GpuPool([FIRST_GPU, SECOND_GPU], tmp_path),
        GpuPool([FIRST_GPU, SECOND_GPU], tmp_path),
    )
    cancelling_progress = Progress(
        lambda _: threading.Timer(0.2, cancelling_progress.cancellation.cancel).start()
    )
    with first_pool.lock_gpu(Progress()) as first_gpu, second_pool.lock_gpu(Progress()) as second_gpu:
        assert (first_gpu, second_gpu) == (FIRST_GPU, SECOND_GPU)
        with pytest.raises(RunCancelledError), first_pool.lock_gpu(cancelling_progress):
            pass
    with second_pool.lock_gpu(Progress()) as relocked_gpu:
        assert relocked_gpu == FIRST_GPU


def test_unreachable_gpu_is_retired(tmp_path):
    pool = GpuPool([FIRST_GPU], tmp_path)
    with (
        pytest.raises(CouldNotRunError, match="Test GPU is out of service"),
        pool.lease_gpu(GpuRequirement(), Progress()),
    ):
        pass
    assert pool.in_service == []


def test_gpu_fault_during_trial_is_not_reported_as_crash(tmp_path):
    pool = GpuPool([FIRST_GPU], tmp_path)
    with pytest.raises(CouldNotRunError, match="Test GPU failed during the trial"):
        pool.require_healthy(FIRST_GPU)
    assert pool.in_service == []


def test_docker_requests_only_the_leased_gpu(docker_engine):
    backend = DockerBackend(Settings.load(), Progress())
    [request] = backend.build_host_config(SandboxSpec(gpu=SECOND_GPU), GiB)["DeviceRequests"]
    assert (request["DeviceIDs"], request["Count"]) == (["GPU-111"], 0)
    assert not backend.build_host_config(SandboxSpec(), GiB).get("DeviceRequests")


def test_bubblewrap_mounts_only_the_leased_gpu_node(tmp_path):
    for name in ("nvidia0", "nvidia1", "nvidiactl", "nvidia-uvm"):
        (tmp_path / name).touch()
    nodes = [
        source.name for option, source, _ in get_gpu_mounts(SECOND_GPU, tmp_path) if option == "--dev-bind"
    ]
    assert nodes == ["nvidia1", "nvidiactl", "nvidia-uvm"]


def test_docker_lists_device_nodes_so_limit_updates_preserve_them(docker_engine, monkeypatch):
    monkeypatch.setattr(GpuDevice, "list_nodes", lambda gpu: [Path(f"/dev/nvidia{gpu.minor}")])
    config = DockerBackend(Settings.load(), Progress()).build_host_config(SandboxSpec(gpu=SECOND_GPU), GiB)
    assert [device["PathOnHost"] for device in config["Devices"]] == ["/dev/nvidia1"]


ASYNC_FAULT_SCRIPT = """import os
def launch():
    raise RuntimeError("CUDA error: device-side assert triggered")
def next_call():
    raise RuntimeError("CUDA error: CUBLAS_STATUS_EXECUTION_FAILED when calling cublasSgemm")
launch() if os.environ.get("CUDA_LAUNCH_BLOCKING") else next_call()
"""


def test_triage_keeps_synchronous_launches_that_identified_the_fault(host):
    submission = validate_submission({**ONNX_RUNTIME, "script": ASYNC_FAULT_SCRIPT})
    result = run_case(submission, host, Progress(), TriagePlan(only=["rate"])).result
    assert "device-side assert" in result.signature.message
    assert result.findings.rate.crashed == result.findings.rate.trials


def test_cuda_check_fails_if_cuda_cannot_initialize_in_sandbox():
    require_backend("bubblewrap")
    with (
        Host(Settings.load(sandbox="bubblewrap")) as host,
        pytest.raises(CouldNotRunError, match="CUDA does not start"),
    ):
        verify_cuda_access(*host._ensure_bootstrapped(Progress()), FIRST_GPU)


@pytest.mark.parametrize(
    ("fields", "expected_name"),
    [
        ({"memory": 40 * GiB, "is_memory_required": True, "compute_capability": (7, 5)}, "large"),
        ({"memory": 40 * GiB, "compute_capability": (7, 5)}, "Test GPU"),
        ({"memory": 200 * GiB}, "large"),
    ],
)
def test_rank_gpu_prefers_closest_match_to_requirement(fields, expected_name):
    large_gpu = GpuSpec(name="large", memory=80 * GiB, compute_capability=(9, 0), cuda_version=(13, 0))
    assert (
        min([GPU_SPEC, large_gpu], key=lambda gpu: rank_gpu(gpu, GpuRequirement(**fields))).name
        == expected_name
    )


def test_mig_instance_lists_only_its_capability_nodes(tmp_path, monkeypatch):
    """Stubs NVML with its documented responses for a GPU that has one MIG instance in two slots."""

    def get_instance(_, index):
        if index == 0:
            raise pynvml.NVMLError(pynvml.NVML_ERROR_NOT_FOUND)
        return "MIG-7"

    for name, function in {
        "DeviceGetHandleByIndex": lambda _: "GPU-1",
        "DeviceGetMigMode": lambda _: [1, 1],
        "DeviceGetUUID": lambda handle: handle,
        "DeviceGetName": lambda handle: f"name of {handle}",
        "DeviceGetCudaComputeCapability": lambda _: (8, 0),
        "SystemGetCudaDriverVersion": lambda: 12080,
        "DeviceGetMinorNumber": lambda _: 1,
        "DeviceGetMaxMigDeviceCount": lambda _: 2,
        "DeviceGetMigDeviceHandleByIndex": get_instance,
        "DeviceGetGpuInstanceId": lambda _: 3,
        "DeviceGetComputeInstanceId": lambda _: 0,
        "DeviceGetMemoryInfo": lambda *_: SimpleNamespace(total=10 * GiB, reserved=0),
    }.items():
        monkeypatch.setattr(pynvml, f"nvml{name}", function)
    monkeypatch.setattr(devices, "_CAPABILITIES_DIRECTORY", tmp_path)
    monkeypatch.setattr(devices, "_find_driver_directory", lambda: Path("/usr/lib"))
    for name, text in {
        "gpu1/mig/gi3/access": "DeviceFileMinor: 30\nDeviceFileMode: 292\n",
        "gpu1/mig/gi3/ci0/access": "DeviceFileMinor: 31\nDeviceFileMode: 292\n",
        **dict.fromkeys(["nvidia1", *(f"nvidia-caps/nvidia-cap{minor}" for minor in (30, 31, 39))], ""),
    }.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    [instance] = devices._describe_gpus(0)
    assert (instance.uuid, instance.spec.memory, instance.spec.cuda_version) == ("MIG-7", 10 * GiB, (12, 8))
    assert [node.name for node in instance.list_nodes(tmp_path)] == [
        "nvidia1",
        "nvidia-cap30",
        "nvidia-cap31",
    ]
    for visible in ("MIG-7", "GPU-1", "1"):
        assert select_visible_gpus({0: [FIRST_GPU], 1: [instance]}, visible) == [instance]
