import pytest

from crashlab.domain.evidence import Evidence
from crashlab.signatures import classify_failure, matches_report
from tests.core.signatures.samples import (
    FAILED_CHECK,
    FIT,
    NO_DRIVER,
    build_exit_status,
    classify_report,
    classify_trial,
    format_java_trace,
    format_op_failure,
    format_traceback,
)

MISSING_FILE = format_traceback("FileNotFoundError: [Errno 2] No such file or directory: 'data.csv'")


def get_environment_error(evidence, subject):
    return classify_failure(evidence, subject)[1]


@pytest.mark.parametrize(
    ("output", "signal_or_code", "expected_text"),
    [
        (MISSING_FILE, 1, "requires a file that cannot be opened: FileNotFoundError"),
        (
            format_java_trace("java.io.FileNotFoundException: a.zip (No such file or directory)", FIT),
            1,
            "a.zip",
        ),
        (
            format_traceback("ModuleNotFoundError: No module named 'timm'"),
            1,
            "No module named 'timm'. Add it",
        ),
        (
            format_java_trace("java.lang.NoClassDefFoundError: org/a/B", FIT),
            1,
            "module that is not installed",
        ),
        (
            format_traceback(
                "ImportError: libGL.so.1: cannot open shared object file: No such file or directory"
            ),
            1,
            "native library",
        ),
        (format_traceback("urllib.error.URLError: <urlopen error [Errno -3]>"), 1, "network"),
        (format_traceback("AssertionError: Torch not compiled with CUDA enabled"), 1, "device"),
        (
            format_traceback("RuntimeError: CUDA error: no kernel image is available for execution"),
            1,
            "no code for the GPU",
        ),
        (format_traceback("RuntimeError: CUDA error: invalid device function"), 1, "no code for the GPU"),
        (
            format_traceback("RuntimeError: CUDA error: CUDA-capable device(s) is/are busy or unavailable"),
            1,
            "device",
        ),
        (format_traceback("NameError: name 'model' is not defined"), 1, "incomplete"),
        (format_traceback("AttributeError: module 'torch' has no attribute 'compile'"), 1, "this release"),
        (format_traceback("EOFError: EOF when reading a line"), 1, "terminal"),
        (format_traceback("OSError: [Errno 28] No space left on device"), 1, "disk"),
        (format_traceback("RuntimeError: unable to write to file </torch_1_2>"), 1, "limits.shm"),
        (
            format_java_trace("java.lang.OutOfMemoryError: unable to create native thread", FIT),
            1,
            "limit on processes",
        ),
        (
            "terminate called after throwing an instance of 'std::system_error'\n"
            "  what():  Resource temporarily unavailable",
            "SIGABRT",
            "limit on processes",
        ),
        (format_op_failure("conv2d", "x2APIC is not supported"), 1, "this machine's CPU"),
        ("bad err=45 in Xbyak::Error", 1, "this machine's CPU"),
        ("", "SIGKILL", "not for reaching its memory limit"),
        ("", "SIGXFSZ", "size of a file"),
        ("", "SIGTERM", "terminated by an external SIGTERM"),
    ],
)
def test_environment_error_is_described(output, signal_or_code, expected_text):
    assert expected_text in get_environment_error(
        Evidence(output, build_exit_status(signal_or_code)), "script"
    )


@pytest.mark.parametrize(
    "error",
    [
        "Unexpected error from cudaGetDeviceCount(). Error 304: OS call failed",
        "CUDA driver initialization failed, you might not have a CUDA gpu.",
        "CUDA unknown error - this may be due to an incorrectly set up environment",
        "CUDA error: system not yet initialized",
        "CUDA error: the provided PTX was compiled with an unsupported toolchain.",
        "CUDA error: uncorrectable ECC error encountered",
        "GPU has fallen off the bus",
        "CUDA error: operation not permitted\nCUDA kernel errors might be asynchronously reported",
        "CUDA error: initialization error",
        "CUDA driver error: operation not supported",
        "Triton Error [CUDA]: unknown error",
        "cuda runtime error (804) : forward compatibility was attempted on non supported HW at a.cpp:50",
        "CUDA failure 800: operation not permitted ; GPU=0 ; hostname=a ; expr=cudaSetDevice(id);",
        "cudaGetDevice() failed. Status: initialization error",
        "failed to retain the context: CUDA_ERROR_SYSTEM_DRIVER_MISMATCH",
        "cudaErrorMpsConnectionFailed",
        "CUDA error: CUDA driver is a stub library",
        "cuDNN error: CUDNN_STATUS_SUBLIBRARY_VERSION_MISMATCH",
        "Cuda stream synchronization failed; Error code: [803]",
    ],
)
def test_gpu_or_driver_fault_is_an_environment_error(error):
    assert "driver here" in get_environment_error(
        Evidence(format_traceback(f"RuntimeError: {error}"), build_exit_status(1)), "script"
    )


@pytest.mark.parametrize(
    "error",
    [
        "CUDA error: operation not permitted when stream is capturing",
        "CUDA error: operation not permitted on an event last recorded in a capturing stream",
        "CUDA error: operation not supported on global/shared address space",
        "CUDA error: invalid argument",
        "CUDA error: CUBLAS_STATUS_NOT_SUPPORTED when calling `cublasGemmEx`",
        "cudaErrorInvalidDevicePointer: invalid device pointer",
        "cudaErrorStreamCaptureUnsupported",
        "sparse CUDA tensors: operation not supported",
        "Cuda stream synchronization failed; Error code: [700]",
        "conv2d: cudnnSetTensorNdDescriptor; Error code: [3]",
        "Failed to execute op [concat] with error code [34]",
    ],
)
def test_cuda_error_caused_by_the_program_is_a_crash(error):
    assert (
        get_environment_error(
            Evidence(NO_DRIVER + format_traceback(f"RuntimeError: {error}"), build_exit_status(1)), "script"
        )
        is None
    )


NOT_PERMITTED = format_traceback("RuntimeError: CUDA error: operation not permitted")
CAPTURING = format_traceback("RuntimeError: CUDA error: operation not permitted when stream is capturing")
OLD_CPU = format_op_failure("conv2d", "x2APIC is not supported")


@pytest.mark.parametrize(
    ("text", "output", "expected"),
    [
        (NOT_PERMITTED, NOT_PERMITTED, True),
        (OLD_CPU, OLD_CPU, True),
        (MISSING_FILE.replace("data.csv", "/home/a/data.csv"), MISSING_FILE, True),
        (
            'I get the error "No module named timm"',
            format_traceback("ImportError: No module named timm"),
            True,
        ),
        (CAPTURING, NOT_PERMITTED, False),
        (NOT_PERMITTED, CAPTURING, False),
        (format_op_failure("conv2d"), OLD_CPU, False),
        (
            *(format_op_failure("conv2d", f"conv2d failed; Error code: [{code}]") for code in (700, 800)),
            False,
        ),
    ],
)
def test_environment_error_matches_only_the_same_error(text, output, expected):
    assert matches_report(classify_report(text), classify_trial(output)) is expected


@pytest.mark.parametrize(
    "output",
    [
        format_traceback("RuntimeError: mat1 and mat2 shapes cannot be multiplied (1x3 and 4x5)"),
        format_traceback('ValueError: Input 0 of layer "dense" is incompatible with the layer'),
        format_traceback(
            "onnxruntime.capi.state.InvalidArgument: [ONNXRuntimeError] : 2 : INVALID_ARGUMENT : rank"
        ),
        format_java_trace(
            "org.deeplearning4j.exception.DL4JInvalidInputException: Input size (3) is invalid", FIT
        ),
        format_op_failure("conv2d", "Op validation failed"),
    ],
)
def test_validation_error_is_a_crash_except_for_a_model(output):
    evidence = Evidence(output, build_exit_status(1))
    assert get_environment_error(evidence, "model").startswith(
        "The framework rejected the model or its inputs: "
    )
    assert get_environment_error(evidence, "op") is get_environment_error(evidence, "script") is None


@pytest.mark.parametrize(
    "evidence",
    [
        Evidence(MISSING_FILE, build_exit_status(0)),
        Evidence(
            "failed call to cuInit: CUDA_ERROR_NO_DEVICE: no CUDA-capable device is detected",
            build_exit_status(3),
        ),
        Evidence(MISSING_FILE, build_exit_status("SIGSEGV")),
        Evidence(MISSING_FILE + FAILED_CHECK, build_exit_status("SIGABRT")),
        Evidence(MISSING_FILE, build_exit_status("SIGKILL"), oom_killed=True),
        Evidence(
            MISSING_FILE + format_traceback("RuntimeError: could not create a primitive descriptor"),
            build_exit_status(1),
        ),
        Evidence(format_op_failure("conv3dnew", "std::bad_alloc"), build_exit_status(1)),
        Evidence(
            format_traceback("RuntimeError: sizes[0] > 0 INTERNAL ASSERT FAILED, invalid size"),
            build_exit_status(1),
        ),
        Evidence(format_java_trace("java.lang.NullPointerException", FIT), build_exit_status(1)),
    ],
)
def test_crash_or_pass_has_no_environment_error(evidence):
    assert get_environment_error(evidence, "model") is None
