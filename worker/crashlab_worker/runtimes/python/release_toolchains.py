"""The toolchain of one build of a release, and the choice between its default build and a labelled one."""

import json
from contextlib import suppress
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any
lazy from concurrent.futures import ThreadPoolExecutor

from crashlab.runtimes.python.releases import CPU_BUILD, GPU_BUILD
from crashlab_worker.runtimes.python.framework import PythonFramework
from crashlab_worker.runtimes.python.interpreters import RELEASE_RECORD_FILE, PythonInstallation
from crashlab_worker.runtimes.python.project_indexes import ProjectIndex, get_project_index, open_indexes
from crashlab_worker.runtimes.python.releases import ReleaseRequest, ResolvedRelease, WheelRelease
from crashlab_worker.toolchains.installer import Installer
lazy from crashlab_worker.runtimes.python.dependency_resolver import install_dependencies
lazy from crashlab_worker.runtimes.python.shared_distributions import install_distributions
lazy from crashlab_worker.toolchains.wheels import WheelTarget


@dataclass(frozen=True)
class ReleaseToolchain:
    """A virtual environment with a release and its dependencies, which may not be installed yet."""

    installer: Installer
    framework: PythonFramework
    resolved_release: ResolvedRelease
    request: ReleaseRequest
    python: PythonInstallation
    project_index: ProjectIndex | None
    # Whether this is the CPU build in place of a larger one that `request` asks for.
    is_substitute: bool = False

    @property
    def release(self) -> WheelRelease:
        return self.resolved_release.release

    @property
    def build(self) -> str | None:
        """The value of `LaunchSpec.build`."""
        if self.is_substitute:
            return CPU_BUILD
        is_default_build = self.request.build == GPU_BUILD and self.framework.distribution_info.builds_index
        return None if is_default_build else self.request.build

    def read_record(self) -> dict[str, Any] | None:
        """Return the record of `install_dependencies`, or None if this toolchain is not installed."""
        if directory := self.installer.find_toolchain(*self._get_key()):
            with suppress(FileNotFoundError):
                return dict(json.loads((directory / RELEASE_RECORD_FILE).read_bytes()))
        return None

    def ensure_installed(self) -> Path:
        return self.installer.ensure_toolchain(*self._get_key(), self._populate_directory)

    def _get_key(self) -> tuple[str, list[Any]]:
        """Return the toolchain's name and identity."""
        framework = self.framework
        return f"{framework.title} {self.release.version}", [
            asdict(self.release),
            self.request.cuda,
            self.python.prefix,
            framework.extra_requirements,
            framework.distribution_info.bounds,
        ]

    def _populate_directory(self, directory: Path) -> None:
        release, site_packages = self.release, self.python.create_environment(directory)
        indexes, target = (
            open_indexes(self.installer, self.project_index),
            WheelTarget(release.python, release.system),
        )
        install_distributions(indexes, target, {release.distribution: release.version}, site_packages)
        with ThreadPoolExecutor(1, "bytecode") as pool:
            # Half of the bytecode is the framework's own, so it is compiled while the dependencies download. The
            # second pass skips it, and repeats any failure. A Windows build would start a nested install.
            if release.system == "linux" and (package := site_packages / self.framework.module).is_dir():
                pool.submit(self.python.compile_bytecode, self.installer, package)
            record = install_dependencies(indexes, self.framework, release, self.request.cuda, site_packages)
        self.python.link_libraries(directory / "lib/native", site_packages)
        self.python.compile_bytecode(self.installer, site_packages)
        (directory / RELEASE_RECORD_FILE).write_text(json.dumps(record))


def select_labelled_build(default_build: ReleaseToolchain) -> ReleaseToolchain | None:
    """Return the build from the project's index that a CPU case uses instead of `default_build`, or None.

    That is the requested label if the case asks for it with `build`, and otherwise the CPU build. A build that is
    already installed is preferred to one that is not.
    """
    request, resolved_release, release = (
        default_build.request,
        default_build.resolved_release,
        default_build.release,
    )
    if request.cuda or "+" in release.version or not default_build.framework.distribution_info.builds_index:
        return None
    requested_version, _, requested_label = (resolved_release.requested_version or "").partition("+")
    if requested_version != release.version:
        requested_label = ""
    is_substitute = requested_label != CPU_BUILD and request.build in (None, CPU_BUILD)
    label = CPU_BUILD if is_substitute else requested_label
    # The default wheel for Windows has no GPU libraries.
    if not label or (label == CPU_BUILD and release.system == "windows"):
        return None
    if not (index := get_project_index(default_build.installer, default_build.framework, "builds", label)):
        return None
    labelled_release = replace(release, version=f"{release.version}+{label}")
    # If only the label was unavailable, this build has it, or `LaunchSpec.build` shows the substitute.
    reason = None if requested_label else resolved_release.reason
    labelled_build = replace(
        default_build,
        resolved_release=replace(resolved_release, release=labelled_release, reason=reason),
        project_index=index,
        is_substitute=is_substitute,
    )
    if labelled_build.read_record():
        return labelled_build
    default_record = default_build.read_record()
    if default_record and (is_substitute or default_record["label"] == labelled_release.version):
        return None
    return (
        labelled_build if index.has_wheel(labelled_release.version, release.python, release.system) else None
    )
