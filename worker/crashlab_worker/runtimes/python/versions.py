"""Matches a requested version to a release and ranks Python versions, without network access."""

import re
from collections.abc import Collection, Iterable
from contextlib import suppress
from datetime import date

from packaging.version import InvalidVersion, Version

from crashlab.primitives.errors import InvalidInputError
from crashlab.runtimes.python.releases import NIGHTLY
from crashlab_worker.runtimes.python.framework import PythonFramework

# Older Python versions lack features that scripts commonly use, so they rank last.
_MIN_PREFERRED_PYTHON_MINOR = 8


def parse_version(text: str | None) -> Version | None:
    with suppress(InvalidVersion):
        return Version(text or "")
    return None


def parse_nightly_date(version: Version) -> date | None:
    with suppress(ValueError):
        return date.fromisoformat(str(version.dev)[:8])
    return None


def list_final_versions(versions: Iterable[Version]) -> list[Version]:
    return sorted({version for version in versions if not (version.is_prerelease or version.local)})


def find_release(
    framework: PythonFramework,
    requested_text: str | None,
    installable_versions: Collection[Version],
    listed_versions: Collection[Version],
) -> tuple[Version, str | None]:
    """Return the version to run, and the reason if it differs from `requested_text`.

    `installable_versions` have a wheel for this machine, and `listed_versions` for any machine. Raises
    InvalidInputError if the version was never released.
    """
    released_versions = list_final_versions(installable_versions) or sorted(installable_versions)
    if requested_text is None:
        return released_versions[-1], None
    if requested_text == NIGHTLY:
        newest_version = max(
            version
            for version in installable_versions
            if version.is_devrelease or version in released_versions
        )
        return (
            newest_version,
            None if newest_version.is_devrelease else "no configured index has a newer nightly",
        )
    series = re.fullmatch(r"(\d{1,6}(?:\.\d{1,6})?)\.[x*]", requested_text)
    if series and (series_versions := _filter_series(released_versions, Version(series[1]).release)):
        return series_versions[-1], None
    requested_version = parse_version(requested_text)
    if requested_version is None:
        raise _build_unknown_version_error(framework, requested_text, released_versions[-3:])
    if requested_version in installable_versions:
        return next(version for version in installable_versions if version == requested_version), None
    if re.fullmatch(r"\d+(\.\d+)?", requested_text) and (
        series_versions := _filter_series(released_versions, requested_version.release)
    ):
        return series_versions[0], None
    nearest_version = _find_nearest_version(requested_version, installable_versions, released_versions)
    if not _is_known_version(framework, requested_version, listed_versions):
        raise _build_unknown_version_error(
            framework,
            requested_text,
            _filter_series(released_versions, nearest_version.release[:2]) or [nearest_version],
        )
    reason = f"no configured index has a wheel of {requested_text} for this machine"
    if Version(nearest_version.public) > Version(requested_version.public):
        reason += " (this later version may contain a fix)"
    elif requested_version.is_prerelease and nearest_version.public != requested_version.public:
        reason += " (this earlier version may not have the fault yet)"
    return nearest_version, reason


def _filter_series(versions: Iterable[Version], prefix: tuple[int, ...]) -> list[Version]:
    return [version for version in versions if version.release[: len(prefix)] == prefix]


def _find_nearest_version(
    requested_version: Version, installable_versions: Collection[Version], released_versions: list[Version]
) -> Version:
    base = Version(requested_version.base_version)
    same_base = sorted(version for version in installable_versions if Version(version.base_version) == base)
    if earlier_version := _find_earlier_version(requested_version, same_base, released_versions):
        return earlier_version
    for exact_version in (Version(requested_version.public), base):
        if exact_version in same_base:
            return same_base[same_base.index(exact_version)]
    candidates = same_base or _filter_series(released_versions, base.release[:2]) or released_versions
    # An older version is preferred, since a newer one may contain the fix.
    return max((version for version in candidates if version <= base), default=candidates[0])


def _find_earlier_version(
    requested_version: Version, same_base: list[Version], released_versions: list[Version]
) -> Version | None:
    """Return the closest earlier version to a nightly or a source build (2.1.0a0+git1a2b3c4), or None.

    The final release of such a version is published months later.
    """
    if not (requested_version.is_devrelease or (requested_version.pre and requested_version.pre[0] == "a")):
        return None
    public_version = Version(requested_version.public)
    earlier_version = [
        version
        for version in same_base
        # A build from source has no date, so any nightly of its release may be later.
        if Version(version.public) <= public_version
        and version.is_devrelease == requested_version.is_devrelease
    ]
    return max(
        earlier_version or (version for version in released_versions if version < public_version),
        key=lambda version: (Version(version.public), version.local == requested_version.local),
        default=None,
    )


def _is_known_version(
    framework: PythonFramework, requested_version: Version, listed_versions: Collection[Version]
) -> bool:
    base = Version(requested_version.base_version)
    known_versions = {Version(version.base_version) for version in listed_versions}
    known_versions |= set(map(Version, framework.distribution_info.withdrawn))
    if any(version >= base for version in _filter_series(known_versions, (base.major, base.minor))):
        return True
    # A nightly or a source build has the number of a future release.
    newest_version = max(known_versions)
    is_upcoming = (
        base.major == newest_version.major and base.minor <= newest_version.minor + 2
    ) or base == Version(f"{newest_version.major + 1}")
    return requested_version.is_prerelease and (
        is_upcoming or bool(_filter_series(known_versions, (base.major, base.minor)))
    )


def _build_unknown_version_error(
    framework: PythonFramework, requested_text: str, nearest_versions: list[Version]
) -> InvalidInputError:
    names = ", ".join(map(str, nearest_versions[-5:]))
    return InvalidInputError(
        "version", f"{framework.title} has no release {requested_text}; the nearest are {names}"
    )


def rank_python_minors(supported_minors: Collection[int]) -> list[int]:
    """Return `supported_minors` in order of preference.

    The second newest is first, since other packages are slow to publish wheels for the newest Python.
    """
    newest_version, *older_minors = sorted(supported_minors, reverse=True)
    preferred_minors = [minor for minor in older_minors if minor >= _MIN_PREFERRED_PYTHON_MINOR]
    return [
        *preferred_minors,
        newest_version,
        *(minor for minor in older_minors if minor < _MIN_PREFERRED_PYTHON_MINOR),
    ]
