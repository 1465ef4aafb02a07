"""Tests the switches that edit a script's dtypes and dimensions."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from crashlab.validation.submissions import validate_submission
from crashlab_worker.frameworks.registry import get_adapter


def list_edited_scripts(script, framework="pytorch", out_of_memory=False):
    """Return the script of each switch's variant, by the switch's suspect."""
    submission = validate_submission({"framework": framework, "script": f"{script}\n"})
    switches = get_adapter(submission.case).list_script_switches(submission, out_of_memory)
    return {switch.suspect: switch.apply_to(submission).script_text.rstrip("\n") for switch in switches}


@pytest.mark.parametrize(
    ("framework", "script", "expected_scripts"),
    [
        ("pytorch", "f(a.half(), torch.half)", {"float16": "f(a.float(), torch.float32)"}),
        ("pytorch", "f(np.int32([8]), a.size)", {"int32": "f(np.int64([8]), a.size)"}),
        (
            "tensorflow",
            "f('bfloat16', tf.double)",
            {"bfloat16": "f('float64', tf.double)", "float64": "f('bfloat16', tf.bfloat16)"},
        ),
        (
            "onnxruntime",
            "f(TensorProto.FLOAT, np.float32)",
            {"float32": "f(TensorProto.DOUBLE, np.float64)"},
        ),
        (
            "dl4j",
            "f(DataType.HALF, DataType.FLOAT, Float.BYTES);",
            {
                "float16": "f(DataType.FLOAT, DataType.FLOAT, Float.BYTES);",
                "float32": "f(DataType.HALF, DataType.HALF, Float.BYTES);",
            },
        ),
    ],
)
def test_each_dtype_is_replaced_in_every_spelling(framework, script, expected_scripts):
    assert list_edited_scripts(script, framework) == expected_scripts


@pytest.mark.parametrize(
    ("framework", "script", "expected_scripts"),
    [
        (
            "pytorch",
            "n = 0\nfor _ in range(7): Linear(7, 1)(torch.randint(0, 9, (n, 7)).view(-1), torch.tensor([7]))",
            {
                "an empty dimension": "n = 1\nfor _ in range(7): "
                "Linear(7, 1)(torch.randint(0, 9, (n, 7)).view(-1), torch.tensor([7]))",
                "the size 7": "n = 0\nfor _ in range(7): "
                "Linear(8, 1)(torch.randint(0, 9, (n, 8)).view(-1), torch.tensor([7]))",
            },
        ),
        (
            "tensorflow",
            "tf.constant(5, shape=[2**31])",
            {f"the size {2**31}": "tf.constant(5, shape=[8])"},
        ),
        (
            "dl4j",
            "for (int i = 0; i < 16; i++) Nd4j.create(new float[] {16}, new long[] {16L});",
            {"the size 16": "for (int i = 0; i < 16; i++) Nd4j.create(new float[] {16}, new long[] {8L});"},
        ),
    ],
)
def test_dimension_is_replaced_but_not_loop_bounds_or_data(framework, script, expected_scripts):
    assert list_edited_scripts(script, framework) == expected_scripts


@pytest.mark.parametrize(
    ("framework", "script", "expected_suspects"),
    [
        ("pytorch", "shape = (5,); torch.full(shape, 0)", ["the size 5"]),
        ("pytorch", "shape = (5,); torch.randint(0, 9, shape)", ["the size 5"]),
        ("pytorch", "a.fill(0); np.random.uniform(0, 1); np.random.normal(0, 1, n)", []),
        ("tensorflow", "tf.reshape([0, 7, 7], [3])", ["the size 3"]),
        ("dl4j", "Nd4j.create(new int[] {0, 7}, new long[] {2}, type);", ["the size 2"]),
    ],
)
def test_fill_value_bound_or_element_is_not_dimension(framework, script, expected_suspects):
    assert list(list_edited_scripts(script, framework)) == expected_suspects


def test_out_of_memory_script_gets_only_narrower_dtypes():
    script = "torch.ones(7, dtype=torch.float64).long()"
    assert list_edited_scripts(script, out_of_memory=True) == {"float64": script.replace("64", "32")}


def test_dl4j_script_with_double_arrays_gets_float64_network():
    script = "double[] data; new NeuralNetConfiguration.Builder().list();\n"
    submission = validate_submission({"framework": "dl4j", "script": script})
    variant = next(get_adapter(submission.case).list_switches(submission, False)).apply_to(submission)
    assert variant.case.settings == {"dtype": "float64"}
    assert "Builder().dataType(org.nd4j.linalg.api.buffer.DataType.DOUBLE).list()" in variant.script_text


_TOKENS = [
    "ones(",
    ")",
    "[",
    "]",
    ",",
    "0",
    "9",
    "-",
    "**",
    "<<",
    "shape=",
    "n",
    " = ",
    ".half",
    "()",
    "\n",
    "é",
]


@given(st.lists(st.sampled_from(_TOKENS), max_size=20), st.sampled_from(["pytorch", "dl4j"]))
def test_every_variant_differs_from_script_and_keeps_its_lines(tokens, framework):
    script = f"f({''.join(tokens)});"
    for edited_script in list_edited_scripts(script, framework).values():
        assert edited_script != script
        assert edited_script.count("\n") == script.count("\n")
