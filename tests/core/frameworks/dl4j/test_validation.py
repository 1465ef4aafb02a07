import json
from contextlib import suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st

from crashlab.frameworks.dl4j.model_inputs import ModelInput, read_model_inputs
from crashlab.frameworks.dl4j.models import get_output_layers
from crashlab.frameworks.dl4j.releases import NEWEST_RELEASE, get_release
from crashlab.primitives.errors import InvalidInputError
from crashlab.primitives.npy import read_npy_header
from crashlab.validation.submissions import validate_submission
from tests.fixtures.cases import build_zip, encode_npy, load_dl4j_config

TWO_FLOAT_NPY = encode_npy("<f4", [2], bytes(8))


@pytest.mark.parametrize(
    ("fields", "files"),
    [
        ({"model": load_dl4j_config("dense")}, {}),
        ({"model": load_dl4j_config("two-outputs")}, {}),
        (
            {"model": "net.ZIP"},
            {"net.ZIP": build_zip({"configuration.json": json.dumps(load_dl4j_config("dense"))})},
        ),
        ({"op": "conv2d"}, {}),
        ({"script": "A.java"}, {"A.java": b"int x;"}),
    ],
)
def test_framework_is_inferred_from_subject(fields, files):
    assert validate_submission(fields, files).case.framework == "dl4j"


def test_release_and_settings_are_normalized():
    settings = {"Workspaces": "WorkspaceMode.NONE", "periodic-gc": "off", "dtype": "DOUBLE"}
    fields = {"version": "beta-7", "build": "linux-x86_64", "runtime": 1.8, "settings": settings}
    case = validate_submission({"model": load_dl4j_config("dense"), **fields}).case
    assert (case.version, case.build, case.runtime) == ("1.0.0-beta7", None, "8")
    assert case.settings == {"workspaces": False, "periodic_gc": False, "dtype": "float64"}


@pytest.mark.parametrize(
    ("fields", "files", "message"),
    [
        (
            {"op": "add", "settings": {"helper": False}},
            {},
            "settings.helper: unknown key; did you mean 'helpers'?",
        ),
        ({"op": "add", "settings": {"workspaces": False}}, {}, "settings.workspaces: applies to a model"),
        ({"op": "add", "build": "onedn"}, {}, "build: 'onedn' is not a DL4J build; did you mean 'onednn'?"),
        ({"op": "add", "action": "train"}, {}, "action: an op cannot be trained"),
        ({"op": {"name": "add", "args": [1]}}, {}, "op.args: a DL4J op takes iargs"),
        (
            {"op": "add", "inputs": [{"shape": [1], "dtype": "complex64"}]},
            {},
            "inputs[0].dtype: ND4J has no complex",
        ),
        *(
            ({"op": "add", "packages": [package]}, {}, "packages[0]: ")
            for package in ("numpy==2", "a:b:[1,)", "a:b:LATEST", "a:b:${env.HOME}", "a:..:1", "a:b:1/../2")
        ),
        ({"model": {"layers": []}}, {}, "model: DL4J takes the toJson()"),
        (
            {"model": load_dl4j_config("lstm")},
            {},
            "inputs: this config does not specify a complete input shape; add one, in the",
        ),
        ({"model": "a.zip"}, {"a.zip": b"text"}, "model: a.zip cannot be read as a zip"),
        ({"model": "a.zip"}, {"a.zip": build_zip({"other": ""})}, "model: a.zip has no configuration.json"),
        ({"script": "a.py"}, {"a.py": b"pass"}, "script: DL4J runs one .java file"),
        ({"script": "A.java"}, {"A.java": b" \n"}, "script: A.java is empty"),
        ({"op": "add", "inputs": [{"file": "x"}]}, {"x": b"1,2"}, "inputs[0].file: not a .npy file"),
        (
            {"op": "add", "inputs": [{"file": "x"}]},
            {"x": TWO_FLOAT_NPY[:-1]},
            "inputs[0].file: the file is truncated",
        ),
        (
            {"op": "add", "inputs": [{"file": "x"}]},
            {"x": encode_npy("|O", [1], b"")},
            "inputs[0].file: contains '|O'",
        ),
        (
            {"op": "add", "inputs": [{"file": "x", "shape": [3]}]},
            {"x": TWO_FLOAT_NPY},
            "inputs[0].shape: x contains [2]",
        ),
    ],
)
def test_invalid_input_error_names_field_and_cause(fields, files, message):
    with pytest.raises(InvalidInputError) as raised:
        validate_submission({"framework": "dl4j", **fields}, files)
    assert str(raised.value).startswith(message)


@pytest.mark.parametrize(
    ("name", "version", "inputs"),
    [
        ("dense-0.9.1", "M2.1", [ModelInput((4,))]),
        ("images-nhwc", "M2.1", [ModelInput((None, None, 3))]),
        ("lstm", "M2.1", [ModelInput((3, None))]),
        ("volumes", "M2.1", [ModelInput((1, None, None, None))]),
        ("two-outputs", "M2.1", [ModelInput((6,), vocabulary=7), ModelInput((5,))]),
        ("keras-functional", "M2.1", [ModelInput((4,))]),
        ("keras-sequential", "beta7", [ModelInput((8, 8, 3))]),
        ("keras-sequential", "beta6", [ModelInput((3, 8, 8))]),
    ],
)
def test_inputs_are_inferred_from_config(name, version, inputs):
    assert read_model_inputs(load_dl4j_config(name), get_release(version)) == inputs


def walk_entries(value):
    for key, child in value.items() if isinstance(value, dict) else enumerate(value):
        yield value, key
        if isinstance(child, dict | list):
            yield from walk_entries(child)


@given(st.data(), st.sampled_from(["dense", "two-outputs", "keras-functional", "keras-sequential"]))
def test_corrupted_config_is_read_without_raising(data, name):
    config = load_dl4j_config(name)
    container, key = data.draw(st.sampled_from(list(walk_entries(config))))
    container[key] = data.draw(st.sampled_from([None, -1, "x", [], [[]], {}, {"a": {}}, [{}]]))
    assert all(
        isinstance(model_input, ModelInput) for model_input in read_model_inputs(config, NEWEST_RELEASE)
    )
    assert isinstance(get_output_layers(config), list)


@given(st.integers(0, len(TWO_FLOAT_NPY) - 1), st.binary(max_size=4))
def test_corrupted_npy_file_is_rejected_or_has_valid_offset(position, replacement):
    data = TWO_FLOAT_NPY[:position] + replacement + TWO_FLOAT_NPY[position + 1 :]
    with suppress(InvalidInputError):
        assert read_npy_header(data, "file").offset <= len(data)


def test_corrupted_npy_header_emits_no_warning(recwarn):
    with pytest.raises(InvalidInputError):
        read_npy_header(TWO_FLOAT_NPY.replace(b"descr", b"d\\Hcr"), "file")
    assert not recwarn
