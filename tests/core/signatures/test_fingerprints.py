import re
import unicodedata

import pytest

from crashlab.signatures import FINGERPRINT_VERSION, compute_similarity, is_same_crash
from tests.core.signatures.samples import (
    CONV3D,
    FAILED_CHECK,
    FIT,
    WINDOWS_FAULT,
    classify_report,
    classify_trial,
    format_java_trace,
    format_jvm_banner,
    format_op_failure,
    format_traceback,
)

NO_GPU_MEMORY = "torch.OutOfMemoryError: CUDA out of memory. Tried to allocate {} MiB."
NO_HEAP = "java.lang.OutOfMemoryError: Java heap space"
LINEAR = "torch/nn/modules/linear.py:forward"


def test_fingerprint_is_versioned_and_url_safe():
    assert re.fullmatch(
        rf"v{FINGERPRINT_VERSION}-[0-9a-f]+", classify_report("训练 exit code 139").fingerprint
    )


def test_fingerprint_is_stable_within_a_version():
    assert (
        classify_trial(format_op_failure("conv3dnew", "std::bad_alloc")).fingerprint
        == "v2-63913840a313ebfa4611"
    )


@pytest.mark.parametrize(
    ("first", "second"),
    [
        (
            classify_report(format_op_failure("concat", "std::bad_alloc")),
            classify_trial(format_op_failure("concat", "std::bad_alloc")),
        ),
        (
            classify_trial(FAILED_CHECK, "SIGABRT"),
            classify_trial(FAILED_CHECK.replace("4 vs. 4", "1 vs. 0"), 0xC0000409),
        ),
        (
            classify_report(format_jvm_banner("libopenblas.so.0")),
            classify_report(format_jvm_banner("libopenblas.dll", fault=WINDOWS_FAULT)),
        ),
        (
            classify_trial(format_traceback("OSError: 3.5 GiB at 0x7f3a is unreadable in /home/a/x.bin")),
            classify_trial(format_traceback("OSError: 12 MiB at 0xbeef is unreadable in C:\\b\\y.bin")),
        ),
        (
            classify_trial("step 1\nfree(): invalid size", "SIGABRT", subject_digest="1f"),
            classify_trial("corrupted double-linked list", "SIGABRT", subject_digest="1f"),
        ),
    ],
)
def test_equivalent_crashes_share_a_fingerprint(first, second):
    assert first.fingerprint == second.fingerprint


@pytest.mark.parametrize("filler", ["", "résumé of step 5\n" * 3000], ids=["short", "long"])
def test_bare_status_fingerprint_ignores_text_encoding(filler):
    text = f"Mon entraînement s'arrête.\n{filler}Process finished with exit code 139\n"
    encodings = [text, unicodedata.normalize("NFD", text), f"\ufeff{text}", text.replace("\n", " \r\n")]
    assert len({classify_report(variant).fingerprint for variant in encodings}) == 1


@pytest.mark.parametrize("frames", [[], [LINEAR]])
def test_generic_message_groups_only_runs_of_one_case(frames):
    first, repeated_crash, unrelated_crash = (
        classify_trial(format_traceback(NO_GPU_MEMORY.format(size), *frames), subject_digest=case)
        for size, case in ((2, "1f"), (4, "1f"), (2, "2e"))
    )
    assert first.fingerprint == repeated_crash.fingerprint != unrelated_crash.fingerprint


@pytest.mark.parametrize(
    "output",
    [
        format_traceback(NO_GPU_MEMORY.format(2), LINEAR),
        format_traceback(NO_GPU_MEMORY.format(2), "transformers/activations.py:forward"),
        format_traceback(
            "RuntimeError: DefaultCPUAllocator: can't allocate memory: you tried to allocate 8 bytes.", LINEAR
        ),
        format_traceback(
            "ResourceExhaustedError: OOM when allocating tensor with shape[2] on /device:GPU:0 [Op:MatMul]"
        ),
        format_java_trace(NO_HEAP, "org.nd4j.linalg.api.ndarray.BaseNDArray.dup", FIT),
        format_java_trace(NO_HEAP, CONV3D, FIT),
    ],
)
def test_generic_oom_locations_have_low_similarity(output):
    first, second = classify_report(f"OCR dies.\n{output}"), classify_report(f"Translation dies.\n{output}")
    assert first.fingerprint != second.fingerprint
    assert compute_similarity(first, second).score < 0.5
    assert is_same_crash(
        classify_trial(output, subject_digest="a model"),
        classify_trial(output, subject_digest="the same, reduced"),
    )


def test_oom_kills_in_one_layer_type_are_grouped_per_model():
    first, repeated_crash, unrelated_crash = (
        classify_trial("", "SIGKILL", oom_killed=True, location="head (Linear)", subject_digest=case)
        for case in ("1f", "1f", "2e")
    )
    assert first.fingerprint == repeated_crash.fingerprint != unrelated_crash.fingerprint


def test_ooms_at_different_frames_are_different_crashes():
    first, second = (
        classify_trial(format_traceback(NO_GPU_MEMORY.format(2), frame), subject_digest="1f")
        for frame in (LINEAR, "torch/optim/adam.py:step")
    )
    assert not is_same_crash(first, second)


@pytest.mark.parametrize(
    "output",
    [
        format_op_failure("conv3dnew", "std::bad_alloc"),
        format_java_trace(
            NO_HEAP, "org.deeplearning4j.models.embeddings.loader.WordVectorSerializer.readBinaryModel"
        ),
    ],
)
def test_oom_in_a_specific_op_or_method_is_grouped_across_programs(output):
    assert (
        classify_report(f"OCR dies.\n{output}").fingerprint
        == classify_trial(output, subject_digest="1f").fingerprint
    )
