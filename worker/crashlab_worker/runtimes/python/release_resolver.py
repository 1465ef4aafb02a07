"""Queries the package indexes for the wheel and Python version that match a release request."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import timedelta

from packaging.requirements import Requirement
from packaging.version import Version

from crashlab.domain.case import System
from crashlab.domain.gpus import GpuSpec
from crashlab.primitives.errors import CouldNotRunError, InvalidInputError
from crashlab.runtimes.python.releases import GPU_BUILD, MIN_PYTHON_MINOR, NIGHTLY
from crashlab_worker.runtimes.python.build_labels import filter_nightlies, select_cuda_build
from crashlab_worker.runtimes.python.framework import PythonFramework
from crashlab_worker.runtimes.python.releases import ReleaseRequest, ResolvedRelease, WheelRelease
from crashlab_worker.runtimes.python.versions import (
    find_release,
    list_final_versions,
    parse_nightly_date,
    parse_version,
    rank_python_minors,
)
from crashlab_worker.toolchains.index_client import Wheel, list_wheels
from crashlab_worker.toolchains.indexes import PackageIndexes
from crashlab_worker.toolchains.wheels import filter_matching_wheels, get_first_upload_date

# Dependencies uploaded this long after a release still count as contemporary, such as its extension packages.
DEPENDENCY_WINDOW = timedelta(days=21)


def _filter_installable(wheels: list[Wheel], system: System) -> list[Wheel]:
    return [wheel for wheel in wheels if max(wheel.get_python_minors(system), default=0) >= MIN_PYTHON_MINOR]


def query_released_versions(indexes: PackageIndexes, framework: PythonFramework) -> list[str]:
    wheels = _filter_installable(list_wheels(indexes, framework.distribution_info.distribution), "linux")
    if not wheels:
        raise _build_no_wheels_error(framework.distribution_info.distribution, "linux")
    return [
        str(version) for version in list_final_versions(wheel.version for wheel in wheels if not wheel.yanked)
    ]


def query_release(
    indexes: PackageIndexes, framework: PythonFramework, request: ReleaseRequest, gpus: Sequence[GpuSpec]
) -> ResolvedRelease:
    """Return the release that best matches `request`. A CUDA build must run on all `gpus`."""
    request = _apply_build_label(framework, request)
    distribution = _select_distribution(framework, request)
    wheels_by_distribution = {distribution: list_wheels(indexes, distribution)}
    requested_version = parse_version(request.version)
    if request.version == NIGHTLY or (requested_version and requested_version.is_devrelease):
        nightly = framework.distribution_info.nightly
        if nightly != framework.distribution_info.distribution:
            wheels_by_distribution[nightly] = list_wheels(indexes, nightly)
    installable_wheels = {
        (name, wheel)
        for name, wheels in wheels_by_distribution.items()
        for wheel in _filter_installable(wheels, request.system)
        if not wheel.yanked or wheel.version == requested_version
    }
    if not installable_wheels:
        raise _build_no_wheels_error(distribution, request.system)
    listed_wheels = [wheel for wheels in wheels_by_distribution.values() for wheel in wheels]
    published_wheels = (
        listed_wheels
        if len(wheels_by_distribution) > 1
        else [*listed_wheels, *_list_default_wheels(indexes, framework, distribution)]
    )
    version, reason = _select_version(
        framework,
        request,
        {wheel.version for _, wheel in installable_wheels},
        {wheel.version for wheel in published_wheels},
        gpus,
    )
    distribution = next(name for name, wheel in installable_wheels if wheel.version == version)
    wheels = [wheel for _, wheel in installable_wheels if wheel.version == version]
    python = _select_python_minor(indexes, wheels, request)
    same_version_wheels = [wheel for wheel in listed_wheels if wheel.version.public == version.public]
    release_date = get_first_upload_date(
        wheel for wheel in same_version_wheels if wheel.is_compatible(python, request.system)
    ) or parse_nightly_date(version)
    as_of = (release_date + DEPENDENCY_WINDOW).isoformat() if release_date else None
    release = WheelRelease(distribution, str(version), python, request.system, as_of)
    return ResolvedRelease(release, request.version, reason, is_exact=version == requested_version)


def _select_version(
    framework: PythonFramework,
    request: ReleaseRequest,
    installable_wheels: set[Version],
    listed_wheels: set[Version],
    gpus: Sequence[GpuSpec],
) -> tuple[Version, str | None]:
    """Return the version to run, with its build label, and the reason if it differs from the requested one."""
    requested_version = parse_version(request.version)
    label = (
        requested_version.local
        if requested_version
        else None
        if framework.distribution_info.builds
        else request.build
    )
    labelled_nightlies = {
        version
        for version in installable_wheels
        if version.is_devrelease and label and version.local == label
    }
    if labelled_nightlies:
        candidates = {
            version for version in installable_wheels if not version.is_devrelease
        } | labelled_nightlies
    else:
        candidates = filter_nightlies(framework, installable_wheels, request.cuda, gpus)
    version, reason = find_release(
        framework, request.version, candidates or installable_wheels, listed_wheels
    )
    if request.version == NIGHTLY and label not in (None, version.local):
        reason = f"no configured index has a newer {label} nightly"
    if not request.cuda:
        return version, reason
    version, build_reason = select_cuda_build(framework, version, installable_wheels, gpus)
    return version, ", and ".join(filter(None, (reason, build_reason))) or None


def _list_default_wheels(
    indexes: PackageIndexes, framework: PythonFramework, distribution: str
) -> list[Wheel]:
    default_distribution = framework.distribution_info.distribution
    return [] if distribution == default_distribution else list_wheels(indexes, default_distribution)


def _apply_build_label(framework: PythonFramework, request: ReleaseRequest) -> ReleaseRequest:
    """Append the requested build to the version as a local label, unless builds are separate distributions."""
    builds = framework.distribution_info.builds
    if request.build is None or request.build in builds:
        return request
    if builds:
        raise InvalidInputError(
            "build", f"{framework.title} has no build {request.build}; use {' or '.join(builds)}"
        )
    # The default wheel is the GPU build.
    if request.build == GPU_BUILD:
        return replace(request, build=None)
    if request.version == NIGHTLY:
        return request
    requested_version = parse_version(request.version)
    if requested_version is None or requested_version.local not in (None, request.build):
        raise InvalidInputError(
            "build", f"{request.build} requires a matching version, as in 2.1.0+{request.build}"
        )
    return replace(request, version=f"{requested_version.public}+{request.build}")


def _select_distribution(framework: PythonFramework, request: ReleaseRequest) -> str:
    distribution_info, requested_version = framework.distribution_info, parse_version(request.version)
    default_supports_gpu = framework.first_cuda_version and (
        not requested_version or requested_version >= Version(framework.first_cuda_version)
    )
    if request.build == "cpu" and request.cuda:
        raise InvalidInputError("build", "the cpu build cannot run on device cuda")
    build = request.build or ("gpu" if request.cuda and not default_supports_gpu else "")
    # If the default distribution supports GPUs, the `gpu` distribution is the same build or an empty stub.
    if build == "gpu" and default_supports_gpu:
        return distribution_info.distribution
    return distribution_info.builds.get(build, distribution_info.distribution)


def _select_python_minor(indexes: PackageIndexes, wheels: list[Wheel], request: ReleaseRequest) -> int:
    supported_minors = {
        minor
        for wheel in wheels
        for minor in wheel.get_python_minors(request.system)
        if minor >= MIN_PYTHON_MINOR
    }
    if request.python is not None:
        later_minors = (minor for minor in supported_minors if minor > request.python)
        has_wheel = any(wheel.is_compatible(request.python, request.system) for wheel in wheels)
        return request.python if has_wheel else min(later_minors, default=max(supported_minors))
    requirements = [Requirement(package) for package in request.packages]
    listings = [
        filter_matching_wheels(requirement, list_wheels(indexes, requirement.name))
        for requirement in requirements
    ]

    def count_missing_wheels(minor: int) -> int:
        return sum(
            not any(wheel.is_compatible(minor, request.system) for wheel in listing) for listing in listings
        )

    return min(rank_python_minors(supported_minors), key=count_missing_wheels)


def _build_no_wheels_error(distribution: str, system: System) -> CouldNotRunError:
    return CouldNotRunError(
        f"No package index has a wheel of {distribution} for {system.title()} on this kind of machine; "
        "check pip's and uv's settings, and python_indexes."
    )
