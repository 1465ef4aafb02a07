"""Selects how a TensorFlow case is reduced."""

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
from crashlab_worker.reduction.network import MALFORMED_CONFIG_ERRORS
from crashlab_worker.reduction.python import PYTHON_GRAMMAR, with_config_printed_by
from crashlab_worker.reduction.reducible_case import ReducibleCase
from crashlab_worker.reduction.statements import ReducibleScript
from crashlab_worker.trials.executor import TrialExecutor


def specimen(submission: Submission, sparing: bool) -> ReducibleCase:
    if submission.case.script:
        return ReducibleScript(submission, sparing, PYTHON_GRAMMAR)
    if submission.config:
        with suppress(*MALFORMED_CONFIG_ERRORS):
            return KerasModel(submission, sparing)
    return (_KerasArchive if str(submission.case.model).endswith(".keras") else ReducibleCase)(
        submission, sparing
    )


def as_configs(submission: Submission, lab: TrialExecutor) -> list[Submission]:
    if get_model_suffix(submission.case) not in (".h5", ".hdf5"):
        return []
    return with_config_printed_by(Path(__file__).parents[1] / "runner/extract_config.py", submission, lab)


class _KerasArchive(ReducibleCase):
    """A `.keras` file. Its config is tried instead of it, which suffices unless the crash depends on the
    weights.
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
