"""Selects how a PyTorch model is reduced. TorchScript and exported programs have no equivalent layer list."""

from contextlib import suppress

from crashlab.domain.submission import Submission
from crashlab.frameworks.pytorch.models import detect_model_format
from crashlab_worker.frameworks.pytorch.reduction.huggingface import HuggingFaceModel
from crashlab_worker.frameworks.pytorch.reduction.layers import LayerList
from crashlab_worker.reduction.network import MALFORMED_CONFIG_ERRORS
from crashlab_worker.reduction.reducible_case import ReducibleCase


def create_reducible_model(submission: Submission, preserves_memory: bool) -> ReducibleCase | None:
    model_format = detect_model_format(submission)
    with suppress(*MALFORMED_CONFIG_ERRORS):
        if model_format == "layers":
            return LayerList(submission, preserves_memory)
        if model_format == "huggingface":
            return HuggingFaceModel(submission, preserves_memory)
    return None
