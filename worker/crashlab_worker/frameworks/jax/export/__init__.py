"""A JAX case as a script."""

from dataclasses import replace
from typing import Any

from crashlab.submission import Submission
from crashlab_worker.frameworks import Recipe
from crashlab_worker.frameworks.exporting import Program
from crashlab_worker.frameworks.jax.variables import build_thread_variables, is_x64_enabled
from crashlab_worker.frameworks.python.export import dotted, literal, python_program


def program(submission: Submission, recipe: Recipe) -> Program:
    case = submission.case
    exported = python_program(submission, recipe, _format_argument, x64=is_x64_enabled(case))
    return replace(exported, variables=build_thread_variables(case))


def _format_argument(value: Any) -> str | None:
    """As the runner converts an op's arguments: a name is code, and a list is a tuple."""
    if isinstance(value, list) and _is_constant(value):
        items = [literal(item, _format_argument) for item in value]
        return f"({', '.join(items)}{',' if len(items) == 1 else ''})"
    return dotted(value, "jax", "jnp", "lax")


def _is_constant(value: Any) -> bool:
    """False if it may hold an `{input: N}`, which the shared exporter substitutes."""
    return all(map(_is_constant, value)) if isinstance(value, list) else not isinstance(value, dict)


def read_by_model(submission: Submission) -> list[str]:
    return []
