import signal
import subprocess
import sys

import pytest

from tests.core.signatures.samples import (
    CONV3D,
    EXECUTIONER,
    FAILED_CHECK,
    FIT,
    NO_DRIVER,
    classify_report,
    classify_trial,
    format_fault_dump,
    format_hs_err,
    format_java_trace,
    format_jvm_banner,
    format_op_failure,
    format_traceback,
)

BAD_ALLOC = "terminate called after throwing an instance of 'std::bad_alloc'\n  what():  std::bad_alloc\n"
HEAP_FULL = format_java_trace("java.lang.OutOfMemoryError: Java heap space", FIT)


def test_op_error_is_classified_by_its_cause():
    signature = classify_trial(format_op_failure("conv3dnew", "std::bad_alloc"))
    assert (signature.kind, signature.title, signature.status) == (
        "host_oom",
        "std::bad_alloc in conv3dnew",
        "exit 1",
    )
    assert (signature.op, signature.message) == ("conv3dnew", "std::bad_alloc")
    assert signature.frames == [EXECUTIONER, "org.nd4j.linalg.factory.Nd4j.exec", CONV3D, FIT]


def test_separately_printed_nd4j_cause_is_appended_to_message():
    printed_cause = "Error at [/b/conv1d.cpp:52:0]:\nCUSTOM CONV1D OP: rank of input must be 3\n"
    signature = classify_trial(printed_cause + format_op_failure("conv1d", "Op validation failed"))
    assert signature.message == "Op validation failed; caused by CUSTOM CONV1D OP: rank of input must be 3"


def test_tensorflow_message_is_read_after_the_node_definition():
    error = (
        "tensorflow.python.framework.errors_impl.InvalidArgumentError: Graph execution error:\n\n"
        "Detected at node model/embed/GatherV2 defined at (most recent call last):\n"
        '  File "/tmp/case/repro.py", line 3, in <module>\n\n'
        "indices[0,1] = 20 is not in [0, 10)\n\t [[{{node model/embed/GatherV2}}]] [Op:__inference_step_9]"
    )
    signature = classify_trial(format_traceback(error, "tensorflow/python/eager/execute.py:quick_execute"))
    assert (signature.op, signature.message) == ("GatherV2", "indices[0,1] = 20 is not in [0, 10)")


@pytest.mark.parametrize(
    ("output", "signal_or_code", "kind"),
    [
        ("SIGSEGV\nSegmentation fault (core dumped)", 1, "exception"),
        (format_jvm_banner("libnd4jcpu.so"), 1, "exception"),
        ("", 139, "exception"),
        ("Killed", 137, "exception"),
        ("", "SIGKILL", "exception"),
        ("java.lang.OutOfMemoryError: Java heap space", 1, "exception"),
        ("double free or corruption (out)", 1, "exception"),
        (format_traceback("RuntimeError: SIGSEGV, exit code 139"), 1, "exception"),
        ("Segmentation fault", "SIGABRT", "abort"),
        ("Aborted\n" + FAILED_CHECK, "SIGSEGV", "access_violation"),
        (format_jvm_banner("libnd4jcpu.so"), "SIGFPE", "arithmetic_fault"),
        (HEAP_FULL, "SIGSEGV", "access_violation"),
        (HEAP_FULL, "SIGABRT", "abort"),
        (HEAP_FULL + "free(): invalid size\n", "SIGABRT", "heap_corruption"),
        (BAD_ALLOC, "SIGABRT", "host_oom"),
        (BAD_ALLOC, 0xC0000409, "host_oom"),
        (FAILED_CHECK, 0xC0000409, "fail_fast"),
        ("", -1073741819, "access_violation"),
        ("E event.cc:29] CUDA_ERROR_ILLEGAL_ADDRESS\n" + FAILED_CHECK, "SIGABRT", "device_fault"),
        (NO_DRIVER + FAILED_CHECK, "SIGABRT", "abort"),
        ("E blas.cc:9] CUBLAS_STATUS_NOT_INITIALIZED\n" + FAILED_CHECK, "SIGABRT", "abort"),
        ("libgomp: Out of memory allocating 64 bytes", 1, "host_oom"),
        (
            format_traceback("RuntimeError: DataLoader worker (pid 3) is killed by signal: Bus error."),
            1,
            "access_violation",
        ),
    ],
)
def test_exit_status_takes_precedence_over_output(output, signal_or_code, kind):
    assert classify_trial(output, signal_or_code).kind == kind


def test_exit_code_0_is_a_pass_regardless_of_output():
    assert classify_trial(format_jvm_banner("libnd4jcpu.so") + HEAP_FULL, 0) is None


def test_oom_killed_flag_classifies_sigkill_as_oom():
    signature = classify_trial(HEAP_FULL, "SIGKILL", oom_killed=True, location="conv3dnew")
    assert (signature.kind, signature.title, signature.frames) == (
        "oom_killed",
        "Killed for memory in conv3dnew",
        [],
    )


@pytest.mark.parametrize("signal_or_code", ["SIGABRT", 1])
def test_hs_err_file_supplies_the_caught_signal(signal_or_code):
    crash_log = format_hs_err(
        "libnd4jcpu.so", "sd::ops::conv2d::validateAndExecute(sd::graph::Context&)", CONV3D
    )
    signature = classify_trial("", signal_or_code, crash_files={"hs_err_pid7.log": crash_log})
    assert (signature.kind, signature.status, signature.module) == (
        "access_violation",
        "SIGSEGV",
        "libnd4jcpu.so",
    )
    assert (signature.op, signature.frames) == ("conv2d", ["sd::ops::conv2d::validateAndExecute", CONV3D])
    assert (
        classify_report("It crashes.", **{"hs_err_pid7.log": crash_log}).fingerprint == signature.fingerprint
    )


@pytest.mark.parametrize(
    ("output", "message"),
    [
        (
            HEAP_FULL.removeprefix('Exception in thread "main" ')
            + format_java_trace("java.lang.IllegalStateException: no", FIT),
            "IllegalStateException: no",
        ),
        (
            format_traceback("MemoryError") + "carrying on\n" + format_traceback("KeyError: 'x'"),
            "KeyError: 'x'",
        ),
        (
            format_traceback("MemoryError")
            + "\nDuring handling of the above exception, another exception occurred:\n\n"
            + format_traceback("KeyError: 'x'"),
            "KeyError: 'x'",
        ),
        (
            format_traceback("KeyError: 'x'")
            + "Exception ignored in: <function A.__del__>\n"
            + format_traceback("MemoryError"),
            "KeyError: 'x'",
        ),
    ],
)
def test_only_the_fatal_exception_is_classified(output, message):
    signature = classify_trial(output)
    assert (signature.kind, signature.message) == ("exception", message)


def test_fatal_error_outranks_a_recovered_error():
    warning = "WARN Layer - cuDNN failed, falling back\njava.lang.RuntimeException: cudaMalloc failed\n"
    assert classify_report(warning).kind == "device_oom"
    assert classify_report(warning + format_op_failure("conv2d")).kind == "native_op_error"


@pytest.mark.parametrize(
    "prefix", ["Skipped [JCublasBackend] backend (unavailable)", "Warning: Could not load Loader"]
)
def test_optional_library_load_error_is_ignored(prefix):
    noise = f"{prefix}: java.lang.UnsatisfiedLinkError: no jni in java.library.path\n"
    assert classify_report(noise + format_op_failure("conv2d")).kind == "native_op_error"


def test_runner_location_is_used_only_without_an_op():
    assert classify_trial("", "SIGSEGV", location="fc (Linear)").title == "Segmentation fault in fc (Linear)"
    assert classify_trial(format_op_failure("concat"), location="layer (DenseLayer)").op == "concat"


def test_fail_fast_title_states_unknown_cause():
    signature = classify_report("exit code -1073740791 (STATUS_STACK_BUFFER_OVERRUN)")
    assert (signature.title, signature.message) == ("Fail-fast exit of unknown cause (0xC0000409)", None)


@pytest.mark.parametrize(
    ("text", "size"),
    [
        ("OutOfMemoryError: Cannot allocate new DoublePointer(1000): totalBytes = 4G", 8000),
        ("OutOfMemoryError: Cannot allocate 31 + 3600 bytes (> Pointer.maxBytes)", 3600),
        ("Requested amount exceeds HOST device limits; Limit bytes: [10]; Requested bytes: [77]", 77),
        ("CUDA out of memory. Tried to allocate 1.50 GiB. GPU 0 has 7.79 GiB", 3 << 29),
        ("DefaultCPUAllocator: not enough memory: you tried to allocate 4096 bytes.", 4096),
        ("OOM when allocating tensor with shape[2,3,4] and type half on /device:GPU:0", 48),
        ("Failed to allocate memory for requested buffer of size 640", 640),
        ("Failed to allocate memory for requested buffer of size 18446744073709551000", None),
        ("# Native memory allocation (mmap) failed to map 12288 bytes", 12288),
        ("std::bad_alloc", None),
        ("MemoryError: Unable to allocate 128. MiB for an array with shape (16777216,)", 128 << 20),
        ("MemoryError: Unable to allocate 7.11 PiB for an array with shape (1000000000000000,)", None),
    ],
)
def test_requested_bytes_are_parsed(text, size):
    assert classify_report(text).requested_bytes == size


def test_decimal_point_in_numpy_size_does_not_truncate_title():
    assert (
        "128. MiB"
        in classify_report("MemoryError: Unable to allocate 128. MiB for an array with shape (2,)").title
    )


def test_traced_exception_is_preferred_to_report_title():
    error = "java.lang.OutOfMemoryError: Cannot allocate new FloatPointer(8): totalBytes = 4G"
    cause = "java.lang.OutOfMemoryError: Native allocator returned address == 0"
    signature = classify_report(
        f"{error} at night\n\nThe log:\n" + format_java_trace(error, CONV3D, cause=cause).replace("\n", " ")
    )
    assert signature.frames == [CONV3D]
    assert signature.message.endswith("4G; caused by Native allocator returned address == 0")


def test_crash_is_found_in_the_middle_of_a_long_log():
    noise = "INFO assigned signal batch, error 0.1, free 3 GB\n" * 20_000
    assert (
        classify_report(noise + format_op_failure("concat", "std::bad_alloc") + noise).title
        == "std::bad_alloc in concat"
    )


def test_long_fields_are_truncated():
    frames = [f"torch/{'m' * 300}{number}.py:f" for number in range(5)] + [f"a/b{n}.py:f" for n in range(99)]
    signature = classify_trial(
        format_traceback("ValueError: " + "long " * 9000, *frames), location="p" * 9000
    )
    assert len(signature.frames) == 32
    assert max(map(len, [signature.title, signature.op, signature.message, *signature.frames])) < 500


@pytest.mark.skipif(sys.platform != "linux", reason="glibc's messages")
@pytest.mark.parametrize(
    ("code", "kind", "message"),
    [
        ("ctypes.string_at(0)", "access_violation", None),
        ("print('Segmentation fault', flush=True); os.abort()", "abort", None),
        (
            "ctypes.CDLL(None).free(ctypes.c_void_p(id(None) + 1))",
            "heap_corruption",
            "free(): invalid pointer",
        ),
        ("bytearray(2**60)", "host_oom", None),
        ("1 +* 1", "exception", "SyntaxError: invalid syntax"),
    ],
)
def test_real_python_process_is_classified(code, kind, message):
    setup = "import ctypes, os, resource; resource.setrlimit(resource.RLIMIT_CORE, (0, 0))\n"
    process = subprocess.run(
        [sys.executable, "-X", "faulthandler", "-c", setup + code],
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    )
    signature = classify_trial(
        process.stdout, signal.Signals(-process.returncode).name if process.returncode < 0 else 1
    )
    assert (signature.kind, signature.message) == (kind, message)
    assert signature.frames[-1] == "<string>:<module>"


def test_runner_frames_are_omitted():
    dump = format_fault_dump("Fatal Python error: Segmentation fault", "torch/nn/functional.py:conv2d")
    assert classify_trial(dump, "SIGSEGV").frames == ["torch/nn/functional.py:conv2d", "repro.py:<module>"]
