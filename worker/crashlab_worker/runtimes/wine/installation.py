"""Prepares Wine for a sandbox, and builds the commands that run under it."""

import json
import re
import shutil
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path, PureWindowsPath

from crashlab.domain.case import Case
from crashlab.primitives.errors import CouldNotRunError
from crashlab_worker.sandbox.backends.interface import SandboxLostError
from crashlab_worker.sandbox.protocol import Command
from crashlab_worker.toolchains.conda import ensure_conda_environment
from crashlab_worker.toolchains.installer import Installer

CONDA_PLATFORM = "win-64"
# The directory that contains the Dockerfile.
IMAGE_SOURCE_DIRECTORY = Path(__file__).parent

_PROGRAMS_DIRECTORY = Path(__file__).with_name("programs")
# Otherwise Wine opens a dialog to install Mono or Gecko, and suspends a crashed process for its debugger.
_DISABLED_DLLS = "mscoree,mshtml,winemenubuilder.exe,winedbg.exe=d"
# Prefer Microsoft's runtime: Wine's ends abort() with 3 instead of 0xC0000409, and lacks functions that NumPy
# calls.
_NATIVE_DLLS = "ucrtbase,vcruntime140,vcruntime140_1,msvcp140,msvcp140_1,msvcp140_2,concrt140,vcomp140=n,b"
_VARIABLES = {"WINEARCH": "win64", "WINEDEBUG": "-all,err+module,err+virtual"}


class WineUnavailableError(CouldNotRunError):
    """The sandbox has no working `wine` command."""

    def __init__(self, log: str) -> None:
        super().__init__("This worker has no Wine.", log)


@dataclass(frozen=True)
class Wine:
    """A prepared Wine: its version, a prefix template, the launcher programs and a Windows Python."""

    version: str
    template: Path
    programs: Path
    # A Windows Python, with Microsoft's C and C++ runtimes beside it.
    python: Path

    @property
    def mounts(self) -> tuple[Path, ...]:
        return (self.template, self.programs, self.python)

    def build_command(
        self,
        argv: Sequence[str],
        env: Mapping[str, str],
        path: Sequence[Path] = (),
        timeout: float | None = None,
    ) -> Command:
        """Return the command that runs the Windows program `argv`.

        `env` and `path` apply to that program only. Its runner prints its stacks after `timeout` seconds.
        """
        request = {
            "argv": [to_windows_path(argv[0]), *argv[1:]],
            "env": dict(env),
            "path": [to_windows_path(directory) for directory in (*path, self.python)],
            "timeout": timeout,
        }
        launcher_argv = ("sh", str(self.programs / "launch.sh"), str(self.template / "prefix"))
        parent_argv = (
            str(self.python / "python.exe"),
            "-I",
            "-S",
            to_windows_path(self.programs / "parent.py"),
        )
        variables = {
            **_VARIABLES,
            "WINEPREFIX": "/tmp/wine",
            "WINEDLLOVERRIDES": f"{_DISABLED_DLLS};{_NATIVE_DLLS}",
            "FONTCONFIG_FILE": str(self.programs / "fonts.conf"),
        }
        # Every process ignores SIGURG, but setting it makes the supervisor wait for the stacks.
        return Command((*launcher_argv, *parent_argv, json.dumps(request)), variables, stack_signal="SIGURG")


def unwrap_command(command: Command) -> Command:
    """Return the Windows program's own arguments and variables from a command of `Wine.build_command`."""
    request = json.loads(command.argv[-1])
    return Command(tuple(request["argv"]), request["env"])


def to_windows_path(path: Path | str) -> str:
    return str(PureWindowsPath("Z:", path))


def _detect_version(installer: Installer) -> str:
    """Return a version such as `wine-8.0 (Debian 8.0~repack-4)`. Raises `WineUnavailableError`."""
    try:
        execution = installer.query_wine_sandbox(Command(("wine", "--version"), _VARIABLES))
    except SandboxLostError as error:
        raise WineUnavailableError(str(error)) from error
    if match := re.search(r"(?m)^wine-\d.{0,80}", execution.output):
        return match[0]
    raise WineUnavailableError(execution.output)


def install_wine_for_case(case: Case, installer: Installer) -> Wine | None:
    """Return Wine for a Windows case, or None for a Linux case.

    Raises `CouldNotRunError` if Wine is unavailable or the case needs CUDA.
    """
    if case.os == "linux":
        return None
    if case.device == "cuda":
        raise CouldNotRunError("Wine does not support CUDA.")
    return install_wine(installer)


def install_wine(installer: Installer) -> Wine:
    """Install the prefix template, the launcher programs and a Windows Python.

    The operator installs Wine itself. Raises `WineUnavailableError` if it is missing.
    """
    version = _detect_version(installer)
    programs = _install_programs(installer)
    python = ensure_conda_environment(
        installer, "Python for Wine", ["python 3.11.* *_cpython"], CONDA_PLATFORM
    )

    def create_prefix(directory: Path) -> None:
        variables = {
            **_VARIABLES,
            "WINEPREFIX": str(directory / "prefix"),
            "WINEDLLOVERRIDES": _DISABLED_DLLS,
        }
        command = Command(("sh", str(programs / "boot.sh")), variables)
        execution = installer.run_in_sandbox(command, [programs], wine=True)
        if not execution.status.succeeded:
            raise CouldNotRunError(
                f"Wine does not start in this worker's sandbox ({execution.status}).", execution.output
            )

    template = installer.ensure_toolchain(
        "Wine prefix", [version, (_PROGRAMS_DIRECTORY / "boot.sh").read_text()], create_prefix
    )
    return Wine(version.split()[0], template, programs, python)


def _install_programs(installer: Installer) -> Path:
    """Copy the launcher programs to the cache, whose path, unlike this package's, is the same everywhere."""
    files = sorted(file for file in _PROGRAMS_DIRECTORY.iterdir() if file.is_file())

    def copy_programs(directory: Path) -> None:
        for file in files:
            shutil.copyfile(file, directory / file.name)

    return installer.ensure_toolchain("Wine launcher", [file.read_text() for file in files], copy_programs)
