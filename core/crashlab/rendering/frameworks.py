"""Formats the names of frameworks and runtimes for users."""

from crashlab.domain.case import FrameworkName
from crashlab.frameworks.registry import get_spec
from crashlab.runtimes.spec import PYTHON


def get_runtime_title(framework: FrameworkName | None, runtime_version: str | None) -> str:
    """Return "JDK" or "Python", whichever `runtime_version` refers to in a case of `framework`."""
    return (get_spec(framework).get_runtime_for_version(runtime_version) if framework else PYTHON).title


def format_runtime(framework: FrameworkName | None, runtime_version: str | None) -> str | None:
    """Return, for example, "JDK 11" or "Python 3.10", or None if `runtime_version` is None."""
    return runtime_version and f"{get_runtime_title(framework, runtime_version)} {runtime_version}"
