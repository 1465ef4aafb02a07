from contextlib import suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st

from crashlab.domain.case import Case
from crashlab.primitives.errors import InvalidInputError
from crashlab.primitives.serialization import load_yaml
from crashlab.primitives.units import GiB
from crashlab.validation.submissions import validate_submission

OP = {"framework": "dl4j", "op": {"name": "relu"}, "inputs": [{"shape": [2]}]}


def test_key_and_value_aliases_are_normalized():
    text = "Framework: Deeplearning4j\nOP: relu\nDevice: GPU\n"
    text += "inputs: {Shape: 1x3, dtype: FLOAT}\nlimits: {off-heap: 4 GB}"
    assert validate_submission(load_yaml(text)).case.to_dict() == {
        "framework": "dl4j",
        "device": "cuda",
        "op": {"name": "relu"},
        "inputs": [{"shape": [1, 3], "dtype": "float32"}],
        "limits": {"off_heap": 4 * GiB},
    }


@pytest.mark.parametrize("inputs", ["[1, 3]", "[[1, 3]]", "1,3", "[1x3]"])
def test_bare_shape_is_one_input(inputs):
    assert Case.parse(load_yaml(f"op: relu\ninputs: {inputs}")).to_dict()["inputs"] == [{"shape": [1, 3]}]


@pytest.mark.parametrize(
    "text", ["op: a\nversion: 2.10\nruntime: 3.10", '{"op": "a", "version": 2.10, "runtime": 3.10}']
)
def test_unquoted_version_preserves_trailing_zero(text):
    case = Case.parse(load_yaml(text))
    assert (case.version, case.runtime) == ("2.10", "3.10")


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"verison": "1"}, "verison: unknown key; did you mean 'version'?"),
        ({"inputs": [{"shape": [1], "dtyp": "x"}]}, "inputs[0].dtyp: unknown key; did you mean 'dtype'?"),
        ({"inputs": [{"shape": [1, -3]}]}, "inputs[0].shape[1]: must be greater than or equal to 0"),
        (
            {"inputs": [{"shape": [1, 3], "permute": [0, 2]}]},
            "inputs[0]: permute must list each of the axes 0 to 1",
        ),
        ({"inputs": [{"file": "x.npy"}]}, "inputs[0].file: there is no file 'x.npy'"),
        ({"limits": {"memory": 4}}, "limits.memory: 4 bytes is outside 64 MiB to 1 TiB; give a unit"),
        ({"limits": {"timeout": "9h"}}, "limits.timeout: must be less than or equal to 21600"),
        ({"limits": "4g"}, "limits: must be a mapping"),
        (
            {"framework": "pytroch"},
            "framework: 'pytroch' is not a supported framework; did you mean 'pytorch'?",
        ),
        ({"script": "a.py"}, "give only one of model, op and script"),
        ({"op": None}, "give a model, an op or a script"),
        ({"env": {"A=B": "1"}}, "is not the name of an environment variable"),
        ({"title": "a\0"}, "title: contains a NUL"),
        (
            {"report": "../secret.txt"},
            "report: '../secret.txt' must be a plain name inside the case directory",
        ),
        ({"files": {"/etc/passwd": ""}}, "files: '/etc/passwd' must be a plain name"),
        ({"files": {"a": "", "a/b": ""}}, "files: 'a/b' is in a directory that has the name of a file"),
        ({"op": None, "model": "m.json", "files": {"m.json": "{"}}, "model: not valid JSON at line 1"),
    ],
)
def test_invalid_input_error_names_field_and_cause(changes, message):
    with pytest.raises(InvalidInputError) as raised:
        validate_submission({**OP, **changes})
    assert message in str(raised.value)


def test_inline_text_becomes_a_file():
    submission = validate_submission(
        {"script": "import torch\nprint(1)", "report": "Segmentation fault (core dumped)"}
    )
    assert (submission.case.framework, submission.case.script) == ("pytorch", "repro.py")
    assert submission.report_text == "Segmentation fault (core dumped)"


def test_with_fields_merges_limits_and_none_removes_key():
    case = Case.parse({**OP, "build": "avx2", "limits": {"memory": "1g", "heap": "1g"}})
    changed_case = case.with_fields(build=None, limits={"heap": None, "cpus": 1})
    assert changed_case.to_dict() == {**OP, "limits": {"memory": GiB, "cpus": 1}}


VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=8),
    lambda children: (
        st.lists(children, max_size=3)
        | st.dictionaries(st.sampled_from(["shape", "name", "memory"]), children)
    ),
    max_leaves=5,
)


@given(st.dictionaries(st.sampled_from([*Case.model_fields, "files"]), VALUES, max_size=2))
def test_arbitrary_fields_are_rejected_or_round_trip(changes):
    with suppress(InvalidInputError):
        submission = validate_submission({**OP, **changes})
        assert repr(Case.parse(submission.case.to_dict()).to_dict()) == repr(submission.case.to_dict())
