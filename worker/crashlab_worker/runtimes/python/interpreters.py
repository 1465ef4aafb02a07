"""Installs Python from conda-forge and creates virtual environments without running it on the host."""

import os
from dataclasses import dataclass
from pathlib import Path

from crashlab.domain.case import System
from crashlab.primitives.errors import CouldNotRunError
from crashlab_worker.runtimes.wine.installation import CONDA_PLATFORM, to_windows_path
from crashlab_worker.sandbox.protocol import Command
from crashlab_worker.toolchains.conda import ensure_conda_environment
from crashlab_worker.toolchains.installer import Installer

# Records how a release's environment was resolved. An overlay environment has none.
RELEASE_RECORD_FILE = "release.json"
# Wheels link against these system libraries, which a minimal image may lack.
_SYSTEM_LIBRARIES = ("libstdc++.so.6", "libgcc_s.so.1", "libgomp.so.1")
# Each needs up to 200 MiB for the largest generated modules.
_MAX_COMPILER_COUNT = 12
_EXCLUDED_PATH_PATTERN = r"/(tests?|include)/"


@dataclass(frozen=True)
class PythonInstallation:
    prefix: Path
    minor: int

    @property
    def executable(self) -> Path:
        return self.prefix / f"bin/python3.{self.minor}"

    def get_interpreter(self, environment: Path) -> Path:
        return environment / "bin/python"

    def list_program_directories(self, environment: Path) -> tuple[Path, ...]:
        return (environment / "bin", self.get_site_packages(environment) / "bin", self.prefix / "bin")

    def build_variables(self, environment: Path) -> dict[str, str]:
        return {}

    def get_site_packages(self, environment: Path) -> Path:
        return environment / f"lib/python3.{self.minor}/site-packages"

    def create_environment(self, directory: Path, base_environment: Path | None = None) -> Path:
        """Create a virtual environment in `directory` on top of `base_environment`, and return its site-packages."""
        site_packages = self.get_site_packages(directory)
        site_packages.mkdir(parents=True)
        (directory / "bin").mkdir()
        for name in ("python", "python3"):
            (directory / "bin" / name).symlink_to(self.executable)
        (directory / "pyvenv.cfg").write_text(
            f"home = {self.executable.parent}\ninclude-system-site-packages = false\n"
        )
        if base_environment:
            _add_base_site_directory(site_packages, str(self.get_site_packages(base_environment)))
        return site_packages

    def link_libraries(self, directory: Path, site_packages: Path) -> None:
        """Create `directory` for LD_LIBRARY_PATH.

        Libraries that a wheel bundles are omitted, to avoid shadowing them.
        """
        directory.mkdir()
        for name in _SYSTEM_LIBRARIES:
            if not any(site_packages.glob(f"*/lib/{name}")):
                (directory / name).symlink_to(self.prefix / "lib" / name)

    def compile_bytecode(self, installer: Installer, directory: Path) -> None:
        """Compile `directory` without importing it, since a read-only toolchain cannot cache bytecode later."""
        options = (
            "-I",
            "-S",
            "-W",
            "ignore",
            "-m",
            "compileall",
            "-qq",
            "-j",
            str(min(os.process_cpu_count() or 1, _MAX_COMPILER_COUNT)),
            "-x",
            _EXCLUDED_PATH_PATTERN,
        )
        execution = installer.run_in_sandbox(
            Command((str(self.executable), *options, str(directory))), [self.prefix]
        )
        # Exit code 1 without output only means that a file has syntax for another Python version.
        if execution.status.code not in (0, 1) or execution.output.strip():
            raise CouldNotRunError(
                f"Python 3.{self.minor} could not compile its packages ({execution.status}).",
                execution.output,
            )


@dataclass(frozen=True)
class WindowsPythonInstallation(PythonInstallation):
    """A Windows Python. Its environment is a user site, since a Windows venv needs a launcher that old Pythons
    lack.
    """

    def get_interpreter(self, environment: Path) -> Path:
        return self.prefix / "python.exe"

    def list_program_directories(self, environment: Path) -> tuple[Path, ...]:
        return (self.prefix, self.prefix / "Library/bin", environment / "Library/bin")

    def build_variables(self, environment: Path) -> dict[str, str]:
        return {"PYTHONUSERBASE": to_windows_path(environment)}

    def get_site_packages(self, environment: Path) -> Path:
        return environment / f"Python3{self.minor}/site-packages"

    def create_environment(self, directory: Path, base_environment: Path | None = None) -> Path:
        site_packages = self.get_site_packages(directory)
        site_packages.mkdir(parents=True)
        # Frameworks load the DLLs of Intel's wheels from this directory.
        (directory / "Library").symlink_to(self.get_site_packages(base_environment or directory) / "Library")
        if base_environment:
            _add_base_site_directory(site_packages, to_windows_path(self.get_site_packages(base_environment)))
        return site_packages

    def link_libraries(self, directory: Path, site_packages: Path) -> None:
        """Do nothing: Microsoft's runtime DLLs are beside the interpreter, where Windows searches first."""

    def compile_bytecode(self, installer: Installer, directory: Path) -> None:
        """Compile with the Linux interpreter, since bytecode is platform-independent."""
        install_python(installer, self.minor, "linux").compile_bytecode(installer, directory)


def _add_base_site_directory(site_packages: Path, base_site_packages: str) -> None:
    # .pth files are read in name order, so the `~` prefix gives the base environment the lowest precedence.
    (site_packages / "~base.pth").write_text(f"import site; site.addsitedir({base_site_packages!a})\n")


def install_python(installer: Installer, minor: int, system: System) -> PythonInstallation:
    name, spec = f"Python 3.{minor}", f"python 3.{minor}.* *_cp{'ython' if minor < 13 else f'3{minor}'}"
    if system == "windows":
        specs = [spec, "ucrt", "vc14_runtime"]
        return WindowsPythonInstallation(
            ensure_conda_environment(installer, f"{name} for Windows", specs, CONDA_PLATFORM), minor
        )
    return PythonInstallation(
        ensure_conda_environment(installer, name, [spec, "libstdcxx-ng", "libgomp"]), minor
    )
