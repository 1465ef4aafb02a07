"""Tests the sentences that describe rejections and memory errors."""

import pytest

from crashlab.domain.findings import Findings, MemoryAccessError, ReleaseTrial, SwitchTrial
from crashlab.rendering.findings import describe_findings


def build_releases(*outcomes):
    return [
        ReleaseTrial(
            version=f"v{index}", outcome=outcome, note="n must be 1." if outcome == "rejected" else None
        )
        for index, outcome in enumerate(outcomes)
    ]


@pytest.mark.parametrize(
    ("outcomes", "boundaries", "expected_sentence"),
    [
        (
            ("crashed", "rejected", "rejected"),
            {"rejected_since": "v1"},
            "Release v0 still crashes. Since v1 the input is rejected: n must be 1.",
        ),
        (
            ("crashed", "timed_out", "rejected", "passed"),
            {"rejected_since": "v2", "fixed_in": "v3"},
            "Release v0 still crashes, though the result on v1 was inconclusive. "
            "Since v2 the input is rejected: n must be 1. Since v3 the case passes.",
        ),
        (
            ("crashed", "passed", "rejected"),
            {"rejected_since": "v2", "fixed_in": "v1"},
            "It is fixed in v1, and v0 still crashes. Since v2 the input is rejected: n must be 1.",
        ),
        (("crashed", "rejected"), {}, "It crashes on v0, and v1 rejects the input: n must be 1."),
    ],
)
def test_rejecting_release_is_named(outcomes, boundaries, expected_sentence):
    assert describe_findings(Findings(releases=build_releases(*outcomes), **boundaries)) == [
        expected_sentence
    ]


def test_memory_error_and_trigger_share_one_sentence():
    error = MemoryAccessError(
        type="heap_buffer_overflow",
        access="write",
        function="scatter",
        allocation_size=64,
        offset=72,
        allocated_at=["libcore.so+0x10", "make_output"],
        tool="checker",
    )
    switches = [SwitchTrial(change="inputs as float32", outcome="passed")]
    assert describe_findings(Findings(memory_error=error, trigger="float16", switches=switches)) == [
        "The crash is triggered by float16: `scatter` writes 8 bytes past the end of a buffer of 64 bytes, "
        "allocated by `make_output`.",
        "The case passes with inputs as float32.",
    ]
