import pytest
from hypothesis import given
from hypothesis import strategies as st

from crashlab.primitives.units import GiB, format_size, parse_dtype, parse_duration, parse_shape, parse_size


@pytest.mark.parametrize("text", ["4g", "4 GB", "4GiB", " 4Gi", "4096m", "4.0 gb", "4294967296", "4\xa0GB"])
def test_size_units_are_binary(text):
    assert parse_size(text) == 4 * GiB


@pytest.mark.parametrize(("text", "seconds"), [("90", 90), ("2 min", 120), ("1h30m", 5400), ("500MS", 0.5)])
def test_duration_is_parsed(text, seconds):
    assert parse_duration(text) == seconds


@pytest.mark.parametrize(
    "text", ["1,3,8", "1x3x8", "1 X 3 X 8", "[1, 3, 8]", "(1,3,8,)", "torch.Size([1, 3, 8])"]
)
def test_shape_is_parsed(text):
    assert parse_shape(text) == [1, 3, 8]


@pytest.mark.parametrize(
    ("text", "name"), [("FLOAT", "float32"), ("torch.half", "float16"), ("LONG", "int64")]
)
def test_dtype_alias_is_normalized(text, name):
    assert parse_dtype(text) == name


@pytest.mark.parametrize(
    ("parse", "text"),
    [
        (parse_size, "1,5 GB"),
        (parse_size, "-1g"),
        (parse_duration, "1 30"),
        (parse_duration, "1:30"),
        (parse_shape, "None,3"),
        (parse_shape, "1,,3"),
        (parse_shape, "-1,3"),
        (parse_dtype, "real"),
    ],
)
def test_ambiguous_value_is_rejected(parse, text):
    with pytest.raises(ValueError, match="is not a"):
        parse(text)


@given(st.integers(0, 2**42))
def test_formatted_size_round_trips(size):
    assert parse_size(format_size(size)) == pytest.approx(size, rel=0.006)


@given(st.lists(st.integers(0, 10**12), max_size=8), st.sampled_from([",", ", ", "x", " x ", " "]))
def test_formatted_shape_round_trips(shape, separator):
    assert parse_shape(separator.join(map(str, shape))) == shape


def test_thousands_separator_in_shape_is_rejected():
    with pytest.raises(ValueError, match="thousands separators"):
        parse_shape("32,1,000")


def test_onnxruntime_tensor_type_is_parsed():
    assert parse_dtype("tensor(float)") == "float32"
