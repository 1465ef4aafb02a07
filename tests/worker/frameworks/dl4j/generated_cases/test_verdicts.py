"""Runs reports without code on real releases."""

import pytest

LAYER_REPORT = """DL4J 1.0.0-M2.1 on Linux. Training fails as soon as my causal Convolution1DLayer has a dilation:

java.lang.RuntimeException: could not create a descriptor for a dilated convolution forward propagation primitive
"""
METHOD_REPORT = """With ND4J 1.0.0-beta5, using an array of doubles as a map key ends in
`RuntimeException: Op [hashcode] execution failed`.
"""
SHAPE_REPORT = """Error at [/build/libnd4j/include/ops/declarable/generic/shape/reshape.cpp:231:0]:
Reshape: in case of empty arrays reshape must return empty array as well
Failed to calculate output shapes for op reshape. Attempted to execute with 2 inputs, 0 outputs, 0 targs and 0 iargs. \
Inputs: [(FLOAT,[0],c), (INT,[1],c)]. Please see above message (printed out from c++) for a possible cause of error.
java.lang.RuntimeException: Op validation failed
\tat org.nd4j.linalg.cpu.nativecpu.ops.NativeOpExecutioner.calculateOutputShape(NativeOpExecutioner.java:1781)
\tat org.nd4j.linalg.api.ops.DynamicCustomOp.calculateOutputShape(DynamicCustomOp.java:512)
"""
SCALA_REPORT = """ND4J 1.0.0-M2.1 ends in a segmentation fault.

```scala
import org.nd4j.linalg.factory._
object Main extends App {
  val size: Int = readSize
  Nd4j.ones(size, 2).sumNumber();
}
```
"""


@pytest.fixture
def run_report(run_submission):
    return lambda text: run_submission({"report": "report.md"}, {"report.md": text.encode()})


def test_layer_in_prose_is_reproduced_on_the_onednn_build(run_report):
    result = run_report(LAYER_REPORT)
    assert (result.verdict, result.environment.build) == ("reproduced", "onednn")


@pytest.mark.sweep
def test_op_name_alone_is_a_status_match(run_report):
    result = run_report(METHOD_REPORT)
    assert (result.verdict, result.match) == ("reproduced", "status")


@pytest.mark.sweep
def test_logged_op_is_reproduced_with_a_valid_operand(run_report):
    result = run_report(SHAPE_REPORT)
    assert (result.verdict, result.match) == ("reproduced", "exact")
    assert any("{-1}" in inference.value for inference in result.inferred)


@pytest.mark.sweep
@pytest.mark.parametrize("op", ["cholesky", "tile"])
def test_op_that_works_on_valid_operands_needs_info(run_report, op):
    assert (
        run_report(f"ND4J 1.0.0-M2.1: `RuntimeException: Op [{op}] execution failed`").verdict == "needs_info"
    )


@pytest.mark.sweep
def test_scala_is_named_even_if_a_part_of_it_runs_as_java(run_report):
    result = run_report(SCALA_REPORT)
    assert result.verdict == "needs_info"
    assert "the report's code is Scala" in result.missing[0]
