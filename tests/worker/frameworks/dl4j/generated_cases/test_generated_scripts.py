import math

import pytest
from hypothesis import given
from hypothesis import strategies as st

from crashlab.domain.signature import Signature
from crashlab.intake.facts.reader import read_facts
from crashlab.intake.report_bundle import read_bundle
from crashlab.languages.java.parser import find_invalid_line
from crashlab_worker.frameworks.dl4j.generated_cases.completer import create_no_code_completer
from crashlab_worker.frameworks.dl4j.generated_cases.operands import select_operand_values
from crashlab_worker.runtimes.completion import Failure

SHAPES = st.lists(st.integers(1, 9), min_size=1, max_size=5).map(tuple)
VARIANTS = st.integers(0, 5)


def create_completer(text):
    return create_no_code_completer(read_facts(read_bundle(text, {})))


def list_scripts(text):
    """Return the first candidate's script, and those of its alternatives."""
    completer = create_completer(text)
    candidate = next(iter(completer.list_candidates()))
    scripts = [other.submission.script_text for other in (candidate, *completer.list_alternatives(candidate))]
    assert not any(map(find_invalid_line, scripts))
    assert len(set(scripts)) == len(scripts) > 1
    return scripts


def format_failure_line(op, inputs, verb="execute"):
    return (
        f"Failed to {verb} op {op}. Attempted to execute with {inputs.count('(')} inputs, 0 outputs, "
        f"0 targs and 0 iargs. Inputs: [{inputs}]. Please see above message."
    )


def find_faulty_stub(text, message):
    completer = create_completer(text)
    signature = Signature(kind="native_op_error", title="", fingerprint="", message=message)
    failure = Failure(outcome="crashed", signature=signature)
    return completer.find_faulty_stub(next(iter(completer.list_candidates())), failure)


@given(SHAPES, st.integers(1, 4), VARIANTS)
def test_reshape_target_keeps_the_element_count(shape, count, variant):
    values = select_operand_values("shape", shape, count, variant)
    assert len(values) == count
    assert math.prod(values) in (-1, math.prod(shape))


@given(SHAPES, VARIANTS)
def test_permutation_axis_and_indices_are_valid(shape, variant):
    rank = len(shape)
    assert sorted(select_operand_values("permutation", shape, rank, variant)) == list(range(rank))
    assert -rank <= select_operand_values("axis", shape, 1, variant)[0] < rank
    assert all(0 <= index < min(shape) for index in select_operand_values("indices", shape, 7, variant))


def test_logged_operand_gets_alternative_values():
    scripts = list_scripts(format_failure_line("permute", "(FLOAT,[2,3,4],c), (LONG,[3],c)"))
    assert "Nd4j.rand(DataType.FLOAT, new long[] {2, 3, 4})" in scripts[0]
    assert "createFromArray(new long[] {2, 1, 0})" in scripts[0]
    assert "createFromArray(new long[] {1, 2, 0})" in scripts[1]


def test_shape_failure_only_computes_the_shape():
    line = format_failure_line("tile", "(FLOAT,[0],c), (INT,[1],c)", "calculate output shapes for")
    assert "op.calculateOutputShape()" in list_scripts(line)[0]


@pytest.mark.parametrize(
    "text",
    [format_failure_line("add", "(FLOAT,[2],c), (FLOAT,[2],c)"), "DL4J crashes in my `frobnicate` op."],
)
def test_no_candidate_without_an_operand_or_a_known_op(text):
    assert not list(create_completer(text).list_candidates())


def test_op_in_prose_gets_stated_shape_type_and_axis():
    script = list_scripts("The `cumsum` op crashes on a float64 array of shape [5, 7] with axis=1.")[0]
    assert "Nd4j.rand(DataType.DOUBLE, new long[] {5, 7})" in script
    assert "Nd4j.scalar(DataType.INT, 1L)" in script


def test_op_is_called_through_its_method_first():
    assert "input0.mmul(input1);" in list_scripts("RuntimeException: Op [matmul] execution failed")[0]


def test_layer_gets_stated_arguments_and_input():
    text = (
        "A causal Convolution1DLayer with kernel size 5 and dilation 3 fails on an input of shape [8, 6, 40]."
    )
    script = list_scripts(text)[0]
    expected_parts = ("kernelSize(5)", "dilation(3)", "Mode.Causal", "recurrent(6, 40)", "{8, 6, 40}")
    assert [part for part in expected_parts if part not in script] == []


def test_layer_in_the_stack_gets_a_network():
    text = "java.lang.RuntimeException\n\tat org.deeplearning4j.nn.layers.recurrent.SimpleRnn.fit(SimpleRnn.java:9)"
    assert "new SimpleRnn.Builder()" in list_scripts(text)[0]


def test_mentioned_layer_argument_gets_alternative_values():
    scripts = "".join(list_scripts("A conv2d layer with dilation fails."))
    assert "dilation(4, 4)" in scripts
    assert "dilation(2, 2)" in scripts


def test_layer_argument_that_is_not_a_number_is_not_copied():
    assert "exit" not in list_scripts("When I train a ConvolutionLayer(exit, stride=exit) it crashes.")[0]


def test_release_without_data_types_gets_the_older_api():
    completer = create_completer("RuntimeException: Op [gather] execution failed")
    failure = Failure(outcome="could_not_run", error_type="CompileError", message="symbol: class DataType")
    (repaired,) = completer.list_repairs(next(iter(completer.list_candidates())), failure)
    assert "DataType." not in repaired.submission.script_text
    assert not list(completer.list_repairs(repaired, failure))


@pytest.mark.parametrize(
    ("text", "message", "expected_name"),
    [
        ("Op [gather] execution failed", "Op [gather] execution failed", "indices1"),
        ("Op [softmax] execution failed", "softmax: the rank must be 3", "input0"),
        (
            "Op [softmax] execution failed",
            "Op [softmax] failed check for input [0], DataType: [FLOAT]",
            "input0",
        ),
        ("Op [frobnicate] execution failed", "Op [frobnicate] execution failed", "frobnicate"),
        ("Op [conv2d] execution failed", "Op [conv2d] execution failed", "kernelSize"),
        ("Op [softmax] execution failed", "Op [softmax] execution failed", None),
        ("Op [gather] execution failed: the helper has no buffer", "GATHER: the helper has no buffer", None),
    ],
)
def test_match_by_op_name_is_rejected_if_an_inferred_value_may_cause_it(text, message, expected_name):
    stub = find_faulty_stub(f"RuntimeException: {text}", message)
    assert (stub and stub.name) == expected_name


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Unstacking a vector of 4 floats kills the JVM.", 'new DynamicCustomOp("unstack"'),
        ("The distance2 of a 9x5 matrix and a 1x5 matrix kills the JVM.", "input0.distance2(input1);"),
        ("The `mean` along dimension 1 of a 9x5 matrix kills the JVM.", "input0.mean(1);"),
        ("The pad op fails on a 9x5 matrix if the paddings are [[0, 3], [2, 0]].", "new int[] {0, 3, 2, 0}"),
    ],
)
def test_op_in_plain_prose_gets_its_stated_operands(text, expected):
    assert expected in list_scripts(text)[0]


def test_title_of_a_segfault_does_not_confirm_an_invented_operand():
    title = "Segmentation fault in libnd4jcpu.so"
    completer = create_completer(f"The `gather` op kills the JVM: {title}")
    signature = Signature(kind="access_violation", title=title, fingerprint="")
    failure = Failure(outcome="crashed", message=title, signature=signature)
    assert completer.find_faulty_stub(next(iter(completer.list_candidates())), failure) is not None
