"""Selects the reducible representation of a DL4J model."""

from collections.abc import Iterator
from contextlib import suppress

from crashlab.domain.submission import Submission
from crashlab.frameworks.dl4j import models
from crashlab_worker.frameworks.dl4j.reduction.networks import ComputationGraphCase, MultiLayerNetworkCase
from crashlab_worker.frameworks.dl4j.variants import get_inputs
from crashlab_worker.frameworks.tensorflow.reduction.keras import KerasModel
from crashlab_worker.reduction.network import MALFORMED_CONFIG_ERRORS
from crashlab_worker.reduction.reducible_case import ReducibleCase
from crashlab_worker.reduction.tensors import dump_tensors

_CASE_CLASSES = {"network": MultiLayerNetworkCase, "graph": ComputationGraphCase}


def create_reducible_model(submission: Submission, preserves_memory: bool) -> ReducibleCase | None:
    """Return the reducible form of the case's model, or None if it has no model or its config is malformed."""
    if models.get_saved_model_name(submission):
        return _SavedModelCase(submission, preserves_memory)
    if model_kind := models.detect_model_kind(submission.config):
        with suppress(*MALFORMED_CONFIG_ERRORS):
            if not submission.case.inputs:
                submission = submission.with_fields(inputs=dump_tensors(get_inputs(submission)))
            return _CASE_CLASSES.get(model_kind, KerasModel)(submission, preserves_memory)
    return None


class _SavedModelCase(ReducibleCase):
    """A case with a saved model. The model's config can replace it, unless the crash depends on the weights."""

    def iter_simplifications(self) -> Iterator[Submission | None]:
        yield self.submission.with_fields(model=models.load_config(self.submission))
        yield from super().iter_simplifications()
