"""Generates a standalone Python program from a framework's templates."""

import keyword
import math
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

from crashlab.domain.case import Op
from crashlab.domain.submission import Submission
from crashlab_worker.runtimes.launch_spec import LaunchSpec
from crashlab_worker.runtimes.standalone_program import StandaloneProgram, render_template

_MAIN_FILE = "repro.py"
_SHARED_TEMPLATE_DIRECTORY = Path(__file__).parent
_DOTTED_NAME = re.compile(r"[A-Za-z_]\w*(?:\.[A-Za-z_]\w*)*", re.ASCII)

# Returns the source for a value that represents an object, such as a dtype or a layer, and otherwise None.
ObjectFormatter = Callable[[Any], str | None]


def export_python_program(
    template_directory: Path,
    submission: Submission,
    launch_spec: LaunchSpec,
    format_object: ObjectFormatter,
    **values: Any,
) -> StandaloneProgram:
    """Return the program for `submission`, rendered with `values` from the templates in `template_directory`.

    settings.py.jinja applies the case's settings, repro.py.jinja runs a model or an op, and prologue.py.jinja is
    inserted before a script.
    """
    case, script = submission.case, submission.script_text
    values |= {
        "case": case,
        "settings": case.settings,
        "format_literal": lambda value: format_literal(value, format_object),
    }
    settings_code = render_template(template_directory / "settings.py.jinja", **values).strip()
    if script is None:
        op_call = case.op and _format_op_call(case.op, len(case.inputs), format_object)
        source = render_template(
            template_directory / "repro.py.jinja", settings_code=settings_code, op_call=op_call, **values
        )
    else:
        seeding = render_template(_SHARED_TEMPLATE_DIRECTORY / "seeding.py.jinja", **values)
        source = _insert_prologue(
            script,
            seeding
            + render_template(
                template_directory / "prologue.py.jinja", settings_code=settings_code, **values
            ),
        )
    requirements = render_template(
        _SHARED_TEMPLATE_DIRECTORY / "requirements.txt.jinja", launch_spec=launch_spec
    )
    install_command = ["pip", "install", "-r", "requirements.txt"]
    return StandaloneProgram(
        _MAIN_FILE,
        {_MAIN_FILE: source, "requirements.txt": requirements},
        install_command,
        ["python", _MAIN_FILE],
        {},
    )


def format_literal(value: Any, format_object: ObjectFormatter) -> str:
    """Return the Python source for a JSON `value`."""
    if code := format_object(value):
        return code
    if isinstance(value, list | tuple):
        return f"[{', '.join(format_literal(item, format_object) for item in value)}]"
    if isinstance(value, dict):
        return (
            "{"
            + ", ".join(f"{key!r}: {format_literal(item, format_object)}" for key, item in value.items())
            + "}"
        )
    if isinstance(value, float):
        return repr(float(value)) if math.isfinite(value) else f"float('{float(value)}')"
    return repr(value)


def format_call(function: str, args: list[str], kwargs: dict[str, str]) -> str:
    keyword_arguments = (
        f"{name}={value}"
        if name.isidentifier() and not keyword.iskeyword(name)
        else f"**{{{name!r}: {value}}}"
        for name, value in kwargs.items()
    )
    return f"{function}({', '.join([*args, *keyword_arguments])})"


def match_dotted_name(value: Any, *roots: str) -> str | None:
    """Return `value` if it is a dotted name under one of `roots`, and so safe to emit as code. Otherwise None."""
    is_name = isinstance(value, str) and _DOTTED_NAME.fullmatch(value)
    return value if is_name and value.startswith(tuple(f"{root}." for root in roots)) else None


def _format_op_call(op: Op, input_count: int, format_object: ObjectFormatter) -> str:
    """Return the source of a call to `op`. Inputs not referenced by `{input: N}` are the leading arguments."""
    referenced_indices = set()

    def format_argument(value: Any) -> str | None:
        if not (isinstance(value, dict) and list(value) == ["input"]):
            return format_object(value)
        referenced_indices.add(value["input"])
        return f"inputs[{int(value['input'])}]"

    args = [format_literal(value, format_argument) for value in op.args]
    kwargs = {name: format_literal(value, format_argument) for name, value in op.kwargs.items()}
    leading_inputs = [f"inputs[{index}]" for index in range(input_count) if index not in referenced_indices]
    return format_call(op.name, [*leading_inputs, *args], kwargs)


def _insert_prologue(script: str, prologue: str) -> str:
    if not prologue.strip():
        return script
    end = max(
        (match.end() for match in re.finditer(r"^from __future__ .*\n", script, re.MULTILINE)), default=0
    )
    return f"{script[:end]}{prologue}\n{script[end:]}"
