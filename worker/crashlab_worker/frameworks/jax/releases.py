"""Pairs a release of jax with its jaxlib, whose wheels determine the Python version."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from packaging.version import Version

from crashlab.frameworks.jax.releases import DISTRIBUTION
from crashlab.frameworks.jax.spec import JaxSpec
from crashlab.primitives.errors import CouldNotRunError
from crashlab.settings.schema import Settings
from crashlab_worker.runtimes.python.framework import Companion, PythonFramework
from crashlab_worker.runtimes.python.releases import find_nightly_index
from crashlab_worker.runtimes.python.versions import find_release, list_final_versions, parse_version
from crashlab_worker.toolchains.index_cache import NO_EXPIRY, ONE_DAY_SECONDS, get_cached_value
from crashlab_worker.toolchains.indexes import PackageIndexes
from crashlab_worker.toolchains.installer import Installer
lazy from crashlab_worker.toolchains.index_client import list_wheels

FRAMEWORK = PythonFramework(
    spec=JaxSpec(),
    runner_directory=Path(__file__).with_name("runner"),
    distribution_info=DISTRIBUTION,
    companions=(Companion("jaxlib", lambda version: version.base_version),),
)


@dataclass(frozen=True)
class ReleasePair:
    jax: str
    jaxlib: str
    # Why `jax` differs from the requested version, or None.
    reason: str | None


def resolve_release_pair(installer: Installer, version: str | None, is_cuda: bool = False) -> ReleasePair:
    """Return the jax and jaxlib versions for `version`. Raises InvalidInputError if it was never released."""

    def query_indexes() -> tuple[Any, float]:
        requested_version = parse_version(version)
        jaxlib_by_jax, listed_versions = _list_pairs(PackageIndexes(installer, links), requested_version)
        jax, reason = find_release(FRAMEWORK, version, jaxlib_by_jax.keys(), listed_versions)
        return [
            str(jax),
            str(jaxlib_by_jax[jax]),
            reason,
        ], NO_EXPIRY if jax == requested_version else ONE_DAY_SECONDS

    nightly_index = find_nightly_index(installer, FRAMEWORK, version, is_cuda)
    links = nightly_index.list_pages() if nightly_index else ()
    key = ["jax", "pair", version, Settings.load().python_indexes, *links]
    return ReleasePair(*get_cached_value(installer, key, query_indexes))


def list_releases(installer: Installer) -> list[str]:
    """Return the installable final releases, oldest first."""

    def query_indexes() -> tuple[Any, float]:
        return [
            str(version) for version in list_final_versions(_list_pairs(PackageIndexes(installer), None)[0])
        ], ONE_DAY_SECONDS

    key = ["jax", "releases", Settings.load().python_indexes]
    return list(get_cached_value(installer, key, query_indexes))


def _list_pairs(
    indexes: PackageIndexes, requested_version: Version | None
) -> tuple[dict[Version, Version], set[Version]]:
    """Return the jaxlib version for each installable jax version, and all listed versions.

    A yanked wheel counts only if its version is `requested_version`.
    """
    jax_wheels, jaxlib_wheels = list_wheels(indexes, "jax"), list_wheels(indexes, "jaxlib")
    jax_versions, jaxlib_versions = (
        {wheel.version for wheel in wheels if not wheel.yanked or wheel.version == requested_version}
        for wheels in (jax_wheels, [wheel for wheel in jaxlib_wheels if wheel.get_python_minors("linux")])
    )
    jaxlib_by_jax = {
        jax: jaxlib for jax in jax_versions if (jaxlib := find_matching_jaxlib(jax, jaxlib_versions))
    }
    if not jaxlib_by_jax:
        raise CouldNotRunError(
            "No package index has wheels of jax and jaxlib for this kind of machine; "
            "check pip's and uv's settings, and python_indexes."
        )
    return jaxlib_by_jax, {wheel.version for wheel in (*jax_wheels, *jaxlib_wheels)}


def find_matching_jaxlib(jax: Version, jaxlib_versions: set[Version]) -> Version | None:
    """Return the newest compatible version in `jaxlib_versions`, or None.

    A patch release of jax may reuse the previous jaxlib, as 0.5.2 does 0.5.1. It never accepts a newer one.
    """
    candidates = (
        jaxlib
        for jaxlib in jaxlib_versions
        if jaxlib <= jax
        and (jaxlib.major, jaxlib.minor) == (jax.major, jax.minor)
        and jax.micro - jaxlib.micro <= 1
        and jaxlib.is_prerelease <= jax.is_prerelease
    )
    return max(candidates, default=None)
