"""Exports a JAX case as a standalone script."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from crashlab.domain.submission import Submission
from crashlab_worker.frameworks.jax.variables import build_thread_variables, is_x64_enabled
from crashlab_worker.runtimes.launch_spec import LaunchSpec
from crashlab_worker.runtimes.python.export.program import (
    export_python_program,
    format_literal,
    match_dotted_name,
)
from crashlab_worker.runtimes.standalone_program import StandaloneProgram


def export_program(submission: Submission, launch_spec: LaunchSpec) -> StandaloneProgram:
    case = submission.case
    program = export_python_program(
        Path(__file__).parent, submission, launch_spec, _format_argument, x64=is_x64_enabled(case)
    )
    return replace(program, variables=build_thread_variables(case))


def _format_argument(value: Any) -> str | None:
    """Format an op argument as the runner converts it: a dotted name as code, and a list as a tuple."""
    if isinstance(value, list) and _is_constant(value):
        items = [format_literal(item, _format_argument) for item in value]
        return f"({', '.join(items)}{',' if len(items) == 1 else ''})"
    return match_dotted_name(value, "jax", "jnp", "lax")


def _is_constant(value: Any) -> bool:
    """Return False if `value` may contain an `{input: N}` reference, which the shared exporter substitutes."""
    return all(map(_is_constant, value)) if isinstance(value, list) else not isinstance(value, dict)
