"""Selects how a TensorFlow model is reduced."""

import zipfile
import zlib
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from crashlab.domain.submission import Submission
from crashlab.primitives.files import MAX_TEXT_BYTES, open_file, read_text
from crashlab.primitives.serialization import load_json
from crashlab.runtimes.python.validation import get_model_suffix
from crashlab_worker.frameworks.tensorflow.reduction.keras import KerasModel
from crashlab_worker.reduction.config_extraction import ConfigExtractionRequest
from crashlab_worker.reduction.network import MALFORMED_CONFIG_ERRORS
from crashlab_worker.reduction.python import build_extraction_request
from crashlab_worker.reduction.reducible_case import ReducibleCase


def create_reducible_model(submission: Submission, preserves_memory: bool) -> ReducibleCase | None:
    if submission.config:
        with suppress(*MALFORMED_CONFIG_ERRORS):
            return KerasModel(submission, preserves_memory)
    is_archive = str(submission.case.model).endswith(".keras")
    return _KerasArchive(submission, preserves_memory) if is_archive else None


def build_config_extraction(submission: Submission) -> ConfigExtractionRequest | None:
    if get_model_suffix(submission.case) not in (".h5", ".hdf5"):
        return None
    return build_extraction_request(Path(__file__).parents[1] / "runner/extract_config.py", submission)


class _KerasArchive(ReducibleCase):
    """A `.keras` file. Reduction tries its config as a replacement, which suffices unless the crash depends on
    the weights.
    """

    def iter_simplifications(self) -> Iterator[Submission | None]:
        config = None
        with (
            suppress(
                zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, OSError, *MALFORMED_CONFIG_ERRORS
            ),
            open_file(self.submission.files[self.submission.case.model]) as stream,
            zipfile.ZipFile(stream).open("config.json") as entry,
        ):
            config = load_json(read_text(entry.read(MAX_TEXT_BYTES + 1), "model"), "model")
        if isinstance(config, dict):
            yield self.submission.with_fields(model=config)
        yield from super().iter_simplifications()
