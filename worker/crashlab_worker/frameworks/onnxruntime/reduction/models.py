"""Selects how an ONNX Runtime model is reduced."""

from contextlib import suppress
from pathlib import Path

from crashlab.domain.submission import Submission
from crashlab_worker.frameworks.onnxruntime.reduction.graph import OnnxGraph
from crashlab_worker.reduction.config_extraction import ConfigExtractionRequest
from crashlab_worker.reduction.network import MALFORMED_CONFIG_ERRORS
from crashlab_worker.reduction.python import build_extraction_request
from crashlab_worker.reduction.reducible_case import ReducibleCase


def create_reducible_model(submission: Submission, preserves_memory: bool) -> ReducibleCase | None:
    # Removing a node can turn a value into a graph output, which stays allocated until the run ends.
    if submission.config and not preserves_memory:
        with suppress(*MALFORMED_CONFIG_ERRORS):
            return OnnxGraph(submission, preserves_memory)
    return None


def build_config_extraction(submission: Submission) -> ConfigExtractionRequest | None:
    if submission.case.script:
        return None
    return build_extraction_request(Path(__file__).parents[1] / "runner/extract_config.py", submission)
