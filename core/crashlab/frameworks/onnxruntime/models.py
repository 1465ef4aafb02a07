"""The supported formats of an ONNX model."""

from crashlab.domain.submission import Submission
from crashlab.runtimes.python.validation import get_model_suffix


def has_onnx_model(submission: Submission) -> bool:
    """Return whether the model is a `.onnx` file or the JSON form of one."""
    config = submission.config
    if isinstance(config, dict):
        return isinstance(config.get("graph"), dict) and not config.keys().isdisjoint(
            ("ir_version", "irVersion")
        )
    return get_model_suffix(submission.case) == ".onnx"
