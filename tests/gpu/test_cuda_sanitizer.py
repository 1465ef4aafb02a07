"""compute-sanitizer on a real GPU."""

import pytest

pytestmark = pytest.mark.gpu

# The gradient of the last output goes to element 40 of an input that has 16.
POOLING_BACKWARD = """import torch
images, gradient = torch.randn(1, 1, 4, 4, device="cuda"), torch.randn(1, 1, 2, 2, device="cuda")
indices = torch.tensor([[[[0, 2], [8, 40]]]], device="cuda")
print(torch.ops.aten.adaptive_max_pool2d_backward(gradient, images, indices).sum().item())
"""
UNMASKED_STORE = """import torch, triton, triton.language as tl
@triton.jit
def fill_ones(pointer, BLOCK: tl.constexpr):
    tl.store(pointer + tl.program_id(0) * BLOCK + tl.arange(0, BLOCK), 1.0)
values = torch.zeros(1000, device="cuda")
fill_ones[(4,)](values, BLOCK=256)
print(values.sum().item())
"""


def test_non_fatal_overflow_in_a_framework_kernel_is_located(get_gpu_result):
    result = get_gpu_result({"script": POOLING_BACKWARD}, "sanitize")
    error = result.findings.memory_error
    assert (result.verdict, [trial.outcome for trial in result.trials]) == ("crashed", ["passed", "crashed"])
    assert (error.type, error.allocation_size, error.offset) == ("heap_buffer_overflow", 64, 160)
    assert "adaptivemaxgradinput" in error.function
    assert (error.op, error.script_line, error.block) == ("adaptive_max_pool2d_backward", 4, (0, 0, 0))
    assert "96 bytes past the end of a buffer of 64 bytes" in result.summary


def test_pass_for_a_reported_illegal_address_is_sanitized_without_triage(get_gpu_result):
    report = "RuntimeError: CUDA error: an illegal memory access was encountered"
    result = get_gpu_result({"script": UNMASKED_STORE, "report": report})
    error = result.findings.memory_error
    assert (result.verdict, result.match) == ("reproduced", "equivalent")
    assert (error.function, error.access, error.allocation_size) == ("fill_ones", "write", 4000)
    assert error.block == (3, 0, 0)


def test_valid_model_has_no_memory_error(get_gpu_result):
    model = [
        {"layer": "Conv2d", "args": [3, 8, 3]},
        {"layer": "BatchNorm2d", "args": [8]},
        {"layer": "Linear", "args": [30, 7]},
    ]
    result = get_gpu_result({"model": model, "inputs": "4x3x32x32", "action": "train"}, "sanitize")
    assert (result.verdict, result.findings.memory_checked) == ("not_reproduced", True)
