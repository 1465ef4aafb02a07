"""Installs the Python environment that a case runs in.

A release and its dependencies form one virtual environment, shared by all runs of that release. A case's
packages go into a second, overlay environment, so that they are never visible to a run that did not request
them.
"""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from crashlab.domain.case import Case
from crashlab.primitives.errors import CouldNotRunError
from crashlab.runtimes.python.releases import GPU_BUILD
from crashlab_worker.runtimes.python.framework import PythonFramework
from crashlab_worker.runtimes.python.interpreters import PythonInstallation, install_python
from crashlab_worker.runtimes.python.project_indexes import open_indexes
from crashlab_worker.runtimes.python.release_toolchains import ReleaseToolchain, select_labelled_build
from crashlab_worker.runtimes.python.releases import (
    ReleaseRequest,
    ResolvedRelease,
    find_nightly_index,
    resolve_release,
)
from crashlab_worker.toolchains.conda import ensure_conda_environment
from crashlab_worker.toolchains.index_cache import NO_EXPIRY, get_cached_value
from crashlab_worker.toolchains.installer import Installer
lazy from crashlab_worker.runtimes.python.dependency_resolver import resolve_added_pins
lazy from crashlab_worker.runtimes.python.shared_distributions import install_distributions
lazy from crashlab_worker.toolchains.wheels import ResolutionConstraints, WheelTarget


@dataclass(frozen=True)
class PythonEnvironment:
    """An interpreter with the mounts, search paths and variables that it needs in a sandbox."""

    executable: Path
    version: str
    runtime: str
    mounts: tuple[Path, ...]
    # The base installation, or None for an interpreter that the operator registered.
    python: PythonInstallation | None = None
    program_directories: tuple[Path, ...] = ()
    library_directories: tuple[Path, ...] = ()
    variables: Mapping[str, str] = field(default_factory=dict)
    packages: tuple[str, ...] = ()
    differences: tuple[str, ...] = ()
    # These are the fields of `LaunchSpec`.
    build: str | None = None
    replaced_build: str | None = None
    index_url: str | None = None


def install_environment(
    installer: Installer, framework: PythonFramework, case: Case, packages: Sequence[str]
) -> PythonEnvironment:
    """Return the environment for the release that `case` requests plus `packages`, installing what is missing."""
    request = ReleaseRequest.from_case(case)
    resolved_release = resolve_release(installer, framework, request)
    python = install_python(installer, resolved_release.release.python, resolved_release.release.system)
    nightly_index = find_nightly_index(installer, framework, request.version, request.cuda)
    default_build = ReleaseToolchain(installer, framework, resolved_release, request, python, nightly_index)
    if labelled_build := select_labelled_build(default_build):
        assert labelled_build.project_index
        try:
            return _build_environment(labelled_build, packages)
        except CouldNotRunError as error:
            # Otherwise the failure is caused by `packages`, and the default build would repeat it.
            if labelled_build.read_record() and labelled_build.project_index.is_reachable():
                raise
            labelled_build.project_index.record_failure()
            installer.progress.report(f"Using the default build of {framework.title} instead. {error}")
    return _build_environment(default_build, packages)


def _build_environment(toolchain: ReleaseToolchain, packages: Sequence[str]) -> PythonEnvironment:
    installer, python, release = toolchain.installer, toolchain.python, toolchain.release
    base_directory = toolchain.ensure_installed()
    record = toolchain.read_record()
    assert record
    added_pins = _get_added_pins(toolchain, record["terms"], packages)
    top_directory = (
        _ensure_overlay_directory(toolchain, added_pins, base_directory) if added_pins else base_directory
    )
    cuda_prefixes = [
        ensure_conda_environment(installer, "CUDA libraries", specs)
        for specs in [record["cuda_libraries"]]
        if specs
    ]
    return PythonEnvironment(
        executable=python.get_interpreter(top_directory),
        version=release.version.partition("+")[0] if toolchain.is_substitute else release.version,
        build=toolchain.build,
        replaced_build=GPU_BUILD if toolchain.is_substitute else None,
        index_url=toolchain.project_index.public_url if toolchain.project_index else None,
        runtime=f"3.{release.python}",
        mounts=tuple(dict.fromkeys([python.prefix, base_directory, top_directory, *cuda_prefixes])),
        python=python,
        program_directories=python.list_program_directories(top_directory),
        variables=python.build_variables(top_directory),
        library_directories=(base_directory / "lib/native", *(prefix / "lib" for prefix in cuda_prefixes)),
        packages=tuple(
            f"{name}=={version}" for name, version in (record["terms"]["preferred"] | added_pins).items()
        ),
        differences=(
            *_describe_differences(toolchain.resolved_release, toolchain.request, record["label"]),
            *record["differences"],
        ),
    )


def _describe_differences(
    resolved_release: ResolvedRelease, request: ReleaseRequest, label: str | None
) -> list[str]:
    release, differences = resolved_release.release, []
    # A wheel without a label may be the requested build: the 2.0.0 wheel can report itself as 2.0.0+cu117.
    if resolved_release.reason and (label is None or resolved_release.requested_version != label):
        differences.append(f"it ran on {label or release.version}, as {resolved_release.reason}")
    if request.python not in (None, release.python):
        differences.append(
            f"it ran on Python 3.{release.python}, as this release has no wheel for 3.{request.python}"
        )
    return differences


def _get_added_pins(
    toolchain: ReleaseToolchain, constraints: dict[str, Any], packages: Sequence[str]
) -> dict[str, str]:
    def query_indexes() -> tuple[Any, float]:
        indexes = open_indexes(toolchain.installer, toolchain.project_index)
        pins = resolve_added_pins(
            indexes,
            toolchain.framework,
            toolchain.release,
            ResolutionConstraints(**constraints),
            missing_packages,
        )
        return pins, NO_EXPIRY

    missing_packages = sorted(package for package in packages if package not in constraints["preferred"])
    key = [asdict(toolchain.release), constraints, missing_packages]
    return dict(get_cached_value(toolchain.installer, key, query_indexes)) if missing_packages else {}


def _ensure_overlay_directory(
    toolchain: ReleaseToolchain, pins: dict[str, str], base_directory: Path
) -> Path:
    installer, python, release = toolchain.installer, toolchain.python, toolchain.release

    def populate_directory(directory: Path) -> None:
        site_packages = python.create_environment(directory, base_environment=base_directory)
        indexes = open_indexes(installer, toolchain.project_index)
        install_distributions(indexes, WheelTarget(release.python, release.system), pins, site_packages)
        python.compile_bytecode(installer, site_packages)

    return installer.ensure_toolchain(
        f"packages for {release.distribution} {release.version}", [base_directory, pins], populate_directory
    )
