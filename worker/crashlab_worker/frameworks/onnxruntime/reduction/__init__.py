"""Selects how an ONNX Runtime case is reduced."""

from contextlib import suppress
from pathlib import Path

from crashlab.domain.submission import Submission
from crashlab_worker.frameworks.onnxruntime.reduction.graph import Graph
from crashlab_worker.reduction.network import MALFORMED_CONFIG_ERRORS
from crashlab_worker.reduction.python import PYTHON_GRAMMAR, with_config_printed_by
from crashlab_worker.reduction.reducible_case import ReducibleCase
from crashlab_worker.reduction.statements import ReducibleScript
from crashlab_worker.trials.executor import TrialExecutor


def specimen(submission: Submission, sparing: bool) -> ReducibleCase:
    if submission.case.script:
        return ReducibleScript(submission, sparing, PYTHON_GRAMMAR)
    # Removing a node can turn a value into a graph output, which stays allocated until the run ends.
    if submission.config and not sparing:
        with suppress(*MALFORMED_CONFIG_ERRORS):
            return Graph(submission, sparing)
    return ReducibleCase(submission, sparing)


def as_configs(submission: Submission, lab: TrialExecutor) -> list[Submission]:
    if submission.case.script:
        return []
    return with_config_printed_by(Path(__file__).parents[1] / "runner/extract_config.py", submission, lab)
