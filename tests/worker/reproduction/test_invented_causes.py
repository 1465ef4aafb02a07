import pytest

from crashlab.domain.case import Limits
from crashlab.domain.signature import Signature
from crashlab.primitives.units import GiB
from crashlab_worker.reproduction.invented_causes import may_be_caused_by_stub

FRAMES = ["org.nd4j.rng.NativeRandom.allocateState", "org.nd4j.rng.NativeRandom.create"]


def build_signature(kind, **fields):
    return Signature(kind=kind, title="", fingerprint="", **fields)


@pytest.mark.parametrize(
    ("reported", "observed", "expected"),
    [
        (
            "shapes cannot be multiplied (32x100 and 50x10)",
            "shapes cannot be multiplied (2x100 and 50x10)",
            False,
        ),
        (
            "shapes cannot be multiplied (32x100 and 50x10)",
            "shapes cannot be multiplied (32x8 and 50x10)",
            True,
        ),
        (
            "expected input[8, 1, 28, 28] to have 3 channels",
            "expected input[2, 1, 28, 28] to have 3 channels",
            False,
        ),
        (
            "expected input[8, 1, 28, 28] to have 3 channels",
            "expected input[8, 4, 28, 28] to have 3 channels",
            True,
        ),
        ("expected scalar type Half but found Float", "expected scalar type Long but found Float", True),
        ("index 7 is out of bounds, at /a/b.cpp:12", "index 7 is out of bounds, at /c/b.cpp:90", False),
        ("Input of layer dense_3 has size 5.", "Input of layer dense_1 has size 5.", False),
        ("Input of layer dense_3 has size 5.", "Input of layer dense_1 has size 6.", True),
        (
            "expected input of rows 9 x columns 7, but it has size 5",
            "expected input of rows 9 x columns 7 x channels 1, but it has size 5",
            False,
        ),
        (
            "expected input of rows 9 x columns 7, but it has size 5",
            "expected input of rows 9 x columns 7 x channels 1, but it has size 4",
            True,
        ),
        ("INTERNAL ASSERT FAILED: size 4", "INTERNAL ASSERT FAILED: size 9", False),
        ("worker 41 was killed", "worker 7 was killed", False),
    ],
)
def test_validation_error_needs_same_sizes_and_types(reported, observed, expected):
    signatures = (
        build_signature("exception", message=f"RuntimeError: {text}") for text in (reported, observed)
    )
    assert may_be_caused_by_stub(*signatures, Limits()) is expected


@pytest.mark.parametrize(
    ("observed_fields", "limits", "expected"),
    [
        ({"requested_bytes": 80_000_000}, Limits(), False),
        ({"requested_bytes": 5 * GiB, "frames": FRAMES}, Limits(), True),
        ({"requested_bytes": 5 * GiB, "frames": FRAMES}, Limits(memory=2 * GiB), False),
        ({"requested_bytes": 5 * GiB}, Limits(memory=2 * GiB), True),
    ],
)
def test_out_of_memory_needs_reported_allocation_or_frames_under_reported_limit(
    observed_fields, limits, expected
):
    reported = build_signature("host_oom", requested_bytes=80_000_000, frames=FRAMES)
    assert may_be_caused_by_stub(reported, build_signature("host_oom", **observed_fields), limits) is expected
