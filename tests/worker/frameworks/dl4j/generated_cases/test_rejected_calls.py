"""Tests the scripts that are rebuilt from an exception's stack and message."""

import pytest

from crashlab.intake.facts.reader import read_facts
from crashlab.intake.report_bundle import read_bundle
from crashlab.languages.java.parser import find_invalid_line
from crashlab_worker.frameworks.dl4j.generated_cases.completer import create_rejected_call_completer


def format_trace(error, *functions):
    frames = "".join(f"\tat {function}(Source.java:1)\n" for function in functions)
    return f"DL4J 1.0.0-M2.1 fails.\n\n{error}\n{frames}\tat com.shop.Main.main(Main.java:9)\n"


def list_rebuilt_scripts(text):
    completer = create_rejected_call_completer(read_facts(read_bundle(text, {})))
    candidates = list(completer.list_candidates())
    candidates += [other for candidate in candidates for other in completer.list_alternatives(candidate)]
    return [candidate.submission.script_text for candidate in candidates]


ARRAY = "org.nd4j.linalg.api.ndarray.BaseNDArray"
INVALID_INPUT = "org.deeplearning4j.exception.DL4JInvalidInputException"
PRODUCT_ERROR = (
    "org.nd4j.linalg.exception.ND4JIllegalStateException: Cannot execute matrix multiplication: [2, 5]x[3, 7]: "
    "Column of left array 5 != rows of right 3"
)
PRODUCT_FRAMES = ("org.nd4j.linalg.util.LinAlgExceptions.assertMultiplies", f"{ARRAY}.mmuli", f"{ARRAY}.mmul")
DENSE_TRACE = format_trace(
    f"{INVALID_INPUT}: Input size (9 columns; shape = [3, 9]) is invalid: does not match layer input size "
    "(layer # inputs = 6) (layer name: hidden, layer index: 3, layer type: DenseLayer)",
    "org.deeplearning4j.nn.layers.BaseLayer.preOutputWithPreNorm",
)
# Each report, with the parts of its first script.
REPORTS = {
    "product": (format_trace(PRODUCT_ERROR, *PRODUCT_FRAMES), ("{2, 5}", "{3, 7}", "first.mmul(second)")),
    "reshape": (
        format_trace(
            "org.nd4j.linalg.exception.ND4JIllegalStateException: New shape length doesn't match original length: "
            "[12] vs [15]. Original shape: [3, 5] New Shape: [2, 6]",
            f"{ARRAY}.reshape",
        ),
        ("{3, 5}", "first.reshape(new int[] {2, 6})"),
    ),
    "dense": (DENSE_TRACE, ("{3, 9}", 'layer(3, new DenseLayer.Builder().nIn(6).nOut(2).name("hidden")')),
    "convolution": (
        format_trace(
            f"{INVALID_INPUT}: Got rank 2 array as input to ConvolutionLayer (layer name = layer0, layer index = 0) "
            "with shape [4, 90]. Expected rank 4 array with shape [minibatchSize, layerInputDepth, inputHeight, inputW",
            "org.deeplearning4j.nn.layers.convolution.ConvolutionLayer.validateInputRank",
        ),
        ("{4, 90}", "new ConvolutionLayer.Builder()"),
    ),
    "labels": (
        format_trace(
            "java.lang.IllegalArgumentException: Labels and preOutput must have equal shapes: got shapes [8, 1] vs "
            "[8, 5]",
            "org.nd4j.common.base.Preconditions.throwEx",
            "org.nd4j.linalg.lossfunctions.impl.LossMCXENT.computeGradient",
        ),
        ("{8, 1}", "new LossMCXENT()", "nOut(5)", "network.fit(features, labels)"),
    ),
    "preprocessor": (
        format_trace(
            "java.lang.IllegalArgumentException: Invalid input: expect output columns must be equal to rows 6 x "
            "columns 5 x channels 3 but was instead [2, 30]",
            "org.deeplearning4j.nn.conf.preprocessor.FeedForwardToCnnPreProcessor.preProcess",
        ),
        ("{2, 30}", "new FeedForwardToCnnPreProcessor(6, 5, 3)"),
    ),
}


@pytest.mark.parametrize("name", REPORTS)
def test_script_has_the_operands_of_the_message(name):
    text, expected_parts = REPORTS[name]
    script = list_rebuilt_scripts(text)[0]
    assert find_invalid_line(script) is None
    assert [part for part in expected_parts if part not in script] == []


@pytest.mark.parametrize(
    "text",
    [
        format_trace(
            "java.lang.IllegalStateException: Cannot execute matrix multiplication", *PRODUCT_FRAMES
        ),
        format_trace("java.lang.IllegalStateException: Cannot multiply shape [2, 5]", *PRODUCT_FRAMES),
        format_trace(PRODUCT_ERROR, *PRODUCT_FRAMES, "org.deeplearning4j.nn.layers.BaseLayer.preOutput"),
        format_trace(PRODUCT_ERROR, *PRODUCT_FRAMES) + "\nNd4j.ones(2, 3).mmul(Nd4j.ones(3, 7));\n",
        DENSE_TRACE + "\nbuilder.layer(new DenseLayer.Builder().nIn(9).build());\n",
    ],
    ids=["no operands", "one operand", "called by a layer", "statement is posted", "layers are posted"],
)
def test_call_is_not_rebuilt_if_its_operands_would_be_the_only_cause(text):
    assert list_rebuilt_scripts(text) == []


@pytest.mark.parametrize(
    "name", [name if name == "dense" else pytest.param(name, marks=pytest.mark.sweep) for name in REPORTS]
)
def test_rebuilt_call_is_reproduced_and_listed_as_inferred(run_submission, name):
    result = run_submission({"report": "report.md"}, {"report.md": REPORTS[name][0].encode()})
    assert result.verdict == "reproduced"
    assert any("rebuilt from the stack trace" in inference.reason for inference in result.inferred)
