import pytest

from crashlab.domain.evidence import Evidence, ExitStatus
from crashlab.signatures import classify_crash, compare_signatures
from tests.core.signatures.samples import format_traceback

ARENA = """Traceback (most recent call last):
  File "repro.py", line 3, in <module>
RuntimeException: bfc_arena.cc:376 Failed to allocate memory for requested buffer of size 4096
"""


@pytest.mark.parametrize(("on_gpu", "kind"), [(False, "host_oom"), (True, "device_oom")])
def test_trial_device_selects_host_or_device_oom(on_gpu, kind):
    assert classify_crash(Evidence(ARENA, ExitStatus(code=1), on_gpu=on_gpu)).kind == kind


def test_kernel_assertion_outranks_later_allocation_failure():
    assertion = "Indexing.cu:1308: block: [0,0,0], thread: [32,0,0] Assertion `srcIndex < size` failed.\n"
    cublas_error = format_traceback(
        "RuntimeError: CUDA error: CUBLAS_STATUS_ALLOC_FAILED when calling `cublasCreate(handle)`"
    )
    cudnn_error = format_traceback("RuntimeError: cuDNN error: CUDNN_STATUS_ALLOC_FAILED")
    texts = {
        assertion + cublas_error: "device_fault",
        assertion + cudnn_error: "device_fault",
        cublas_error: "device_oom",
    }
    for text, kind in texts.items():
        reported, observed = (
            classify_crash(Evidence(text)),
            classify_crash(Evidence(text, ExitStatus(code=1), on_gpu=True)),
        )
        assert reported.kind == observed.kind == kind
        assert compare_signatures(reported, observed).match == "exact"


DEVICE_ASSERT = "RuntimeError: CUDA error: device-side assert triggered"
ILLEGAL_ADDRESS = "RuntimeError: CUDA error: an illegal memory access was encountered"
LOSS_ASSERTION = (
    "../aten/src/ATen/native/cuda/Loss.cu:250: nll_loss_forward_reduce_cuda_kernel_2d: block: [0,0,0], "
    "thread: [1,0,0] Assertion `t >= 0 && t < n_classes` failed.\n"
)
INDEX_ASSERTION = (
    "../aten/src/ATen/native/cuda/IndexKernel.cu:93: operator(): block: [0,0,0], thread: [0,0,0] "
    'Assertion `-sizes[i] <= index && index < sizes[i] && "index out of bounds"` failed.\n'
)
LATER_CALL, FAULTING_CALL = "torch/_tensor_str.py:_str", "torch/nn/functional.py:nll_loss"


def classify_gpu_trial(output, subject_digest=""):
    return classify_crash(Evidence(output, ExitStatus(code=1), subject_digest=subject_digest, on_gpu=True))


@pytest.mark.parametrize(
    "error",
    [
        DEVICE_ASSERT,
        ILLEGAL_ADDRESS,
        "RuntimeError: CUDA error: invalid configuration argument",
        "RuntimeError: CUDA error: CUBLAS_STATUS_EXECUTION_FAILED when calling `cublasSgemm(handle)`",
        "torch.OutOfMemoryError: CUDA out of memory. Tried to allocate 2.00 GiB.",
    ],
)
def test_same_cuda_error_matches_at_any_frame(error):
    observed = classify_gpu_trial(format_traceback(error, FAULTING_CALL))
    for text in (error, format_traceback(error, LATER_CALL)):
        assert compare_signatures(classify_crash(Evidence(text)), observed).match == "exact"


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (DEVICE_ASSERT, "exact"),
        (LOSS_ASSERTION, "exact"),
        (LOSS_ASSERTION + DEVICE_ASSERT, "exact"),
        (
            "RuntimeError: cuda runtime error (59) : device-side assert triggered at THCTensorCopy.c:70",
            "exact",
        ),
        (LOSS_ASSERTION + "epoch 3\n" + format_traceback(DEVICE_ASSERT, LATER_CALL), "exact"),
        (INDEX_ASSERTION + format_traceback(DEVICE_ASSERT, FAULTING_CALL), "different"),
        (format_traceback(DEVICE_ASSERT, FAULTING_CALL) + "\n" + INDEX_ASSERTION, "different"),
        (LOSS_ASSERTION.replace("nll_loss_forward", "nll_loss_backward") + DEVICE_ASSERT, "different"),
        (format_traceback(ILLEGAL_ADDRESS, FAULTING_CALL), "different"),
    ],
)
@pytest.mark.parametrize("layout", ["{assertion}{error}", "{error}{assertion}"])
def test_only_a_different_assertion_or_error_contradicts_a_kernel_assertion(text, expected, layout):
    output = layout.format(assertion=LOSS_ASSERTION, error=format_traceback(DEVICE_ASSERT, FAULTING_CALL))
    assert compare_signatures(classify_crash(Evidence(text)), classify_gpu_trial(output)).match == expected


def test_generic_cuda_fault_does_not_group_unrelated_programs():
    first, repeated_crash, unrelated_crash = (
        classify_gpu_trial(format_traceback(ILLEGAL_ADDRESS, LATER_CALL), subject_digest)
        for subject_digest in ("1f", "1f", "2e")
    )
    assert first.fingerprint == repeated_crash.fingerprint != unrelated_crash.fingerprint
