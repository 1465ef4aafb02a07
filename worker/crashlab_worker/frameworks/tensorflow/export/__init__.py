"""A TensorFlow case as a script."""

from dataclasses import replace

from crashlab.submission import Submission
from crashlab_worker.frameworks import Recipe
from crashlab_worker.frameworks.exporting import Program
from crashlab_worker.frameworks.python.export import dotted, python_program
from crashlab_worker.frameworks.tensorflow import onednn


def program(submission: Submission, recipe: Recipe) -> Program:
    written = python_program(
        submission,
        recipe,
        lambda value: dotted(value, "tf"),
        is_config=submission.config is not None,
        keras_2=any(package.startswith("tf-keras==") for package in recipe.packages),
    )
    if not onednn.is_left_to_processor(submission.case):
        return written
    return replace(written, variables={onednn.VARIABLE: str(int(onednn.on_by_default(submission.case)))})


def read_by_model(submission: Submission) -> list[str]:
    return []
