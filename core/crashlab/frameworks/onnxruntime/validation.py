"""Static validation of ONNX Runtime cases."""

from crashlab.domain.submission import Submission
from crashlab.frameworks.onnxruntime.models import has_onnx_model
from crashlab.frameworks.onnxruntime.options import OnnxRuntimeOptions
from crashlab.frameworks.onnxruntime.releases import DISTRIBUTION
from crashlab.primitives.errors import InvalidInputError
from crashlab.runtimes.python.validation import normalize_python_case


def validate_onnxruntime_case(submission: Submission) -> Submission:
    case = submission.case
    if case.op:
        raise InvalidInputError(
            "op", "ONNX Runtime runs a .onnx model or a script; put the op in one of those"
        )
    if case.model is not None and not has_onnx_model(submission):
        raise InvalidInputError(
            "model", "ONNX Runtime takes a .onnx file, or its JSON with ir_version and graph"
        )
    if case.model is not None and case.action == "train":
        raise InvalidInputError("action", "ONNX Runtime loads and infers, but does not train, a .onnx model")
    return normalize_python_case(submission, DISTRIBUTION, OnnxRuntimeOptions)
