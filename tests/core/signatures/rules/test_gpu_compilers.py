import pytest

from crashlab.domain.evidence import Evidence
from crashlab.signatures import classify_failure
from tests.core.signatures.samples import build_exit_status, format_traceback

INTERNAL_ERROR = "tensorflow.python.framework.errors_impl.InternalError: "


@pytest.mark.parametrize(
    ("output", "signal_or_code"),
    [
        (
            format_traceback(
                f"{INTERNAL_ERROR}libdevice not found at ./libdevice.10.bc [Op:__inference_step_9]"
            ),
            1,
        ),
        (
            "2023-01-18 17:23:08.737950: F tensorflow/compiler/xla/service/gpu/nvptx_compiler.cc:454] ptxas "
            "returned an error during compilation of ptx to sass: 'INTERNAL: Failed to launch ptxas'\n",
            "SIGABRT",
        ),
        (
            format_traceback(
                "RuntimeError: Failed to find C compiler. Please specify via CC environment variable."
            ),
            1,
        ),
        (format_traceback("RuntimeError: Cannot find ptxas"), 1),
        (format_traceback("AssertionError: libcuda.so cannot found!"), 1),
        (
            format_traceback(
                "subprocess.CalledProcessError: Command '['/usr/bin/gcc', '/tmp/a/main.c', '-o', "
                "'/tmp/a/cuda_utils.cpython-311-x86_64-linux-gnu.so', '-lcuda']' returned non-zero exit status 1."
            ),
            1,
        ),
    ],
)
def test_missing_kernel_compiler_is_an_environment_error(output, signal_or_code):
    summary = classify_failure(Evidence(output, build_exit_status(signal_or_code)), "script")[1]
    assert summary.startswith(("XLA needs CUDA's ptxas", "A tool that compiles GPU kernels"))


def test_error_in_generated_ptx_is_a_crash():
    error = (
        f"{INTERNAL_ERROR}ptxas exited with non-zero error code 65280, output: ptxas error : Illegal operand"
    )
    assert classify_failure(Evidence(format_traceback(error), build_exit_status(1)), "script")[1] is None
