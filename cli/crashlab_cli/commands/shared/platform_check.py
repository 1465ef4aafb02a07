"""Checks the platform before the worker's modules are used. On Windows, importing them fails."""

import platform

from crashlab.primitives.errors import CouldNotRunError


def require_supported_platform(runs_cases: bool = True) -> None:
    """Raise `CouldNotRunError` unless this is Linux and, if `runs_cases`, x86-64."""
    system, machine = platform.system(), platform.machine()
    if system != "Linux" or (runs_cases and machine != "x86_64"):
        raise CouldNotRunError(
            f"Cases run on x86-64 Linux, and this is {system.replace('Darwin', 'macOS')} on {machine}. "
            "Start `crashlab serve` on such a machine or in WSL 2, set CRASHLAB_URL and CRASHLAB_TOKEN here, "
            "and use `crashlab submit`."
        )
