"""Supports interpreters that the operator registers under a version name, such as a build from source."""

import json
import subprocess
from functools import cache
from pathlib import Path
from typing import Any

from crashlab.domain.case import Case, FrameworkName
from crashlab.primitives.errors import CouldNotRunError
from crashlab.settings.schema import Settings
from crashlab.validation.framework_names import validate_framework_keys
from crashlab_worker.runtimes.python.environments import PythonEnvironment


def find_registered_environment(name: FrameworkName, case: Case) -> PythonEnvironment | None:
    """Return the environment that is registered as `case.version` of the framework `name`, or None."""
    interpreters = Settings.load().interpreters
    validate_framework_keys(interpreters, "settings.interpreters")
    interpreter = interpreters.get(name, {}).get(case.version or "")
    if interpreter is None or case.version is None:
        return None
    if case.os == "windows":
        raise CouldNotRunError(
            f"Version {case.version} is a registered interpreter, which runs only on Linux."
        )
    if case.packages:
        raise CouldNotRunError(
            f"Version {case.version} is a registered interpreter, which does not support `packages`."
        )
    layout = _query_layout(interpreter.python, case.version)
    directories = {*map(Path, layout["directories"]), interpreter.python.parent, *interpreter.mounts}
    directories |= {directory.resolve() for directory in directories}
    existing_directories = {directory for directory in directories if directory.exists()}
    runtime = layout["runtime"]
    return PythonEnvironment(
        executable=interpreter.python,
        version=case.version,
        build=case.build,
        runtime=runtime,
        mounts=tuple(
            sorted(
                directory
                for directory in existing_directories
                if existing_directories.isdisjoint(directory.parents)
            )
        ),
        program_directories=(interpreter.python.parent,),
        variables=interpreter.env,
        differences=() if case.runtime in (None, runtime) else (f"it ran on this build's Python {runtime}",),
    )


@cache
def _query_layout(python: Path, version: str) -> dict[str, Any]:
    """Run `python` to get its directories and version.

    The operator's interpreter is trusted, so it runs on the host.
    """
    probe = Path(__file__).parent / "runner/layout.py"
    try:
        process = subprocess.run([python, "-I", probe], capture_output=True, check=True, timeout=60)
        return dict(json.loads(process.stdout.splitlines()[-1]))
    except (OSError, subprocess.SubprocessError, ValueError, IndexError) as error:
        message = f"The interpreter that is registered as version {version} does not start."
        raise CouldNotRunError(message, str(error)) from error
