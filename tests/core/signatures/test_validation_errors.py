"""Tests which exceptions are validation errors, and which of those replace a crash."""

import pytest

from crashlab.domain.evidence import Evidence, ExitStatus
from crashlab.domain.rejections import ValidationFailure
from crashlab.domain.signature import Signature
from crashlab.signatures import find_rejection, read_validation_error

ORT_STATE = "onnxruntime.capi.onnxruntime_pybind11_state"
ORT_NODE = "Non-zero status code returned while running Div node. Name:'' Status Message:"
TF_ERRORS = "tensorflow.python.framework.errors_impl"


def build_evidence(error, python_frame="torch/nn/functional.py"):
    if error.startswith(("java.", "org.", "ai.")):
        output = f'Exception in thread "main" {error}\n\tat org.nd4j.linalg.Shape.check(Shape.java:7)\n'
    else:
        frame = f'  File "/env/site-packages/{python_frame}", line 7, in call'
        output = f"Traceback (most recent call last):\n{frame}\n{error}\n"
    return Evidence(output, ExitStatus(code=1))


@pytest.mark.parametrize(
    "error",
    [
        "RuntimeError: pool(): stride must be greater than zero, but got 0",
        "RuntimeError: Expected a non-empty tensor",
        "IndexError: index 9 is out of bounds for dimension 0 with size 3",
        "ValueError: groups should divide the channel count",
        "TypeError: add got incompatible shapes for broadcasting: (3,), (4,).",
        f"{TF_ERRORS}.InvalidArgumentError: ksize has 2 entries [Op:MaxPool]",
        f"{ORT_STATE}.Fail: [ONNXRuntimeError] : 1 : FAIL : {ORT_NODE} Integer division by zero",
        f"{ORT_STATE}.InvalidArgument: [ONNXRuntimeError] : 2 : INVALID_ARGUMENT : {ORT_NODE} axis 4",
        f"{ORT_STATE}.Fail: [ONNXRuntimeError] : 1 : FAIL : a.cc:4 Check(std::vector<long>&) n > 0 was false.",
        "jax.errors.JaxRuntimeError: INVALID_ARGUMENT: window has rank 3",
        "java.lang.IllegalArgumentException: rank 3",
        "org.nd4j.linalg.exception.ND4JIllegalStateException: A workspace in a mapped file can't grow",
        "ai.onnxruntime.OrtException: Error code - ORT_INVALID_ARGUMENT - message: axis 4",
    ],
)
def test_check_of_input_is_validation_error(error):
    assert read_validation_error(build_evidence(error))


@pytest.mark.parametrize(
    "error",
    [
        "AttributeError: module 'torch' has no attribute 'solve'",
        "AttributeError: the layer must have a `kernel`",
        "ImportError: cannot import name 'pool'",
        "RuntimeError: This function was deprecated and is now removed. You must use linalg.solve",
        "TypeError: pool() got an unexpected keyword argument 'shape'",
        "TypeError: pool(): argument 'dtype' (position 2) must be torch.dtype, not int",
        "TypeError: pool() received an invalid combination of arguments - got (Tensor, dtype=int)",
        "TypeError: name must be a string",
        "ValueError: Unrecognized keyword arguments passed to LSTM: {'time_major': False}",
        "ValueError: not enough values to unpack (expected 2, got 1)",
        "IndexError: tuple index out of range",
        "RuntimeError: Numpy is not available",
        "RuntimeError: tf.placeholder() is not supported when eager execution is enabled.",
        "RuntimeError: the flux was high",
        "RuntimeError: pool requires `mode`, and will require mode=True in a future PyTorch release.",
        "ValueError: Argument `decay` is not supported.",
        "ValueError: Cannot convert '10' to a shape.",
        "RuntimeError: The tracer is not supported on Python 3.12+",
        "RuntimeError: File a.pt cannot be opened.",
        "RuntimeError: Invalid device string: 'xpu'",
        "RuntimeError: The thread count cannot be modified after initialization.",
        "RuntimeError: Error(s) in loading state_dict for Net: size mismatch for bias",
        "RuntimeError: cannot create std::vector larger than max_size()",
        "RuntimeError: \"pool\" not implemented for 'Half'",
        'RuntimeError: n > 0 INTERNAL ASSERT FAILED at "a.cpp":3, please report a bug to PyTorch. Expected n > 0',
        "RuntimeError: DefaultCPUAllocator: can't allocate memory: you tried to allocate 99 bytes.",
        f"{TF_ERRORS}.InvalidArgumentError: No OpKernel was registered to support Op 'Pool'",
        f"{TF_ERRORS}.InternalError: the rank must be 4 [Op:MaxPool]",
        f"{ORT_STATE}.Fail: [ONNXRuntimeError] : 1 : FAIL : Unsupported model IR version: 12",
        "jax.errors.JaxRuntimeError: INTERNAL: the operand must be an array",
        "java.lang.NoSuchMethodError: org.nd4j.linalg.factory.Nd4j.invalid()",
        "java.lang.NullPointerException: shape must not be null",
        "java.lang.RuntimeException: Op [conv2d] execution failed",
    ],
)
def test_other_exception_is_not_validation_error(error):
    assert read_validation_error(build_evidence(error)) is None


def test_error_in_model_deserialization_is_not_validation_error():
    error = "ValueError: The kernel must have rank 4"
    assert read_validation_error(build_evidence(error, "keras/src/layers/convolution.py"))
    assert read_validation_error(build_evidence(error, "keras/src/saving/saving_lib.py")) is None


def test_abort_after_printed_error_is_not_validation_error():
    output = build_evidence("ValueError: The kernel must have rank 4").output
    assert read_validation_error(Evidence(output, ExitStatus(signal="SIGABRT"))) is None


def build_signature(kind="access_violation", message=None):
    return Signature(kind=kind, message=message, title=kind, fingerprint=kind)


@pytest.mark.parametrize(
    ("position", "is_caught", "crash_position", "is_rejection"),
    [
        ((9, 3), False, (9, 3), True),
        ((8, 5), False, (9, 3), True),
        ((9, 3), False, (9,), True),
        ((9, 4), False, (9, 3), False),
        ((10, 1), False, (9, 3), False),
        ((10,), False, (), True),
        ((9,), True, (9,), True),
        ((8,), True, (9,), False),
    ],
)
def test_rejection_is_at_or_before_crashing_call(position, is_caught, crash_position, is_rejection):
    failure = ValidationFailure(message="n must be positive", position=position, is_caught=is_caught)
    assert (find_rejection([failure], build_signature(), crash_position) is failure) == is_rejection


@pytest.mark.parametrize(
    ("crash", "is_rejection"),
    [
        (build_signature("abort", "Check failed: n > 0"), True),
        (build_signature("native_op_error", "n > 0 INTERNAL ASSERT FAILED"), True),
        (build_signature("native_op_error", "n is wrong"), False),
        (build_signature("exception", "ValueError: n is wrong"), False),
        (build_signature("load_error"), False),
    ],
)
def test_reworded_error_is_not_rejection(crash, is_rejection):
    assert bool(find_rejection([ValidationFailure(message="n must be positive")], crash, ())) == is_rejection


@pytest.mark.parametrize(
    ("position", "crash_position", "is_rejection"),
    [((9,), (9,), True), ((8,), (9,), False), ((9,), (), False)],
)
def test_out_of_memory_is_rejected_only_at_its_call(position, crash_position, is_rejection):
    failure = ValidationFailure(message="n is too large", position=position)
    assert bool(find_rejection([failure], build_signature("host_oom"), crash_position)) == is_rejection
