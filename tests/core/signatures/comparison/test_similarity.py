from itertools import combinations

import pytest

from crashlab.signatures import build_lookup_keys, compute_similarity
from tests.core.signatures.samples import (
    WINDOWS_FAULT,
    classify_report,
    classify_trial,
    format_jvm_banner,
    format_op_failure,
    format_traceback,
)

UNRELATED = [
    classify_report(format_op_failure("concat", "std::bad_alloc")),
    classify_report(format_op_failure("conv3dnew", "std::bad_alloc")),
    classify_report(format_jvm_banner("libnd4jcpu.so", "concat")),
    classify_report(format_jvm_banner("libnd4jcpu.so", "gather")),
    classify_report("The LSTM dies.\n" + format_jvm_banner("libnd4jcpu.so")),
    classify_report("Loading dies.\n" + format_jvm_banner("libnd4jcpu.so")),
    classify_report("Training ends with exit code -1073741819"),
    classify_report("Import ends with exit code -1073741819"),
    classify_report("训练 exit code 139"),
    classify_report("导入 exit code 139"),
    classify_trial("", "SIGSEGV", subject_digest="1f"),
    classify_trial("", "SIGSEGV", subject_digest="2e"),
    classify_trial("", "SIGSEGV", location="torch.lu"),
    classify_trial("", "SIGSEGV", location="torch.svd"),
    classify_trial(format_traceback("AssertionError"), subject_digest="1f"),
    classify_trial(format_traceback("AssertionError"), subject_digest="2e"),
]


def test_different_ops_and_bare_statuses_are_not_similar():
    for first, second in combinations(UNRELATED, 2):
        assert first.fingerprint != second.fingerprint
        assert compute_similarity(first, second) is None


def test_similar_crashes_share_a_key_and_list_reasons():
    truncated_crash, complete_crash = (
        classify_report(format_op_failure("conv3dnew")),
        classify_trial(format_op_failure("conv3dnew", "std::bad_alloc")),
    )
    similarity = compute_similarity(truncated_crash, complete_crash)
    assert similarity.reasons == [
        "the same op (conv3dnew)",
        "the same frame (Convolution3DLayer.preOutput)",
        "related symptoms (host_oom and native_op_error)",
    ]
    assert compute_similarity(complete_crash, truncated_crash) == similarity
    assert 0 < similarity.score < compute_similarity(complete_crash, complete_crash).score
    assert build_lookup_keys(truncated_crash) & build_lookup_keys(complete_crash)


def test_same_library_is_similar_across_windows_and_linux():
    windows, linux = (
        classify_report(format_jvm_banner("libopenblas.dll", fault=WINDOWS_FAULT)),
        classify_report(format_jvm_banner("libopenblas.so", "sgemm")),
    )
    assert compute_similarity(windows, linux).reasons == ["the same library (openblas)"]


@pytest.mark.parametrize(
    "message",
    [
        "torch.OutOfMemoryError: CUDA out of memory. Tried to allocate 1.53 GiB.",
        "java.lang.OutOfMemoryError: Java heap space",
        "RuntimeError: DefaultCPUAllocator: not enough memory: you tried to allocate 4096 bytes.",
        "terminate called after throwing an instance of 'std::bad_alloc'",
        "terminate called after throwing an instance of 'c10::Error'",
        "terminate called without an active exception",
        "RuntimeError: CUDA error: an illegal memory access was encountered",
        "free(): invalid pointer",
    ],
)
def test_generic_message_without_location_is_not_similar(message):
    first, second = classify_report(f"OCR dies.\n{message}"), classify_report(f"Loading dies.\n{message}")
    assert first.fingerprint != second.fingerprint
    assert compute_similarity(first, second) is None


def test_same_large_allocation_is_similar_across_messages():
    older_crash = classify_report(
        "java.lang.OutOfMemoryError: Cannot allocate 1024 + 3600000000 bytes (> Pointer.maxBytes)"
    )
    newer_crash = classify_report("java.lang.OutOfMemoryError: Cannot allocate new FloatPointer(900000000)")
    assert compute_similarity(older_crash, newer_crash).reasons == [
        "the same size of failed allocation (3,600,000,000 bytes)"
    ]
    assert build_lookup_keys(older_crash) & build_lookup_keys(newer_crash)


def test_mangled_frame_matches_only_its_demangled_form():
    mangled_symbol = "_ZN9functions6scalar15ScalarTransformIfE9transformIN7simdOps3{}IfEEEEvPfiS7_._omp_fn.6"
    demangled_symbol = (
        "void functions::scalar::ScalarTransform<float>::transform<simdOps::Add<float> >(float*, int)"
    )
    add, power, demangled_crash = (
        classify_report(format_jvm_banner("libnd4jcpu.so", symbol))
        for symbol in (mangled_symbol.format("Add"), mangled_symbol.format("Pow"), demangled_symbol)
    )
    assert add.fingerprint == demangled_crash.fingerprint != power.fingerprint
    assert compute_similarity(add, power) is None
