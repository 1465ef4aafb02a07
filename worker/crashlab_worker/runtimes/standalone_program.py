"""A case as a program that runs without crashlab, and the renderer of its templates."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Any

from jinja2 import Environment, FileSystemLoader, StrictUndefined

MODEL_FILE = "model.json"
_TEMPLATE_ROOT = Path(__file__).parents[1]


@dataclass(frozen=True)
class StandaloneProgram:
    # The name of the source file. `files` holds it and the build file, a pom.xml or requirements.txt.
    main_file: str
    files: Mapping[str, str]
    install_command: Sequence[str]
    run_command: Sequence[str]
    # The case's settings that the build file applies, rather than the source.
    settings: Mapping[str, Any]
    # Environment variables that make the framework select this machine's kernels on any CPU.
    variables: Mapping[str, str] = field(default_factory=dict)


@cache
def _get_template_environment() -> Environment:
    return Environment(
        loader=FileSystemLoader(_TEMPLATE_ROOT),
        autoescape=lambda name: ".xml" in (name or ""),
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )


def load_template_macros(path: Path) -> Any:
    """Return an object whose attributes are the macros of the Jinja template at `path`."""
    return _get_template_environment().get_template(path.relative_to(_TEMPLATE_ROOT).as_posix()).module


def render_template(path: Path, **values: Any) -> str:
    """Render the Jinja template at `path`, which imports others by their path under `crashlab_worker/`.

    Source templates are not autoescaped, so they must emit a submitter's text only as a literal of their language.
    """
    template = _get_template_environment().get_template(path.relative_to(_TEMPLATE_ROOT).as_posix())
    return template.render(model_file=MODEL_FILE, **values)
