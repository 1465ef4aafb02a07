"""Static validation of PyTorch cases."""

from crashlab.domain.submission import Submission
from crashlab.frameworks.pytorch.models import detect_model_format, parse_layers
from crashlab.frameworks.pytorch.options import PyTorchOptions
from crashlab.frameworks.pytorch.releases import DISTRIBUTION
from crashlab.primitives.errors import InvalidInputError
from crashlab.runtimes.python.validation import normalize_python_case, validate_op


def validate_pytorch_case(submission: Submission, op_roots: tuple[str, ...]) -> Submission:
    case = submission.case
    if case.op:
        validate_op(case.op, op_roots, "torch.nn.functional.conv2d")
    if case.model is not None:
        model_format = detect_model_format(submission)
        if model_format is None:
            raise InvalidInputError(
                "model",
                "PyTorch takes a list of layers, a Hugging Face config.json with its model_type, "
                "a .pt2 file or TorchScript (.pt)",
            )
        if model_format == "layers":
            parse_layers(submission.config)
        if not case.inputs and case.action != "load" and model_format != "exported":
            raise InvalidInputError(
                "inputs", "this model does not specify an input shape; add one, such as 1,3,224,224"
            )
    return normalize_python_case(submission, DISTRIBUTION, PyTorchOptions)
