"""Selects and installs a JDK from conda-forge."""

from dataclasses import dataclass
from pathlib import Path

from crashlab.domain.case import System
from crashlab_worker.runtimes.wine.installation import CONDA_PLATFORM, Wine
from crashlab_worker.toolchains.conda import ensure_conda_environment
from crashlab_worker.toolchains.installer import Installer

# The LTS releases, which remain available on conda-forge.
_JDK_VERSIONS: dict[System, tuple[int, ...]] = {"linux": (8, 11, 17, 21, 25), "windows": (17, 21)}


@dataclass(frozen=True)
class Jdk:
    version: str
    # The directory of the conda environment.
    prefix: Path
    # Set for a Windows JDK.
    wine: Wine | None = None

    @property
    def home(self) -> Path:
        return self.prefix / ("Library/lib/jvm" if self.wine else "lib/jvm")

    def get_executable(self, name: str) -> str:
        return str(self.home / "bin" / f"{name}.exe" if self.wine else self.prefix / "bin" / name)

    def find_base_archives(self) -> list[Path]:
        """Return the archives that list the classes of `java.base`."""
        archives = [*self.prefix.glob("jre/lib/rt.jar"), *self.home.glob("jmods/java.base.jmod")]
        # Since JDK 24, a JDK may have no jmods.
        return archives or [self.home / "lib/ct.sym"]


def select_jdk_version(requested_version: str, min_version: int, system: System = "linux") -> str:
    """Return the first available version from both `requested_version` and `min_version`, or else the newest."""
    versions = _JDK_VERSIONS[system]
    return str(
        next(
            (version for version in versions if version >= max(int(requested_version), min_version)),
            versions[-1],
        )
    )


def install_jdk(installer: Installer, version: str, wine: Wine | None = None) -> Jdk:
    """Install the Linux JDK `version`, or with `wine` the Windows one. Raises CouldNotRunError."""
    title, spec = f"JDK {version}", f"openjdk {version}.*"
    if wine:
        return Jdk(
            version, ensure_conda_environment(installer, f"{title} for Windows", [spec], CONDA_PLATFORM), wine
        )
    # JNI libraries need the C++ runtime and OpenMP, which a minimal image lacks.
    return Jdk(version, ensure_conda_environment(installer, title, [spec, "libstdcxx", "libgomp"]))
