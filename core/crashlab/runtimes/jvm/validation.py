"""Validates the `runtime` and `packages` of a case that runs on the JVM."""

import re
from collections.abc import Sequence

from crashlab.primitives.errors import InvalidInputError

_IDENTIFIER = r"[A-Za-z0-9_][A-Za-z0-9_-]*(?:\.[A-Za-z0-9_-]+)*"
_PACKAGE = re.compile(rf"{_IDENTIFIER}:{_IDENTIFIER}:(?=[\dvr]){_IDENTIFIER}")


def normalize_jdk_version(text: str) -> str:
    """Return the feature version of `1.8.0_292`, `jdk11` or `OpenJDK 17.0.2`. Raises `InvalidInputError`."""
    match = re.fullmatch(r"[a-z ]*-?(?:1\.)?(\d{1,2})(?:[.u_+-][\w.+-]*)?", text.strip().lower())
    if not match:
        raise InvalidInputError("runtime", f"{text!r} is not a Java version; write it like 8, 11 or 17")
    return str(int(match[1]))


def validate_maven_packages(packages: Sequence[str]) -> None:
    """Raise `InvalidInputError` unless each package is `group:artifact:version` with a literal version."""
    for index, package in enumerate(packages):
        if not _PACKAGE.fullmatch(package):
            raise InvalidInputError(
                f"packages[{index}]", f"{package!r} must be a plain group:artifact:version"
            )
