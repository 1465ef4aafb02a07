"""Hardware differences that prevent a trial from confirming or ruling out a report."""

from dataclasses import replace

import pytest

from crashlab.cases.resolution import parse_submission_report, resolve_case
from crashlab.domain.gpus import GpuSpec
from crashlab.primitives.units import GiB
from crashlab.validation.submissions import validate_submission
from crashlab_worker.host.gpus.pool import GpuAllocation
from crashlab_worker.reproduction import hardware
from tests.fixtures.trials import build_trial

H100 = GpuSpec(name="H100", memory=int(79.1 * GiB), compute_capability=(9, 0), cuda_version=(13, 0))
T4 = GpuSpec(name="T4", memory=int(14.6 * GiB), compute_capability=(7, 5), cuda_version=(13, 0))
OUT_OF_MEMORY = "torch.OutOfMemoryError: CUDA out of memory. Tried to allocate 4.00 GiB."
WITH_CAPACITY = OUT_OF_MEMORY + " GPU 0 has a total capacity of {} GiB of which 1.00 GiB is free."
ILLEGAL_ADDRESS = "RuntimeError: CUDA error: an illegal memory access was encountered"


def create_resolved_case(report, **fields):
    submission = validate_submission(
        {"script": "import torch\ntorch.ones(1)\n", "report": f"{report}\n", **fields}
    )
    return resolve_case(submission, parse_submission_report(submission))


def describe_gap(resolved_case, gpu, cpu_flags=()):
    trial = build_trial(resolved_case.submission, "pass")
    host = replace(trial.host, cpu_flags=frozenset(cpu_flags))
    trial = replace(trial, host=host, gpu=gpu and GpuAllocation(gpu, gpu.memory))
    return hardware.describe_hardware_gap(resolved_case, trial)


@pytest.mark.parametrize(
    ("capacity", "gpus", "is_limited"),
    [
        (5.79, [H100], True),
        (79.11, [H100], False),
        (40, [T4], False),
        (40, [T4, H100], True),
        (14.75, [T4, H100], False),
    ],
)
def test_reported_capacity_limits_only_a_larger_gpu(capacity, gpus, is_limited):
    adjusted_case = hardware.fit_gpu_memory(create_resolved_case(WITH_CAPACITY.format(capacity)), gpus)
    expected_limit = pytest.approx(capacity * GiB, rel=0.001) if is_limited else None
    assert adjusted_case.submission.case.limits.gpu_memory == expected_limit


def test_explicit_gpu_memory_limit_is_kept_and_not_a_difference():
    resolved_case = create_resolved_case(WITH_CAPACITY.format(80), limits={"gpu_memory": "40g"})
    assert hardware.fit_gpu_memory(resolved_case, [T4]) == resolved_case
    assert hardware.describe_smaller_gpu(resolved_case, GpuAllocation(H100, 40 * GiB)) is None


def test_smaller_gpu_is_described():
    resolved_case = create_resolved_case(WITH_CAPACITY.format(40))
    assert "reporter's GPU has 40 GiB" in hardware.describe_smaller_gpu(
        resolved_case, GpuAllocation(T4, T4.memory)
    )
    assert hardware.describe_smaller_gpu(resolved_case, GpuAllocation(H100, 40 * GiB)) is None


@pytest.mark.parametrize(
    ("report", "fields", "expected_text"),
    [
        (OUT_OF_MEMORY, {}, "omits its GPU's memory"),
        (WITH_CAPACITY.format(6), {"limits": {"gpu_memory": "20g"}}, "the case had 20 GiB"),
        (f"{ILLEGAL_ADDRESS}\n\nIt crashes on my RTX 2080 Ti, but works fine on an A100.", {}, "(sm_75)"),
        (WITH_CAPACITY.format(6), {}, None),
        (f"{ILLEGAL_ADDRESS}\n\nI have an RTX 2080 Ti.", {}, None),
    ],
)
def test_gpu_that_cannot_show_reported_crash_is_a_hardware_gap(report, fields, expected_text):
    gap = describe_gap(create_resolved_case(report, **fields), H100)
    assert expected_text in gap if expected_text else gap is None


@pytest.mark.parametrize(
    ("report", "flags", "has_gap"),
    [
        ("SIGSEGV\n#0 0x00007f00 in gemm_t<Xbyak::Zmm>::generate() ()", {"avx2"}, True),
        ("# SIGSEGV (0xb)\n# C  [libopenblas.so.0+0x10]  sgemm_kernel_SKYLAKEX+0x1", {"avx2"}, True),
        ("SIGSEGV\n#0 0x00007f00 in gemm_t<Xbyak::Zmm>::generate() ()", {"avx2", "avx512f"}, False),
        ("Segmentation fault (core dumped)\nFlags: avx2 avx512f", {"avx2"}, False),
        ("SIGSEGV\n#0 0x00007f00 in MlasGemmU8S8KernelAmx () from a.so", {"avx2", "avx512f"}, True),
        ("Segmentation fault on a Raspberry Pi 4 (aarch64). It works on x86_64.", {"avx2"}, True),
        ("Segmentation fault on x86_64. It works on aarch64.", {"avx2"}, False),
        ("Segmentation fault\nclasspath: nd4j-native-linux-arm64.jar", {"avx2"}, False),
        ("Illegal instruction (core dumped)", {"avx2", "avx512f"}, True),
    ],
)
def test_cpu_without_reported_instruction_set_is_a_hardware_gap(report, flags, has_gap):
    assert bool(describe_gap(create_resolved_case(report), None, flags)) == has_gap
