"""Passes `sitecustomize.py` to the interpreters that a script starts through a shell or another launcher."""

import functools
import os
import sys
from contextlib import contextmanager
from typing import Any, Dict, Iterator, Mapping

from .hooks import is_called_by_library
from .imports import call_after_import
from .sitecustomize import JOURNAL_VARIABLE

_RUNNER_DIRECTORY = os.path.dirname(os.path.abspath(__file__))


def watch_shells(journal_path: str) -> None:
    if os.name == "nt":
        return
    _wrap_launcher(os, "system", journal_path)
    call_after_import(
        "subprocess", lambda: _wrap_launcher(sys.modules["subprocess"].Popen, "__init__", journal_path)
    )


def _wrap_launcher(target: Any, name: str, journal_path: str) -> None:
    original_launcher = getattr(target, name)

    @functools.wraps(original_launcher)
    def launch_with_variables(*arguments: Any, **keywords: Any) -> Any:
        if is_called_by_library():
            return original_launcher(*arguments, **keywords)
        environment = keywords.get("env")
        if environment is not None:
            keywords["env"] = {**environment, **_create_variables(environment, journal_path)}
        with _export_variables(_create_variables(os.environ, journal_path)):
            return original_launcher(*arguments, **keywords)

    setattr(target, name, launch_with_variables)


def _create_variables(environment: Mapping[str, Any], journal_path: str) -> Dict[str, str]:
    search_path = filter(None, (_RUNNER_DIRECTORY, os.fsdecode(environment.get("PYTHONPATH", ""))))
    return {"PYTHONPATH": os.pathsep.join(search_path), JOURNAL_VARIABLE: journal_path}


@contextmanager
def _export_variables(variables: Mapping[str, str]) -> Iterator[None]:
    """Export `variables` to child processes without adding them to `os.environ`."""
    for name, value in variables.items():
        os.putenv(name, value)
    try:
        yield
    finally:
        for name in variables:
            if name in os.environ:
                os.putenv(name, os.environ[name])
            else:
                os.unsetenv(name)
