"""Resolves the versions of a release's dependencies and of the packages that a case adds."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, replace
from datetime import date
from importlib.metadata import distributions
from pathlib import Path
from typing import Any

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name
from packaging.version import Version

from crashlab.primitives.errors import CouldNotRunError
from crashlab.runtimes.python.packages import get_package_name
from crashlab_worker.runtimes.python.framework import PythonFramework
from crashlab_worker.runtimes.python.release_resolver import DEPENDENCY_WINDOW
from crashlab_worker.runtimes.python.releases import WheelRelease
from crashlab_worker.runtimes.python.shared_distributions import install_distributions
from crashlab_worker.toolchains import wheels
from crashlab_worker.toolchains.indexes import PackageIndexes
from crashlab_worker.toolchains.wheels import ResolutionConstraints, WheelTarget

# Packages that are limited to versions older than the framework release, since later versions often break that
# release.
_ABI_SENSITIVE_PACKAGES = ("numpy", "protobuf")


def install_dependencies(
    indexes: PackageIndexes, framework: PythonFramework, release: WheelRelease, is_cuda: bool, directory: Path
) -> dict[str, Any]:
    """Install the dependencies of `release`, the only distribution in `directory`. Return a record of them."""
    target = WheelTarget(release.python, release.system)
    release_pin = {release.distribution: release.version}
    excluded_packages = () if is_cuda else framework.cuda_only_requirements
    declared_requirements = map(Requirement, next(iter(distributions(path=[str(directory)]))).requires or [])
    dependencies = [
        Requirement(f"{requirement.name}[{','.join(requirement.extras)}]{requirement.specifier}")
        for requirement in declared_requirements
        if target.needs_requirement(requirement, framework.cuda_extras if is_cuda else ())
        and canonicalize_name(requirement.name) not in excluded_packages
    ]
    constraints = ResolutionConstraints(
        as_of=release.as_of,
        exempt={**_get_abi_cutoff_dates(release), release.distribution: None},
        bounds=[
            bound
            for bounds in _find_applicable_rows(release, framework.distribution_info.bounds)
            for bound in bounds
        ],
        substitutes=dict.fromkeys(excluded_packages),
    )
    # Pinning the release prevents an extra requirement that depends on it from installing another version.
    requirements = [*map(str, dependencies), *framework.extra_requirements]
    constraints = replace(
        constraints, bounds=[*constraints.bounds, f"{release.distribution}==={release.version}"]
    )
    try:
        pins = wheels.resolve_as_of(indexes, target, requirements, constraints)
    except CouldNotRunError as error:
        if not wheels.is_conflict(error):
            raise
        constraints = wheels.relax_for_source_releases(indexes, target, dependencies, constraints)
        pins = wheels.resolve_requirements(indexes, target, requirements, constraints)
    pins.pop(release.distribution, None)
    install_distributions(indexes, target, pins, directory)
    return {
        "terms": asdict(replace(constraints, preferred=pins | release_pin)),
        "label": _read_build_label(framework, directory),
        "cuda_libraries": next(_find_applicable_rows(release, framework.cuda_libraries), ())
        if is_cuda
        else (),
        "differences": [
            _describe_substitution(requirement, constraints.substitutes[name])
            for requirement in dependencies
            if (name := canonicalize_name(requirement.name)) in constraints.substitutes
        ],
    }


def _get_abi_cutoff_dates(release: WheelRelease) -> dict[str, str]:
    cutoff_date = release.as_of and date.fromisoformat(release.as_of) - DEPENDENCY_WINDOW
    return dict.fromkeys(_ABI_SENSITIVE_PACKAGES, cutoff_date.isoformat()) if cutoff_date else {}


def _find_applicable_rows(
    release: WheelRelease, table: Mapping[str, tuple[str, ...]]
) -> Iterator[tuple[str, ...]]:
    """Yield the rows of `table` whose key, an exclusive upper bound, is above the version of `release`."""
    version = Version(Version(release.version).base_version)
    return (row for end_version, row in table.items() if version < Version(end_version))


def _read_build_label(framework: PythonFramework, directory: Path) -> str | None:
    """Return the framework's `__version__`, which may have a build label that the wheel's name lacks."""
    if not framework.version_file or not (directory / framework.version_file).is_file():
        return None
    match = re.search(
        r"^__version__ = ['\"](.+)['\"]", (directory / framework.version_file).read_text(), re.MULTILINE
    )
    return match[1] if match else None


def _describe_substitution(requirement: Requirement, version: str | None) -> str:
    substitution = f"with {requirement.name} {version}" if version else f"without {requirement.name}"
    return f"it ran {substitution}, as {requirement} has no wheel"


def resolve_added_pins(
    indexes: PackageIndexes,
    framework: PythonFramework,
    release: WheelRelease,
    constraints: ResolutionConstraints,
    packages: Sequence[str],
) -> dict[str, str]:
    """Return the pins that `packages` add to or change in a release that was installed under `constraints`."""
    target = WheelTarget(release.python, release.system)
    info = framework.distribution_info
    # A nightly needs the nightlies of its project's other distributions, which have no upload dates.
    nightly_names = set(info.project_distributions if Version(release.version).is_devrelease else ())
    packages = [f"{package}>=0.dev0" if package in nightly_names else package for package in packages]
    requirements = [Requirement(package) for package in packages]
    as_of = constraints.as_of
    exempt = {
        name: cutoff_date
        for name, cutoff_date in constraints.exempt.items()
        if name not in _ABI_SENSITIVE_PACKAGES
    }
    for requirement, listing in zip(
        requirements, wheels.list_compatible_wheels(indexes, target, requirements), strict=True
    ):
        matching_wheels = wheels.filter_matching_wheels(requirement, listing)
        if not matching_wheels:
            available_versions = ", ".join(map(str, sorted({wheel.version for wheel in listing})[-3:]))
            raise CouldNotRunError(
                f"{requirement} has no wheel for Python 3.{release.python}, and packages are never built from source"
                + (f"; {available_versions} have one." if available_versions else ".")
            )
        first_upload_date = wheels.get_first_upload_date(matching_wheels)
        exempt.pop(requirement.name, None)
        if first_upload_date is None or requirement.name in nightly_names:
            exempt[requirement.name] = None
        elif as_of and first_upload_date.isoformat() > as_of:
            as_of = (first_upload_date + DEPENDENCY_WINDOW).isoformat()
    package_names = set(map(get_package_name, packages))
    # A package that requires the default distribution would install the framework again, over a variant of it.
    substitutes = {**constraints.substitutes, **dict.fromkeys({info.distribution} - {release.distribution})}
    amended_constraints = replace(
        constraints,
        as_of=as_of,
        exempt=exempt,
        bounds=[bound for bound in constraints.bounds if get_package_name(bound) not in package_names],
        substitutes={name: version for name, version in substitutes.items() if name not in package_names},
    )
    pins = wheels.resolve_requirements(
        indexes, target, [f"{release.distribution}==={release.version}", *packages], amended_constraints
    )
    changed_pins = {
        name: version for name, version in pins.items() if constraints.preferred.get(name) != version
    }
    labelled_names = {get_package_name(package) for package in packages if "+" in package}
    return {
        name: version if name in labelled_names else _match_build_label(indexes, release, name, version)
        for name, version in changed_pins.items()
    }


def _match_build_label(indexes: PackageIndexes, release: WheelRelease, name: str, pin: str) -> str:
    """Return `pin` with the build label of `release`, if such a wheel exists.

    uv selects the highest label on any index, but a package built for +cu126 fails to import with +cu130.
    """
    label, pinned_version = Version(release.version).local, Version(pin)
    if pinned_version.local == label:
        return pin
    labelled_version = Version(f"{pinned_version.public}+{label}" if label else pinned_version.public)
    [listing] = wheels.list_compatible_wheels(
        indexes, WheelTarget(release.python, release.system), [Requirement(name)]
    )
    return str(labelled_version) if any(wheel.version == labelled_version for wheel in listing) else pin
