"""Tests errors that a framework wraps in its own message: missing files and the `function_node` prefix."""

import pytest

from crashlab.domain.evidence import Evidence, ExitStatus
from crashlab.signatures import classify_crash, classify_failure
from tests.core.signatures.samples import format_traceback

ERRORS = "tensorflow.python.framework.errors_impl"
ASSERTION = f"{ERRORS}.InvalidArgumentError: Expected 'tf.Tensor(False)' to be true. Summarized data:"


def create_evidence(error):
    return Evidence(format_traceback(error), ExitStatus(code=1))


@pytest.mark.parametrize(
    "error",
    [
        f"{ASSERTION} b'No files matched pattern: data/*.tfrecord'",
        f"{ERRORS}.NotFoundError: a.tfrecord; No such file or directory [Op:IteratorGetNext]",
        f"{ERRORS}.NotFoundError: Could not find directory data",
        f"{ERRORS}.NotFoundError: Unsuccessful TensorSliceReader constructor: Failed to find any matching files for a",
        "ValueError: No images found in directory data. Allowed formats: ('.bmp', '.gif')",
        "ValueError: No text files found in directory data. Allowed format: .txt",
        "ValueError: The provided filename model.pt does not exist",
    ],
)
def test_missing_file_is_an_environment_error(error):
    assert "requires a file" in classify_failure(create_evidence(error), "script")[1]


def test_other_failed_assertion_is_a_crash():
    assert classify_failure(create_evidence(f"{ASSERTION} b'x must be positive'"), "script")[1] is None


@pytest.mark.parametrize("template", ["{{%s}}", "%s", "{{%s"])
@pytest.mark.parametrize("message", [None, "Input to reshape is a tensor with 6 values"])
def test_function_node_prefix_is_stripped_from_message(template, message):
    prefix = template % "function_node __wrapped__Reshape_device_/job:localhost/replica:0/task:0/device:CPU:0"
    signature = classify_crash(Evidence(f"{ERRORS}.InvalidArgumentError: {prefix} {message or ''}"))
    assert (signature.op, signature.message) == ("Reshape", message)
