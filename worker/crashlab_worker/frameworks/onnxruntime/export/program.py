"""Exports an ONNX Runtime case as a standalone script."""

import json
from pathlib import Path

from crashlab.domain.submission import Submission
from crashlab_worker.frameworks.onnxruntime.runner import constants
from crashlab_worker.frameworks.onnxruntime.runner.dtypes import WEIGHT_DTYPES
from crashlab_worker.runtimes.launch_spec import LaunchSpec
from crashlab_worker.runtimes.python.export.program import export_python_program
from crashlab_worker.runtimes.standalone_program import StandaloneProgram


def export_program(submission: Submission, launch_spec: LaunchSpec) -> StandaloneProgram:
    return export_python_program(
        Path(__file__).parent,
        submission,
        launch_spec,
        lambda _: None,
        is_config=submission.config is not None,
        constants=constants,
        weight_dtypes=WEIGHT_DTYPES,
    )


def list_external_weight_files(submission: Submission) -> list[str]:
    """Return the attachments that may be external weights.

    Only a sandbox may parse a `.onnx` file, so for such a model this is every attachment.
    """
    config_json = submission.config and json.dumps(submission.config)
    return [name for name in submission.attachments if not config_json or json.dumps(name) in config_json]
