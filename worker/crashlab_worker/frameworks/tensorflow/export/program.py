"""Exports a TensorFlow case as a standalone script."""

from dataclasses import replace
from pathlib import Path

from crashlab.domain.submission import Submission
from crashlab_worker.frameworks.tensorflow import onednn
from crashlab_worker.frameworks.tensorflow.runner import constants
from crashlab_worker.runtimes.launch_spec import LaunchSpec
from crashlab_worker.runtimes.python.export.program import export_python_program, match_dotted_name
from crashlab_worker.runtimes.standalone_program import StandaloneProgram


def export_program(submission: Submission, launch_spec: LaunchSpec) -> StandaloneProgram:
    op = submission.case.op
    if op and op.name.startswith("tensorflow."):
        # The program imports TensorFlow only as `tf`.
        op_name = f"tf.{op.name.removeprefix('tensorflow.')}"
        submission = submission.with_fields(op={**op.model_dump(exclude_unset=True), "name": op_name})
    program = export_python_program(
        Path(__file__).parent,
        submission,
        launch_spec,
        lambda value: match_dotted_name(value, "tf"),
        is_config=submission.config is not None,
        constants=constants,
        uses_keras_2=any(package.startswith("tf-keras==") for package in launch_spec.packages),
    )
    if not onednn.is_cpu_dependent(submission.case):
        return program
    return replace(
        program, variables={onednn.VARIABLE: str(int(onednn.is_enabled_by_default(submission.case)))}
    )
