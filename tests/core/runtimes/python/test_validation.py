import pytest
from hypothesis import given
from hypothesis import strategies as st
from packaging.requirements import Requirement

from crashlab.languages.python.imports import find_imported_modules
from crashlab.primitives.errors import InvalidInputError
from crashlab.runtimes.python.packages import normalize_requirement
from crashlab.validation.submissions import validate_submission

SCRIPT = {"script": "import torch\n"}


@pytest.mark.parametrize(
    ("fields", "framework"),
    [
        ({"model": [{"layer": "ReLU"}], "inputs": "1,2"}, "pytorch"),
        ({"model": {"model_type": "bert"}, "inputs": "1,2"}, "pytorch"),
        ({"model": "m.pt2"}, "pytorch"),
        ({"model": {"class_name": "Sequential", "config": {}}}, "tensorflow"),
        ({"model": "m.keras"}, "tensorflow"),
        ({"model": "m.onnx"}, "onnxruntime"),
        ({"op": "torch.relu"}, "pytorch"),
        ({"op": "tf.nn.relu"}, "tensorflow"),
        ({"script": "from torch.nn import Linear\n"}, "pytorch"),
        ({"script": "import os, keras\n"}, "tensorflow"),
        ({"script": "import keras\nimport torch\n"}, "pytorch"),
        ({"script": "import torch\nimport onnxruntime as ort\n"}, "onnxruntime"),
    ],
)
def test_framework_is_inferred_from_subject(fields, framework):
    files = dict.fromkeys(("m.pt2", "m.keras", "m.onnx"), b"")
    assert validate_submission(fields, files).case.framework == framework


def test_every_import_syntax_is_detected():
    script = "import a.b as c, d\n  from e.f import g\nx = 1; import h\n# import i\nfrom . import j\nimportant = 1\n"
    assert find_imported_modules(script) == {"a", "d", "e", "h"}
    assert find_imported_modules("lazy import a\nlazy from b import c") == {"a", "b"}


@pytest.mark.parametrize(
    ("fields", "expected"),
    [
        ({"version": " V2.0.0+CU117"}, {"version": "2.0.0+cu117"}),
        ({"version": "latest"}, {"version": None}),
        ({"runtime": "Python 3.8.10"}, {"runtime": "3.8"}),
        ({"runtime": "cp310"}, {"runtime": "3.10"}),
        ({"packages": ["Scikit_Learn >= 1.0, < 2"]}, {"packages": ["scikit-learn>=1.0,<2"]}),
        ({"packages": ["torch==2.1.0", "six"]}, {"version": "2.1.0", "packages": ["six"]}),
        ({"settings": {"MKLDNN": "off", "num-threads": "2"}}, {"settings": {"onednn": False, "threads": 2}}),
    ],
)
def test_fields_are_normalized(fields, expected):
    case = validate_submission({**SCRIPT, **fields}).case
    assert {name: getattr(case, name) for name in expected} == expected
    assert validate_submission(case.to_dict(), {"repro.py": b"import torch\n"}).case == case


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({**SCRIPT, "settings": {"thread": 1}}, "settings.thread: unknown key; did you mean 'threads'?"),
        ({**SCRIPT, "settings": {"threads": 0}}, "settings.threads: "),
        ({**SCRIPT, "settings": {"threads": 1, "num_threads": 2}}, "settings: threads is given twice"),
        ({**SCRIPT, "settings": {"compile": True}}, "settings.compile: applies to a model or an op"),
        ({**SCRIPT, "runtime": "2.7"}, "runtime: '2.7' is not a Python from 3.6 on"),
        ({**SCRIPT, "version": "2.0 --pre"}, "version: "),
        (
            {**SCRIPT, "version": "2.0.0", "packages": ["torch==2.1.0"]},
            "packages[0]: torch is chosen with version",
        ),
        (
            {"model": [{"layer": "ReLU", "arg": []}], "inputs": "1"},
            "model[0].arg: unknown key; did you mean 'args'?",
        ),
        ({**SCRIPT, "packages": ["torch==2.1.0", "torch==2.2.0"]}, "packages[1]: torch is chosen with"),
        ({"model": ["ReLU"]}, "inputs: this model does not specify an input shape"),
        ({"framework": "pytorch", "op": "relu"}, "op.name: "),
        ({"op": {"name": "torch.relu", "iargs": [1]}}, "op.iargs: "),
        ({"framework": "onnxruntime", "op": "Relu"}, "op: ONNX Runtime runs a .onnx model or a script"),
        ({"model": "m.onnx", "action": "train"}, "action: "),
        ({"framework": "tensorflow", "model": "m.onnx"}, "model: TensorFlow takes"),
    ],
)
def test_errors_name_the_field(fields, message):
    with pytest.raises(InvalidInputError) as raised:
        validate_submission(fields, {"m.onnx": b""})
    assert str(raised.value).startswith(message)


@pytest.mark.parametrize(
    "package",
    ["./here", "-e here", "--pre", "a @ file:///a", "git+file:///a", "a; os_name=='x'", "a\nb", "a==", "a=1"],
)
def test_package_must_be_a_name_and_a_version(package):
    with pytest.raises(InvalidInputError, match=r"^packages\[0\]: "):
        validate_submission({**SCRIPT, "packages": [package]})


def test_archive_name_is_normalized_to_package_name():
    assert normalize_requirement("thing.tar.gz", "packages") == "thing-tar-gz"


@given(
    st.lists(st.sampled_from([*"a1.-_+*,[]/@; \n!", "==", "<", "~=", "rc", "whl"]), max_size=9).map("".join)
)
def test_accepted_requirement_has_no_url_or_marker(text):
    try:
        package = normalize_requirement(f"a{text}", "packages")
    except InvalidInputError:
        return
    requirement = Requirement(package)
    assert (requirement.url, requirement.marker, "." in requirement.name) == (None, None, False)


@pytest.mark.parametrize("package", ["a==1x", "a~=1", "a>1+b", "a==1.a.b"])
def test_invalid_version_specifier_is_rejected(package):
    with pytest.raises(InvalidInputError):
        normalize_requirement(package, "packages")
