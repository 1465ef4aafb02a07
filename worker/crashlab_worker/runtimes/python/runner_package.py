"""Copies the Python runner and one framework's driver into the toolchain cache.

The copy has the same path on the host and in every sandbox, which crashlab's installation does not. It has the
directory layout of `crashlab_worker`, so that relative imports work in both.
"""

import hashlib
from functools import cache
from pathlib import Path

from crashlab_worker.runtimes.python.interpreters import PythonInstallation
from crashlab_worker.toolchains.installer import Installer

RUNNER_PACKAGE = "crashlab_runner"
# Relative to the directory that `install_runner` returns.
START_SCRIPT = f"{RUNNER_PACKAGE}/runtimes/python/runner/start.py"

_WORKER_ROOT = Path(__file__).parents[2]
_SHARED_RUNNER_DIRECTORY = Path(__file__).with_name("runner")


def install_runner(installer: Installer, driver_directory: Path, python: PythonInstallation | None) -> Path:
    """Return the directory that holds RUNNER_PACKAGE, compiled to bytecode unless `python` is None."""
    sources, digest = _read_sources(driver_directory)

    def populate_directory(directory: Path) -> None:
        for name, source in sources.items():
            path = directory / RUNNER_PACKAGE / name
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(source)
        if python:
            python.compile_bytecode(installer, directory)

    return installer.ensure_toolchain("Python runner", [digest, python and python.minor], populate_directory)


def get_driver_module(driver_directory: Path) -> str:
    """Return the dotted name of `driver.py` in `driver_directory`, relative to RUNNER_PACKAGE."""
    return ".".join((*driver_directory.relative_to(_WORKER_ROOT).parts, "driver"))


@cache
def _read_sources(driver_directory: Path) -> tuple[dict[str, bytes], str]:
    """Return the content of each source file by its relative path, and a digest of all of them."""
    paths = sorted([*_SHARED_RUNNER_DIRECTORY.glob("*.py"), *driver_directory.glob("*.py")])
    sources = {str(path.relative_to(_WORKER_ROOT)): path.read_bytes() for path in paths}
    return sources, hashlib.sha256(repr(sources).encode()).hexdigest()
