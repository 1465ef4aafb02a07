import pytest
from hypothesis import given
from hypothesis import strategies as st

from crashlab.primitives.serialization import load_yaml
from crashlab_api.web.presentation.formatting import format_duration, format_yaml, split_frame

WORDS = st.text(max_size=12) | st.sampled_from(
    ["2.10", "1e3", "null", "no", "~", "<<", "0x3", "a: b\n  c \n"]
)
VALUES = st.recursive(
    WORDS | st.booleans() | st.integers(-(2**63), 2**63) | st.floats(allow_nan=False, allow_infinity=False),
    lambda children: st.lists(children, max_size=3) | st.dictionaries(WORDS, children, max_size=3),
    max_leaves=8,
)


@given(st.dictionaries(WORDS, VALUES, max_size=3))
def test_formatted_yaml_round_trips(document):
    assert load_yaml(format_yaml(document)) == document


def test_json_fallback_for_large_case_round_trips():
    document = {"model": [{"layer": "Linear", "args": [size, size]} for size in range(70_000)]}
    assert load_yaml(format_yaml(document)) == document


@pytest.mark.parametrize(
    ("frame", "name"),
    [
        ("org.nd4j.linalg.factory.Nd4j.exec", "Nd4j.exec"),
        ("torch/nn/functional.py:conv2d", "functional.py:conv2d"),
        ("sd::ops::conv1d", "sd::ops::conv1d"),
    ],
)
def test_split_frame_separates_package_from_name(frame, name):
    assert split_frame(frame) == (frame.removesuffix(name), name)


def test_format_duration_selects_unit():
    assert list(map(format_duration, (0.123, 48.54, 120, 125.2, 9000))) == [
        "0.12 s",
        "48.5 s",
        "2 min",
        "2 min 6 s",
        "2.5 h",
    ]
