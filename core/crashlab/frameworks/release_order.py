"""Compares the releases of a framework."""

from crashlab.domain.case import FrameworkName
from crashlab.frameworks.registry import get_spec


def is_newer(framework: FrameworkName, version: str, than: str) -> bool:
    """Return whether `version` is later than `than`. False if their order is unknown, as for a custom build."""
    return get_spec(framework).is_newer(version, than)


def is_at_least(framework: FrameworkName | None, version: str | None, release: str | None) -> bool:
    """Return whether `version` is `release` or a later one. False if any argument is None."""
    if not (framework and version and release):
        return False
    return version == release or is_newer(framework, version, release)
