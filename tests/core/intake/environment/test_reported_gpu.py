import random

import pytest

from crashlab.cases.resolution import resolve_case
from crashlab.intake.report_parser import read_report
from crashlab.primitives.units import GiB, MiB
from crashlab.validation.submissions import validate_submission

FAULT = "RuntimeError: CUDA error: an illegal memory access was encountered\n"
OUT_OF_MEMORY = "torch.OutOfMemoryError: CUDA out of memory. Tried to allocate 2.00 GiB. "
SCRIPT = "```python\nimport torch\nx = torch.ones(3, device='{}')\nprint(x.sum())\n```\n"
CREATED_DEVICE = (
    "Created device /job:localhost/replica:0/task:0/device:GPU:0 with {} MB memory:  -> device: 0, "
    "name: {}, pci bus id: 0000:00:04.0, compute capability: {}\n"
)
BFC_STATISTICS = "Allocator ({}) ran out of memory trying to allocate 1GiB\nStats:\nLimit:   {}\nInUse:   5\n"


def format_nvidia_smi(*gpus):
    return "".join(
        f"|   {index}  {name:<20} Off |   00000000:00:04.0 Off |                    0 |\n"
        f"| N/A   41C    P8     9W /  70W |    310MiB / {size:>5}MiB |      0%      Default |\n"
        "|                               |                      |                  N/A |\n"
        for index, (name, size) in enumerate(gpus)
    )


@pytest.mark.parametrize(
    ("text", "expected_gib"),
    [
        (OUT_OF_MEMORY + "GPU 0 has a total capacity of 5.79 GiB of which 1.2 GiB is free.", 5.79),
        (OUT_OF_MEMORY + "GPU 0 has a total capacty of 14.75 GiB of which 1.2 GiB is free.", 14.75),
        (OUT_OF_MEMORY + "(GPU 0; 10.76 GiB total capacity; 9.1 GiB already allocated)", 10.76),
        ("RTX 4090\n" + OUT_OF_MEMORY + "GPU 0 has a total capacity of 7.5 GiB", 7.5),
        ("totalMemory: 10.92GiB freeMemory: 10.76GiB", 10.92),
        ("coreClock: 1.59GHz coreCount: 40 deviceMemorySize: 14.73GiB", 14.73),
        (CREATED_DEVICE.format(13942, "Tesla T4", "7.5"), 15),
        (CREATED_DEVICE.format(38414, "NVIDIA A100-SXM4-40GB", "8.0"), 39.6),
        (CREATED_DEVICE.format(2000, "NVIDIA GeForce RTX 3090", "8.6"), 4.05),
        (BFC_STATISTICS.format("GPU_0_bfc", 6 * GiB), 8.1),
        (BFC_STATISTICS.format("gpu_host_bfc", 64 * GiB), None),
        ("import jax\n" + BFC_STATISTICS.format("GPU_0_bfc", "6.00GiB"), 8),
        (f"XLA backend allocating {18 * GiB} bytes on device 0 for BFCAllocator.", 24),
        (
            f"XLA_PYTHON_CLIENT_MEM_FRACTION=.5\nXLA backend will use up to {6 * GiB} bytes on device 0 for BFC",
            12,
        ),
        (f"CUDA device 0: [GeForce RTX 2060]; cc: [7.5]; Total memory: [{6 * GiB}]", 6),
        (f"Device name: [GeForce GTX 980 Ti]; CC: [5.2]; Total/free memory: [{5 * GiB}]", 5),
        (format_nvidia_smi(("NVIDIA GeForce ...", 6144)), 6),
        (format_nvidia_smi(("NVIDIA GeForce ...", 6144), ("NVIDIA GeForce ...", 8192)), 8),
        ("Fine on the A100.\n" + format_nvidia_smi(("NVIDIA A100", 81920), ("Tesla T4", 15360)), 15),
        ("GPU 0: NVIDIA A100-SXM4-40GB", 40),
        ("GPU 0: NVIDIA A100-SXM4-40GB MIG 1g.5gb", 5),
        ("GPU: GTX 1060 (3GB)", 3),
        ("I use a 16GB V100.", 16),
        ("GPU: Tesla T4 16GB", 15),
        ("It crashes on my 6 GB card.", 6),
        ("GPU: RTX 3070, 32 GB RAM", 8),
        ("GPU 0: NVIDIA GeForce RTX 3060 Laptop GPU", 6),
        ("GPU: RTX 3060", 12),
        ("GPU: V100", 32),
        ("GPU: A10", 22.5),
        ("The model uses 2 GB of GPU memory.", None),
        ("It works on an A100 80GB.", None),
        ("It works on my 24 GB card.", None),
        ("GPU: GeForce GTX 9999", None),
    ],
)
def test_capacity_is_read(text, expected_gib):
    report = read_report(FAULT + text)
    expected = expected_gib and pytest.approx(expected_gib * GiB, abs=20 * MiB)
    assert report.limits.gpu_memory == expected
    assert any(inference.field == "limits.gpu_memory" for inference in report.inferred) == bool(expected_gib)


@pytest.mark.parametrize(
    "text",
    [
        "It works on a V100 but fails on an RTX 3070.",
        "It works on a V100 but not on an RTX 3070.",
        "It crashes on my RTX 3070 and works on a V100.",
        "No crash on V100, P100 or K80; the RTX 3070 crashes.",
        "It happens on an RTX 3070 but not on a V100 or a P100.",
        "With the V100-16G, all is ok, while the RTX 3070 stops after a few steps.",
        "- V100, driver 535: no issue\n- RTX 3070, driver 535: illegal address",
        "I cannot reproduce it on a V100.\nGPU 0: Tesla V100\nGPU 1: RTX 3070",
    ],
)
def test_failing_gpu_is_distinguished_from_working_gpu(text):
    report = read_report(FAULT + text)
    assert (report.gpu, report.limits.gpu_memory) == ("RTX 3070", 8 * GiB)
    assert (report.gpu_compute_capability, report.architecture_dependent) == ((8, 6), True)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (CREATED_DEVICE.format(9000, "Unreleased", "12.1"), (12, 1)),
        ("A new GPU with CUDA capability sm_120 is not compatible. It supports sm_50 sm_90.", (12, 0)),
        ("_CudaDeviceProperties(name='X', major=8, minor=9, total_memory=8000MB)", (8, 9)),
        ("Device name: [X]; CC: [5.2]; Total/free memory: [6370885632]", (5, 2)),
        ("GPU 0: NVIDIA RTX A6000", (8, 6)),
        ("GPU 0: Quadro RTX 6000", (7, 5)),
        ("GPU 0: NVIDIA RTX 6000 Ada Generation", (8, 9)),
        ("on a 1080ti", (6, 1)),
        ("NVCC architecture flags: -gencode;arch=compute_80,code=sm_80", None),
        ("bfloat16 requires compute capability 8.0", None),
    ],
)
def test_compute_capability_is_read(text, expected):
    assert read_report(FAULT + text).gpu_compute_capability == expected


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (FAULT + "at 0x1a0 in sm80_xmma_fprop_implicit_gemm_f16f16", True),
        (FAULT + "#0 ampere_sgemm_128x64_nn<<<(1,1,1),(128,1,1)>>> ()", True),
        (FAULT + "in fmha_cutlassF_f16_aligned_64x64_rf_sm75(Params)", True),
        (FAULT + "RTX 3090; built with -gencode arch=compute_86,code=sm_86", False),
        (FAULT + "It fails on an RTX 3070 and works on an RTX 3090.", False),
        (FAULT + "It works on the A100 with 2.1 but crashes on the A100 with 2.2.", False),
        (FAULT + "It crashes on a V100 and on an A100.", False),
        (OUT_OF_MEMORY + "\nIt fails on a Tesla T4 and works on an A100.", False),
    ],
)
def test_architecture_dependence_needs_evidence(text, expected):
    assert read_report(text).architecture_dependent is expected


def test_capacity_is_set_on_resolved_case_but_not_extracted_case():
    report = read_report(SCRIPT.format("cuda") + OUT_OF_MEMORY + "GPU 0 has a total capacity of 6.00 GiB")
    assert "limits" not in report.case
    assert (
        resolve_case(
            validate_submission({"report": "report.txt"}, {"report.txt": b"text"}), report
        ).submission.case.limits.gpu_memory
        == 6 * GiB
    )


def test_cpu_report_has_no_gpu_properties():
    report = read_report(SCRIPT.format("cpu") + "Segmentation fault\nGPU 0: NVIDIA GeForce RTX 3070\n")
    assert "device" not in report.case
    assert (report.limits.gpu_memory, report.gpu_compute_capability) == (None, None)


def test_random_fragments_yield_valid_report_in_bounded_time():
    fragments = [
        *("RTX 3060", "A100", "works on", "but not", "fails", "\n", "(", "0 GB", "999 GB", "9" * 15, "MiB /"),
        *("total capacity of", "GPU 0 has a", "totalMemory:", "import jax", "device:GPU:0 with", "MB memory"),
    ]
    generator = random.Random(20)
    for length in [30] * 200 + [40_000]:
        report = read_report(FAULT + " ".join(generator.choices(fragments, k=length)))
        assert type(report).model_validate_json(report.model_dump_json()) == report
