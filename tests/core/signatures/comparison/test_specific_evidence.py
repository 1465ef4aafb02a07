"""Tests which evidence gives a match, a contradiction or `too_little`."""

import pytest

from crashlab.signatures import (
    compare_signatures,
    compute_similarity,
    is_same_crash,
    matches_message,
    matches_status,
)
from tests.core.signatures.samples import (
    CONV3D,
    FAILED_CHECK,
    WINDOWS_FAULT,
    classify_report,
    classify_trial,
    format_fault_dump,
    format_hs_err,
    format_java_trace,
    format_jvm_banner,
    format_op_failure,
    format_traceback,
)

SEGFAULT = "Fatal Python error: Segmentation fault"
BACKWARD = ("torch/autograd/graph.py:_engine_run_backward", "torch/_tensor.py:backward")
CONV2D = "torch/nn/functional.py:conv2d"
QUANTIZE = "onnxruntime/quantization/quantize.py:quantize_dynamic"
SESSION_RUN = "onnxruntime/capi/session.py:run"
INDEX_ERROR = "IndexError: list index out of range"
ALLOCATION_ERROR = "RuntimeError: DefaultCPUAllocator: can't allocate memory: you tried to allocate {} bytes."
FUNCTION_HANDLER = "std::_Function_handler<void (long), {}(int)::{{lambda(long)#2}}>::_M_invoke(long&&)"


def classify_jvm_fault(library, symbol="", *methods):
    return classify_trial(
        "", "SIGABRT", crash_files={"hs_err_pid1.log": format_hs_err(library, symbol, *methods)}
    )


def classify_segfault(*frames, signal="SIGSEGV"):
    return classify_trial(format_fault_dump(SEGFAULT, *frames), signal)


COMPARISONS = {
    "large library": (
        format_jvm_banner("libnd4jcpu.so"),
        classify_jvm_fault("libnd4jcpu.so", "gather"),
        "too_little",
    ),
    "large library and libc": (
        format_jvm_banner("libnd4jcpu.so"),
        classify_jvm_fault("libc.so.6", "memcpy"),
        "too_little",
    ),
    "large library and a heap check": (
        format_jvm_banner("libnd4jcpu.so"),
        classify_trial("free(): invalid size", "SIGABRT"),
        "too_little",
    ),
    "large library and another": (
        format_jvm_banner("libnd4jcpu.so"),
        classify_jvm_fault("libopenblas.so"),
        "different",
    ),
    "large libraries of two systems": (
        format_jvm_banner("_pywrap_tensorflow_internal.pyd", fault=WINDOWS_FAULT),
        classify_jvm_fault("libtensorflow_cc.so.2"),
        "too_little",
    ),
    "wrapper without its lambda": (
        format_jvm_banner("libnd4jcpu.so", "std::_Function_handler<void (long)>::_M_invoke()"),
        classify_jvm_fault("libnd4jcpu.so", "std::_Function_handler<void (long)>::_M_invoke()"),
        "too_little",
    ),
    "kernel in a wrapper": (
        format_jvm_banner("libnd4jcpu.so", FUNCTION_HANDLER.format("sd::ops::helpers::gather")),
        classify_jvm_fault("libnd4jcpu.so", "sd::ops::helpers::gather(int)"),
        "exact",
    ),
    "other kernel in a wrapper": (
        format_jvm_banner("libnd4jcpu.so", FUNCTION_HANDLER.format("sd::ops::helpers::gather")),
        classify_jvm_fault("libnd4jcpu.so", FUNCTION_HANDLER.format("sd::ops::helpers::scatter")),
        "different",
    ),
    "generic message": (
        format_traceback(INDEX_ERROR, QUANTIZE),
        classify_trial(format_traceback(INDEX_ERROR)),
        "too_little",
    ),
    "generic message alone": (
        INDEX_ERROR,
        classify_trial(format_traceback(INDEX_ERROR, QUANTIZE)),
        "too_little",
    ),
    "generic message in one frame": (
        format_traceback(INDEX_ERROR, QUANTIZE),
        classify_trial(format_traceback(INDEX_ERROR, QUANTIZE)),
        "exact",
    ),
    "generic message in one stack": (
        format_traceback(INDEX_ERROR, SESSION_RUN),
        classify_trial(format_traceback(INDEX_ERROR, SESSION_RUN)),
        "exact",
    ),
    "generic Java message": (
        "java.lang.ArrayIndexOutOfBoundsException: Index 3 out of bounds for length 3",
        classify_trial(
            format_java_trace(
                "java.lang.ArrayIndexOutOfBoundsException: Index 1 out of bounds for length 1", CONV3D
            )
        ),
        "too_little",
    ),
    "generic C++ message": (
        "terminate called without an active exception",
        classify_trial("terminate called without an active exception", "SIGABRT"),
        "too_little",
    ),
    "allocation of one size": (
        ALLOCATION_ERROR.format(4096),
        classify_trial(format_traceback(ALLOCATION_ERROR.format(4096))),
        "exact",
    ),
    "allocation of another size": (
        ALLOCATION_ERROR.format(4096),
        classify_trial(format_traceback(ALLOCATION_ERROR.format(8192))),
        "too_little",
    ),
    "Python stack": (
        format_fault_dump(SEGFAULT, *BACKWARD, script="train.py"),
        classify_segfault(*BACKWARD),
        "exact",
    ),
    "Python stack with another signal": (
        format_fault_dump(SEGFAULT, *BACKWARD),
        classify_segfault(*BACKWARD, signal="SIGBUS"),
        "too_little",
    ),
    "Python stack outside the framework": (format_fault_dump(SEGFAULT), classify_segfault(), "too_little"),
    "one heap check": ("free(): invalid size", classify_trial("free(): invalid size", "SIGABRT"), "exact"),
    "two heap checks": (
        "free(): invalid size",
        classify_trial("corrupted double-linked list", "SIGABRT"),
        "equivalent",
    ),
    "heap corruption on Windows": (
        "exit code 0xC0000374",
        classify_trial("free(): invalid size", "SIGABRT"),
        "equivalent",
    ),
}


@pytest.mark.parametrize(("text", "observed", "expected"), COMPARISONS.values(), ids=COMPARISONS)
def test_match_requires_specific_evidence(text, observed, expected):
    assert compare_signatures(classify_report(text), observed).match == expected


STATUS_MATCHES = {
    "shell message": ("Segmentation fault (core dumped)", classify_segfault(CONV2D), True),
    "prose": ("This script segfaults on 2.2.0.", classify_segfault(), True),
    "exit code": ("Process finished with exit code 136", classify_trial("", "SIGFPE"), True),
    "Windows status": ("exit code -1073741819", classify_trial("", 0xC0000005), True),
    "Windows status on Linux": ("exit code -1073741819", classify_segfault(), True),
    "fail-fast on Linux": ("exit code 0xC0000409", classify_trial(FAILED_CHECK, "SIGABRT"), True),
    "stack overflow on Linux": ("exit code 0xC00000FD", classify_segfault(), True),
    "signal caught by the JVM": ("exit code 139", classify_jvm_fault("libnd4jcpu.so", "gather"), True),
    "large library": (
        format_jvm_banner("libnd4jcpu.so"),
        classify_jvm_fault("libnd4jcpu.so", "gather"),
        True,
    ),
    "abort of a corrupt heap": (
        "Aborted (core dumped)",
        classify_trial("free(): invalid size", "SIGABRT"),
        True,
    ),
    "another signal": ("Segmentation fault (core dumped)", classify_trial("", "SIGABRT"), False),
    "bus error": ("Bus error (core dumped)", classify_segfault(), False),
    "another library": (format_jvm_banner("libopenblas.so"), classify_jvm_fault("libnd4jcpu.so"), False),
    "another frame": (
        format_fault_dump(SEGFAULT, CONV2D),
        classify_segfault("torch/nn/functional.py:linear"),
        False,
    ),
    "outside the framework": (format_fault_dump(SEGFAULT, CONV2D), classify_segfault(), False),
    "another message": (
        "Check failed: size >= 0\nAborted (core dumped)",
        classify_trial(FAILED_CHECK, "SIGABRT"),
        False,
    ),
    "a missing message": (f"{FAILED_CHECK}\nAborted (core dumped)", classify_trial("", "SIGABRT"), False),
    "OOM kill": ("exit code 137", classify_trial("", "SIGKILL", oom_killed=True), False),
    "nonzero exit code": ("Process finished with exit code 1", classify_trial("", 1), False),
    "exit code 139 without a signal": ("exit code 139", classify_trial("", 139), False),
    "exception": (format_op_failure("concat"), classify_trial(format_op_failure("concat")), False),
    "Java stack overflow": ("java.lang.StackOverflowError", classify_segfault(), False),
    "no crash reported": ("It is slow.", classify_segfault(), False),
}


@pytest.mark.parametrize(("text", "observed", "expected"), STATUS_MATCHES.values(), ids=STATUS_MATCHES)
def test_status_matches_only_without_contradiction(text, observed, expected):
    assert matches_status(classify_report(text), observed) is expected


@pytest.mark.parametrize(
    ("text", "output", "expected"),
    [
        (ALLOCATION_ERROR.format(4096), format_traceback(ALLOCATION_ERROR.format(8192)), True),
        (INDEX_ERROR, format_traceback(INDEX_ERROR, QUANTIZE), True),
        (format_traceback(INDEX_ERROR, QUANTIZE), format_traceback(INDEX_ERROR), False),
        (INDEX_ERROR, format_traceback("ZeroDivisionError: division by zero"), False),
    ],
)
def test_message_matches_only_without_contradiction(text, output, expected):
    assert matches_message(classify_report(text), classify_trial(output)) is expected


@pytest.mark.parametrize(
    ("reported_function", "observed_function", "expected"),
    [
        ("libnd4jcpu+0x1200", "libnd4jcpu+0x1200", "exact"),
        ("libnd4jcpu+0x1200", "libnd4jcpu+0x1400", "different"),
        ("sd::DataBuffer::memcpy", "sd::DataBuffer::memcpy", "too_little"),
    ],
)
def test_resolved_functions_match_or_contradict(reported_function, observed_function, expected):
    reported = classify_report(format_jvm_banner("libnd4jcpu.so")).model_copy(
        update={"function": reported_function}
    )
    observed = classify_jvm_fault("libnd4jcpu.so").model_copy(update={"function": observed_function})
    assert compare_signatures(reported, observed).match == expected
    assert matches_status(reported, observed) is (expected != "different")


@pytest.mark.parametrize(
    "error",
    [
        INDEX_ERROR,
        "TypeError: 'NoneType' object is not subscriptable",
        "RuntimeError: std::exception",
        "RuntimeError: vector::_M_range_check: __n (which is 3) >= this->size() (which is 3)",
    ],
)
def test_generic_error_groups_only_runs_of_one_case(error):
    first, repeated_crash, unrelated_crash = (
        classify_trial(format_traceback(error), subject_digest=subject_digest)
        for subject_digest in ("1f", "1f", "2e")
    )
    assert first.fingerprint == repeated_crash.fingerprint != unrelated_crash.fingerprint
    assert compute_similarity(first, unrelated_crash) is None
    # Triage compares a case with its variants, which have other origins.
    assert is_same_crash(first, unrelated_crash)


WORKER_KILLED_ERROR = "RuntimeError: DataLoader worker (pid 41) is killed by signal: {}."
SHARED_MEMORY_ERRORS = (
    WORKER_KILLED_ERROR.format("Bus error")
    + " It is possible that dataloader's workers are out of shared memory.",
    "ERROR: Unexpected bus error encountered in worker. This might be caused by insufficient shared memory (shm).",
)


@pytest.mark.parametrize("text", SHARED_MEMORY_ERRORS)
def test_both_shared_memory_messages_match(text):
    assert (
        compare_signatures(
            classify_report(text), classify_trial(format_traceback(SHARED_MEMORY_ERRORS[0]))
        ).match
        == "exact"
    )


@pytest.mark.parametrize(("description", "expected"), [("Segmentation fault", True), ("Bus error", False)])
def test_worker_signal_becomes_the_trial_status(description, expected):
    reported = classify_report(WORKER_KILLED_ERROR.format("Segmentation fault"))
    assert (
        matches_status(reported, classify_trial(format_traceback(WORKER_KILLED_ERROR.format(description))))
        is expected
    )


@pytest.mark.parametrize(
    ("reported_functions", "is_contradiction"),
    [
        (("_create_inference_session", "__init__"), True),
        (("run",), False),
        (("_invoke", "run"), False),
        (("_run_impl",), False),
        (("wrapper",), False),
    ],
)
def test_different_entry_point_contradicts_but_renamed_frame_does_not(reported_functions, is_contradiction):
    frames = [f"onnxruntime/capi/moved.py:{function}" for function in reported_functions]
    reported = classify_report(format_fault_dump(SEGFAULT, *frames))
    observed = classify_trial(format_fault_dump(SEGFAULT, SESSION_RUN), "SIGSEGV")
    assert (compare_signatures(reported, observed).match == "different") == is_contradiction
    assert matches_status(reported, observed) != is_contradiction
