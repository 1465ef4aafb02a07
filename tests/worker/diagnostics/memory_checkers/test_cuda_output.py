"""Parsing of compute-sanitizer's output, in the format of each of its releases."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from crashlab import signatures
from crashlab.domain.evidence import Evidence
from crashlab.rendering.findings import describe_memory_error
from crashlab_worker.diagnostics.memory_checkers.cuda_output import extract_error_record, read_memory_error

KERNELS = [
    "void at::native::<unnamed>::scatter<float, (int)4>(T1 *, const T1 *, long)+0x5d30",
    "at::native::scatter(float *)+0xec0 in scatter.cu:43",
    "0x170 in /src/scatter.cu:43:void at::native::(anonymous namespace)::scatter<float>(T1 *)",
]


def create_output(address, kernel=KERNELS[0], problem="is out of bounds"):
    lines = [
        "COMPUTE-SANITIZER",
        "Invalid __global__ write of size 4 bytes",
        f"    at {kernel}",
        "    by thread (18,0,0) in block (3,1,0)",
        f"    Access to {address:#x} {problem}",
        "    and is 1 bytes after the nearest allocation at 0x7f0000000000 of size 4,000 bytes",
        "    Saved host backtrace up to driver entry point at kernel launch time",
        "        Host Frame: cudaLaunchKernel [0x75230] in libcudart.so.13",
        "        Host Frame:  [0x93c3fa] in libtorch_cuda.so",
        "        Host Frame: at::_ops::index_put_::call(at::Tensor&, bool) [0x2a1c9] in libtorch_cpu.so",
        "        Host Frame: forward in module.py:90",
        "        Host Frame: <module> in repro.py:7",
        "",
        "Invalid __global__ read of size 8 bytes",
        "        Host Frame: later_error() [0x1] in other.so",
    ]
    return "".join(f"========= {line}\n" for line in lines)


@pytest.mark.parametrize("kernel", KERNELS)
def test_kernel_thread_and_offset_are_parsed(kernel):
    error = read_memory_error(create_output(0x7F0000000000 + 4096, kernel), "repro.py")
    assert error.frames == ["at::native::scatter", "at::_ops::index_put_::call"]
    assert describe_memory_error(error) == (
        "`at::native::scatter` writes 96 bytes past the end of a buffer of 4,000 bytes "
        "(thread (18, 0, 0) of block (3, 1, 0), op index_put_, line 7 of the script)."
    )


@pytest.mark.parametrize(
    ("address", "problem", "expected_type"),
    [
        (0x7F0000000000 + 4000, "is out of bounds", "heap_buffer_overflow"),
        (0x7F0000000000 - 32, "is out of bounds", "heap_buffer_underflow"),
        (0x7F0000000000 + 2**40, "is out of bounds", "wild_access"),
        (0x7F0000000000 + 2, "is misaligned", "wild_access"),
        (8, "is out of bounds", "null_dereference"),
    ],
)
def test_address_determines_the_error_type(address, problem, expected_type):
    assert read_memory_error(create_output(address, problem=problem), None).type == expected_type


@pytest.mark.parametrize("kernel", KERNELS)
def test_error_matches_a_report_of_an_illegal_address_or_of_the_same_kernel(kernel):
    def classify_log(text):
        return signatures.classify_crash(Evidence(text))

    observed = classify_log(extract_error_record(create_output(4096, kernel)))
    assert (observed.kind, observed.title) == ("device_fault", "Invalid __global__ write in scatter")
    assert signatures.matches_report(
        classify_log("RuntimeError: CUDA error: an illegal memory access was encountered"), observed
    )
    assert signatures.matches_report(classify_log(create_output(8192)), observed)
    assert not signatures.matches_report(classify_log(create_output(8192, "gather(float *)+0x10")), observed)


def test_output_without_errors_gives_none():
    assert read_memory_error("========= COMPUTE-SANITIZER\n========= ERROR SUMMARY: 0 errors\n", None) is None


@given(st.integers(0, 1200), st.integers(0, 200), st.text(max_size=30))
def test_corrupted_output_gives_a_bounded_finding_or_none(position, length, replacement):
    output = create_output(0x7F0000001000)
    error = read_memory_error(output[:position] + replacement + output[position + length :], "repro.py")
    assert error is None or len(describe_memory_error(error)) < 700
