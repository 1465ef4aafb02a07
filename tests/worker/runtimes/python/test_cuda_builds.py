"""Tests CUDA build selection with a loopback package index and GPU specs that need no hardware."""

from contextlib import closing

import pytest

from crashlab.domain.gpus import GpuSpec
from crashlab.primitives.errors import CouldNotRunError
from crashlab.primitives.progress import Progress
from crashlab.primitives.units import GiB
from crashlab.settings.schema import Settings
from crashlab.validation.submissions import validate_submission
from crashlab_worker.frameworks.registry import list_adapters
from crashlab_worker.runtimes.limits import TrialLimits
from crashlab_worker.runtimes.python.dependency_resolver import resolve_added_pins
from crashlab_worker.runtimes.python.releases import ReleaseRequest, WheelRelease, resolve_release
from crashlab_worker.toolchains.indexes import PackageIndexes
from crashlab_worker.toolchains.installer import Installer
from crashlab_worker.toolchains.wheels import ResolutionConstraints
from tests.fixtures.package_index import serve_index, use_index

PUBLIC_VERSIONS = {
    "torch": "1.7.0 2.5.1 2.11.0",
    "tensorflow": "2.3.0 2.18.0",
    "onnxruntime_gpu": "1.27.0",
    "torchvision": "0.26.0",
}
LABELLED_VERSIONS = {
    "torch": "2.5.1+cu118 2.11.0+cpu 2.11.0+cu126 2.11.0+cu128 2.11.0+rocm7.2 2.12.0.dev20260301+cu126 "
    "2.12.0.dev20260302+cu130 2.12.0.dev20260303+cpu 2.12.0.dev20260304+rocm7.2",
    "torchvision": "0.26.0+cu126 0.26.0+cu128",
}
INDEX_WHEELS = [
    (name, version, upload_date, [])
    for table, upload_date in ((PUBLIC_VERSIONS, "2026-01-01"), (LABELLED_VERSIONS, None))
    for name, versions in table.items()
    for version in versions.split()
]


def create_gpu_spec(name, capability, cuda_version):
    return GpuSpec(name=name, memory=16 * GiB, compute_capability=capability, cuda_version=cuda_version)


H100 = create_gpu_spec("H100", (9, 0), (13, 0))
H100_ON_570 = create_gpu_spec("H100", (9, 0), (12, 8))
H100_ON_560 = create_gpu_spec("H100", (9, 0), (12, 6))
V100 = create_gpu_spec("V100", (7, 0), (13, 0))
T4_ON_470 = create_gpu_spec("T4", (7, 5), (11, 4))
RTX_5090 = create_gpu_spec("RTX 5090", (12, 0), (12, 8))


@pytest.fixture(scope="module")
def index(tmp_path_factory):
    with serve_index(INDEX_WHEELS, tmp_path_factory.mktemp("started")) as server:
        yield server


@pytest.fixture
def open_installer(index, tmp_path, monkeypatch):
    """A factory of installers that share one cache. Release resolution needs no sandbox, so they have none."""
    use_index(index, monkeypatch)
    return lambda *gpus: closing(Installer(Settings.load(cache=tmp_path), Progress(), None, gpus))


def resolve_torch(installer, **fields):
    case = validate_submission(
        {"framework": "pytorch", "script": "import torch\n", "device": "cuda", **fields}
    ).case
    return resolve_release(installer, list_adapters("pytorch")[0].framework, ReleaseRequest.from_case(case))


@pytest.mark.parametrize(
    ("fields", "gpus", "expected", "reason"),
    [
        ({"version": "2.11.0"}, [H100], "2.11.0", None),
        ({"version": "2.11.0"}, [H100_ON_570], "2.11.0+cu128", "needs NVIDIA driver 580"),
        ({"version": "2.11.0"}, [H100_ON_560], "2.11.0+cu126", "driver supports CUDA 12.6"),
        ({}, [H100, V100], "2.11.0+cu126", "7.5 or later, and the V100 has 7.0"),
        ({"version": "2.11.0+cu126"}, [RTX_5090], "2.11.0+cu128", "9.x or earlier"),
        ({"version": "2.11.0+cpu"}, [H100], "2.11.0", "not built for CUDA"),
        ({"version": "2.5.1"}, [T4_ON_470], "2.5.1+cu118", "needs NVIDIA driver 525"),
        ({"version": "2.11.0", "device": "cpu"}, [V100], "2.11.0", None),
        ({"version": "nightly"}, [H100], "2.12.0.dev20260302+cu130", None),
        ({"version": "nightly"}, [V100], "2.12.0.dev20260301+cu126", None),
        ({"version": "nightly", "build": "cu126"}, [H100], "2.12.0.dev20260301+cu126", None),
        ({"version": "nightly", "device": "cpu"}, [H100], "2.12.0.dev20260303+cpu", None),
        ({"version": "2.12.0.dev20260310"}, [H100], "2.12.0.dev20260302+cu130", "this earlier version"),
        ({"version": "2.11.0.dev20251201+cu128"}, [H100], "2.5.1", "this earlier version"),
    ],
)
def test_build_matches_device_and_driver(open_installer, fields, gpus, expected, reason):
    with open_installer(*gpus) as installer:
        resolved_release = resolve_torch(installer, **fields)
    assert resolved_release.release.version == expected
    assert reason in resolved_release.reason if reason else resolved_release.reason is None


def test_release_cache_is_keyed_by_gpus(open_installer, index):
    def resolve_for_each_gpu():
        for gpu in (H100, H100_ON_560):
            with open_installer(gpu) as installer:
                yield resolve_torch(installer, version="2.11.0").release.version

    assert list(resolve_for_each_gpu()) == ["2.11.0", "2.11.0+cu126"]
    request_count = index.requests
    assert list(resolve_for_each_gpu()) == ["2.11.0", "2.11.0+cu126"]
    assert index.requests == request_count


@pytest.mark.parametrize(
    ("framework", "version", "gpu", "expected"),
    [
        ("pytorch", "2.11.0", T4_ON_470, "driver 580 or later.*supports CUDA 11.4.*python_indexes"),
        ("pytorch", "2.5.1", RTX_5090, "9.x or earlier, and the RTX 5090 has 12.0"),
        ("pytorch", "1.7.0", H100, "CUDA 10.2 and compute capability 7.x or earlier"),
        ("tensorflow", "2.3.0", H100, "CUDA 10.1 and compute capability 7.x or earlier"),
        ("tensorflow", "2.18.0", T4_ON_470, "driver 525 or later"),
        ("onnxruntime", "1.27.0", V100, "CUDA 13.0 and compute capability 7.5 or later"),
        ("dl4j", "1.0.0-beta7", H100, "CUDA 10.2 and compute capability 7.x or earlier.*another version"),
        ("dl4j", "1.0.0-beta7", create_gpu_spec("T4", (7, 5), (10, 1)), "driver 440.*set build to cuda-10.1"),
    ],
)
def test_incompatible_build_is_rejected_before_download(
    open_installer, index, tmp_path, framework, version, gpu, expected
):
    workload_fields = {"op": "relu", "inputs": "3"} if framework == "dl4j" else {"script": "print(1)\n"}
    submission = validate_submission(
        {"framework": framework, "version": version, "device": "cuda", **workload_fields}
    )
    index.downloads.clear()
    with open_installer(gpu) as installer, pytest.raises(CouldNotRunError, match=expected):
        list_adapters(framework)[0].build_launch_spec(submission, TrialLimits(), installer)
    assert index.downloads == []
    assert not (tmp_path / "toolchains").exists()


@pytest.mark.parametrize("label", ["", "+cu126"])
def test_added_package_uses_build_label_of_release(open_installer, label):
    release = WheelRelease("torch", f"2.11.0{label}", 11, "linux", None)
    constraints = ResolutionConstraints(preferred={"torch": release.version})
    with open_installer() as installer:
        pins = resolve_added_pins(
            PackageIndexes(installer),
            list_adapters("pytorch")[0].framework,
            release,
            constraints,
            ["torchvision"],
        )
    assert pins == {"torchvision": f"0.26.0{label}"}
