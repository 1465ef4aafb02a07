"""The supported formats of a Keras model."""

from typing import Literal

from crashlab.domain.submission import Submission
from crashlab.runtimes.python.validation import get_model_suffix

KerasModelFormat = Literal["config", "saved"]


def detect_model_format(submission: Submission) -> KerasModelFormat | None:
    config = submission.config
    if isinstance(config, dict) and "class_name" in config and isinstance(config.get("config"), dict | list):
        return "config"
    return "saved" if get_model_suffix(submission.case) in (".keras", ".h5", ".hdf5") else None
