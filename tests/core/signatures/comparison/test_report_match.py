import pytest

from crashlab.signatures import compare_signatures, is_same_crash
from tests.core.signatures.samples import (
    CONV3D,
    FAILED_CHECK,
    FIT,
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
CALL = "torch/nn/modules/module.py:_call_impl"
LINEAR = "torch/nn/modules/linear.py:forward"
RUN = "onnxruntime/capi/session.py:run"
POOLING = "org.deeplearning4j.nn.layers.convolution.subsampling.SubsamplingLayer.activate"
DESCRIPTOR = "could not create a descriptor for a dilated convolution forward propagation primitive"
REWORDED = "could not create a dilated convolution forward descriptor"


def classify_oom_kill(location=None):
    return classify_trial("", "SIGKILL", oom_killed=True, location=location)


def classify_jvm_fault(library, symbol="", *methods):
    return classify_trial(
        "", "SIGABRT", crash_files={"hs_err_pid1.log": format_hs_err(library, symbol, *methods)}
    )


def format_off_heap_error(frame, cause=None):
    error = "java.lang.OutOfMemoryError: Cannot allocate new DoublePointer(100): totalBytes = 4G"
    cause = cause and f"java.lang.OutOfMemoryError: {cause}"
    return format_java_trace(error, "org.bytedeco.javacpp.DoublePointer.<init>", frame, FIT, cause=cause)


NO_MEMORY = classify_trial(format_op_failure("conv3dnew", "std::bad_alloc"))
CORRUPTION = classify_trial("malloc(): corrupted top size", "SIGABRT")
NULL_ALLOCATION = "Native allocator returned address == 0"
CASES = {
    "truncated cause": (format_op_failure("conv3dnew"), NO_MEMORY, "exact"),
    "another cause": (format_op_failure("conv3dnew", "Op validation failed"), NO_MEMORY, "different"),
    "another failed validation": (
        "Error at [a.cpp:1:0]:\nwrong rank of input\n" + format_op_failure("conv1d", "Op validation failed"),
        classify_trial(
            "Error at [a.cpp:9:0]:\nwrong shape of bias\n"
            + format_op_failure("conv1d", "Op validation failed")
        ),
        "different",
    ),
    "another op by the same frames": (format_op_failure("concat"), NO_MEMORY, "different"),
    "kill in that op": (format_op_failure("conv3dnew"), classify_oom_kill("conv3dnew"), "equivalent"),
    "kill in its layer": (
        format_op_failure("maxpool2d", layer=POOLING),
        classify_oom_kill("layer (SubsamplingLayer)"),
        "equivalent",
    ),
    "kill in another layer": (
        format_op_failure("conv3dnew"),
        classify_oom_kill("layer (DenseLayer)"),
        "different",
    ),
    "kill with no location": (format_op_failure("conv3dnew"), classify_oom_kill(), "too_little"),
    "only the cause": (
        DESCRIPTOR.capitalize(),
        classify_trial(format_op_failure("conv1d", DESCRIPTOR)),
        "exact",
    ),
    "cause reworded": (REWORDED, classify_trial(format_op_failure("conv1d", DESCRIPTOR)), "equivalent"),
    "another oneDNN error": (
        "could not execute a primitive",
        classify_trial(format_op_failure("conv1d", DESCRIPTOR)),
        "different",
    ),
    "allocation without its cause": (
        format_off_heap_error(CONV3D),
        classify_trial(format_off_heap_error(CONV3D, NULL_ALLOCATION)),
        "exact",
    ),
    "allocation at another limit": (
        format_off_heap_error(CONV3D, NULL_ALLOCATION),
        classify_trial(format_off_heap_error(CONV3D, "Failed to allocate memory within limits")),
        "equivalent",
    ),
    "allocation elsewhere": (
        format_off_heap_error(POOLING, NULL_ALLOCATION),
        classify_trial(format_off_heap_error(CONV3D, NULL_ALLOCATION)),
        "different",
    ),
    "heap is not off-heap": (
        format_java_trace("java.lang.OutOfMemoryError: Java heap space", CONV3D),
        NO_MEMORY,
        "different",
    ),
    "library on Windows": (
        format_jvm_banner("libopenblas_nolapack.dll", fault=WINDOWS_FAULT),
        classify_jvm_fault("libopenblas_nolapack.so.0", "sgemm"),
        "equivalent",
    ),
    "another library": (
        format_jvm_banner("libopenblas.so"),
        classify_jvm_fault("libnd4jcpu.so", "concat"),
        "different",
    ),
    "a library and the system's": (
        format_jvm_banner("libopenblas.so"),
        classify_jvm_fault("libc.so.6"),
        "different",
    ),
    "a heap check and a fault": (
        "free(): invalid size",
        classify_jvm_fault("libnd4jcpu.so", "col2im"),
        "too_little",
    ),
    "a heap check and a failed check": (
        "free(): invalid size",
        classify_trial(FAILED_CHECK, "SIGABRT"),
        "different",
    ),
    "a library and a heap check": (format_jvm_banner("libopenblas.so"), CORRUPTION, "different"),
    "only the system's library": (
        format_jvm_banner("libc.so.6", "abort"),
        classify_jvm_fault("libc.so.6", "abort"),
        "too_little",
    ),
    "two ops in one library": (
        format_hs_err("libnd4jcpu.so", "concat", CONV3D),
        classify_jvm_fault("libnd4jcpu.so", "gather", CONV3D),
        "different",
    ),
    "two ops of one template": (
        format_jvm_banner("libnd4jcpu.so", "T<float>::exec<simdOps::Abs<float> >()"),
        classify_jvm_fault("libnd4jcpu.so", "T<float>::exec<simdOps::Neg<float> >()"),
        "different",
    ),
    "failed check on Windows": (
        FAILED_CHECK + "\nexit code -1073740791",
        classify_trial(FAILED_CHECK, "SIGABRT"),
        "equivalent",
    ),
    "another check": (
        "Check failed: size >= 0 (-1 vs. 0)",
        classify_trial(FAILED_CHECK, "SIGABRT"),
        "different",
    ),
    "only a status": ("exit code 139", classify_trial("", "SIGSEGV"), "too_little"),
    "only a status, related kind": ("exit code 0xC0000409", CORRUPTION, "too_little"),
    "only a status, other kind": ("exit code 139", NO_MEMORY, "different"),
    "python frame": (
        format_fault_dump(SEGFAULT, "torch/nn/functional.py:conv2d", script="train.py"),
        classify_trial(format_fault_dump(SEGFAULT, "torch/nn/functional.py:conv2d", CALL), "SIGSEGV"),
        "exact",
    ),
    "another function in that file": (
        format_fault_dump(SEGFAULT, "torch/nn/functional.py:conv2d", CALL),
        classify_trial(format_fault_dump(SEGFAULT, "torch/nn/functional.py:max_pool1d", CALL), "SIGSEGV"),
        "different",
    ),
    "only a generic frame": (
        format_fault_dump(SEGFAULT, CALL),
        classify_trial(format_fault_dump(SEGFAULT, CALL), "SIGSEGV"),
        "too_little",
    ),
    "an entry point from that script": (
        format_fault_dump(SEGFAULT, RUN),
        classify_trial(format_fault_dump(SEGFAULT, RUN), "SIGSEGV"),
        "exact",
    ),
    "an entry point from another": (
        format_fault_dump(SEGFAULT, RUN, script="serve.py"),
        classify_trial(format_fault_dump(SEGFAULT, RUN), "SIGSEGV"),
        "too_little",
    ),
    "a release that adds a frame": (
        format_traceback(
            "RuntimeError: could not execute a primitive", "torch/nn/functional.py:linear", LINEAR
        ),
        classify_trial(format_traceback("RuntimeError: could not execute a primitive", LINEAR)),
        "exact",
    ),
    "other sizes": (
        "ValueError: got 3 of 4 rows",
        classify_trial(format_traceback("ValueError: got 7 of 9 rows")),
        "exact",
    ),
    "only a type": (
        "I get a KeyError.",
        classify_trial(format_traceback("KeyError: 'weights'")),
        "too_little",
    ),
    "another type": (
        "I get a KeyError.",
        classify_trial(format_traceback("ValueError: no rows")),
        "different",
    ),
}


@pytest.mark.parametrize(("text", "observed", "expected"), CASES.values(), ids=CASES)
def test_report_is_compared_with_trial(text, observed, expected):
    assert compare_signatures(classify_report(text), observed).match == expected


def test_reason_names_the_shared_or_conflicting_op():
    assert (
        compare_signatures(
            classify_report(format_op_failure("conv3dnew")), classify_oom_kill("conv3dnew")
        ).reason
        == "the same op (conv3dnew)"
    )
    assert (
        compare_signatures(classify_report(format_op_failure("concat")), NO_MEMORY).reason
        == "one is in concat, and the other in conv3dnew"
    )


@pytest.mark.parametrize(
    ("first", "second", "expected"),
    [
        (CORRUPTION, classify_trial("free(): invalid size", "SIGABRT"), True),
        (CORRUPTION, classify_jvm_fault("libnd4jcpu.so", "col2im"), True),
        (classify_jvm_fault("libjvm.so", "G1::evacuate"), classify_jvm_fault("libc.so.6", "malloc"), True),
        (NO_MEMORY, classify_oom_kill(), True),
        (
            classify_trial("", "SIGSEGV", subject_digest="model"),
            classify_trial("", "SIGSEGV", subject_digest="smaller model"),
            True,
        ),
        (CORRUPTION, classify_trial(FAILED_CHECK, "SIGABRT"), False),
        (CORRUPTION, NO_MEMORY, False),
        (NO_MEMORY, classify_oom_kill("concat"), False),
        (classify_jvm_fault("libnd4jcpu.so", "concat"), classify_jvm_fault("libnd4jcpu.so", "gather"), False),
        (classify_trial("", "SIGSEGV"), classify_trial("", "SIGFPE"), False),
        (classify_trial("", 1), classify_trial("", 2), False),
        (
            classify_trial(format_traceback("ValueError: no rows")),
            classify_trial(format_traceback("ValueError: bad shape")),
            False,
        ),
    ],
)
def test_is_same_crash_is_symmetric(first, second, expected):
    assert is_same_crash(first, second) is is_same_crash(second, first) is expected


def test_bare_exit_code_does_not_contradict_a_crash():
    observed = classify_trial(format_op_failure("concat", "std::bad_alloc"))
    assert (
        compare_signatures(classify_report("Process finished with exit code 1"), observed).match
        == "too_little"
    )


@pytest.mark.parametrize(
    ("library", "symbol", "first_variant", "second_variant"),
    [
        ("libopenblas.so.0", "sgemm_beta_{}", "HASWELL", "BARCELONA"),
        ("libmkl_{}.so.2", "mkl_blas_{}_sgemm_kernel_0", "avx512", "def"),
        ("libmkl_{}.so.2", "", "avx2", "avx512"),
        ("libdnnl.so", "dnnl::impl::cpu::x64::jit_{}_convolution_fwd_t::execute()", "avx2", "avx512_core"),
        ("libtorch_cpu.so", "at::native::{}::max_pool_kernel(at::Tensor)", "AVX2", "DEFAULT"),
        ("libonnxruntime.so", "MlasGemmFloatKernel{}", "Fma3", "Avx512F"),
    ],
)
def test_cpu_variants_of_a_kernel_match(library, symbol, first_variant, second_variant):
    reported, observed = (
        classify_report(format_jvm_banner(library.format(name), symbol.format(name)))
        for name in (first_variant, second_variant)
    )
    assert compare_signatures(reported, observed).match == "exact"
    assert reported.fingerprint == observed.fingerprint


def test_different_kernels_of_one_cpu_variant_differ():
    reported, observed = (
        classify_report(format_jvm_banner("libopenblas.so.0", f"{name}_HASWELL"))
        for name in ("sgemm_beta", "sdot_k")
    )
    assert compare_signatures(reported, observed).match == "different"


@pytest.mark.parametrize("prefix", ["", 'Exception in thread "main" '])
def test_text_after_an_untraced_exception_is_not_its_message(prefix):
    line = f"{prefix}java.lang.RuntimeException: Op [conv3dnew] execution failed\n"
    for reported in (
        classify_report(f"{line}Any ideas?"),
        classify_report(line, **{"notes.txt": "just notes"}),
    ):
        assert (reported.message, compare_signatures(reported, NO_MEMORY).match) == (None, "exact")
