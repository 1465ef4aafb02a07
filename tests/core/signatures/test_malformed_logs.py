import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from crashlab.domain.evidence import Evidence, ExitStatus
from crashlab.patterns.normalization import normalize_log
from crashlab.signatures import (
    build_lookup_keys,
    classify_crash,
    classify_failure,
    compare_signatures,
    compute_similarity,
    is_same_crash,
    parse_hang_stack,
)
from tests.core.signatures.samples import (
    CONV3D,
    FAILED_CHECK,
    MESSAGES,
    classify_report,
    format_fault_dump,
    format_hs_err,
    format_jvm_banner,
    format_op_failure,
    format_traceback,
)

LOGS = [
    format_op_failure("conv3dnew", "std::bad_alloc"),
    format_hs_err("libnd4jcpu.so", "sd::concat<float>(void*)", CONV3D),
    format_jvm_banner("libopenblas.dll", fault="EXCEPTION_ACCESS_VIOLATION (0xc0000005)"),
    format_traceback(
        "RuntimeError: could not create a primitive descriptor", "torch/nn/modules/rnn.py:forward"
    ),
    format_traceback("ValueError: no rows in 'x'", "keras/src/layers/core/dense.py:build"),
    FAILED_CHECK
    + "\n"
    + format_fault_dump("Fatal Python error: Aborted", "tensorflow/python/ops/gen_nn_ops.py:max_pool3d"),
]
PREFIXES = ["> ", "> > ", "- > ", "14:07:23 ", "2025-01-02T03:04:05.678Z ", "[rank0]: ", "(Worker pid=12) "]
PREFIXES += ["web-1  | ", "[ERROR] ", "Jun  2 03:59:28 host java[12]: ", "E/AndroidRuntime( 12): ", "    "]
SNIPPETS = [text for _, text in MESSAGES] + [line for log in LOGS for line in log.splitlines(keepends=True)]
SNIPPETS += [
    "\n",
    "\nCaused by: a.BError: c\n",
    "Original Traceback (most recent call last):\n",
    "\ud800",
    "٣" * 9,
]
FRAGMENTS = st.builds(lambda text, length: text[:length], st.sampled_from(SNIPPETS), st.integers(0, 200))
TEXTS = st.lists(FRAGMENTS | st.sampled_from(SNIPPETS) | st.text(max_size=12), max_size=12).map("".join)
EXIT_STATUSES = [
    None,
    *map(ExitStatus, ("SIGABRT", "SIGSEGV")),
    ExitStatus(code=1),
    ExitStatus(code=0xC0000409),
]


@given(
    st.sampled_from(LOGS),
    st.lists(st.sampled_from(PREFIXES), max_size=1),
    st.sampled_from(["{}", "\x1b[1;31m{}\x1b[0m"]),
    st.sampled_from(["\n", "\r\n", "\r"]),
    st.integers(1, 2**40),
)
def test_signature_ignores_log_prefixes_colors_and_line_endings(
    log, prefixes, color_template, line_end, number
):
    relocated_log = re.sub(r"(?<=pc=0x)\w+|(?<=\+0x)\w+", f"{number:x}", log)
    relocated_log = re.sub(r"(?<=pid=)\d+|(?<=line )\d+|(?<=\.java:)\d+", str(number), relocated_log).replace(
        "/opt/env", "/e"
    )
    reformatted_log = "\ufeff" + line_end.join(
        "".join(prefixes) + color_template.format(line) for line in relocated_log.split("\n")
    )
    assert classify_report(reformatted_log) == classify_report(log)


@pytest.mark.parametrize("log", [LOGS[0], LOGS[3], LOGS[4]])
def test_trace_without_line_breaks_has_the_same_signature(log):
    assert classify_report(" ".join(log.split())) == classify_report(log)


def test_trace_in_a_json_log_has_the_same_fingerprint():
    escaped_log = LOGS[0].strip().replace("\n", "\\n").replace("\t", "\\t")
    assert (
        classify_report(f'{{"level": "error", "trace": "{escaped_log}"}}').fingerprint
        == classify_report(LOGS[0]).fingerprint
    )


def test_normalize_log_preserves_code_and_prose():
    text = '>>> x = 1\nif (a > b) {\n    run(at, "12:00:00");\n}\nLook at it (now).\n'
    assert normalize_log(text) == text
    assert normalize_log("say \u201chi\u201d") == 'say "hi"'


@given(TEXTS, st.sampled_from(EXIT_STATUSES))
def test_arbitrary_text_never_raises(text, exit_status):
    evidence = Evidence(text, exit_status)
    signature = classify_crash(evidence)
    classify_failure(evidence, "model")
    parse_hang_stack(text)
    assert signature or exit_status is None
    if signature:
        assert signature.title
        assert type(signature).model_validate_json(signature.model_dump_json()) == signature
        assert compare_signatures(signature, signature).match != "different"
        assert is_same_crash(signature, signature)


@given(TEXTS, TEXTS)
def test_similarity_is_symmetric_and_implies_a_shared_key(first_text, second_text):
    first, second = classify_report(first_text + LOGS[0][:70]), classify_report(second_text + LOGS[0][:70])
    if first and second:
        forward_similarity, backward_similarity = (
            compute_similarity(first, second),
            compute_similarity(second, first),
        )
        assert (forward_similarity and forward_similarity.score) == (
            backward_similarity and backward_similarity.score
        )
        assert not forward_similarity or (
            0 < forward_similarity.score <= 1 and build_lookup_keys(first) & build_lookup_keys(second)
        )
