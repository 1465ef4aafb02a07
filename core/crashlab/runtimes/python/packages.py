"""Validates the `packages` of a case: names and version specifiers only, never a path, a URL or an option."""

import re

from crashlab.primitives.errors import InvalidInputError

_NAME = r"[a-z0-9](?:[a-z0-9._-]*[a-z0-9])?"
_RELEASE = r"[0-9]+(?:\.[0-9]+)*"
_VERSION = rf"{_RELEASE}(?:[.-]?(?:a|b|rc)[0-9]*)?(?:[.-]?post[0-9]*)?(?:[.-]?dev[0-9]*)?"
_LOCAL = r"\+[a-z0-9]+(?:\.[a-z0-9]+)*"
_BOUND = rf"(?:[=!]=(?:{_RELEASE}\.\*|{_VERSION}(?:{_LOCAL})?)|(?:[<>]=?|~=[0-9]+\.){_VERSION})"
_PACKAGE = re.compile(rf"({_NAME})(\[{_NAME}(?:,{_NAME})*\])?({_BOUND}(?:,{_BOUND})*)?")


def normalize_requirement(text: str, field: str) -> str:
    """Return `text` as a normalized requirement. Raises `InvalidInputError` for `field`."""
    match = _PACKAGE.fullmatch(re.sub(r"\s*([=!~<>,]+)\s*", r"\1", text.strip().lower()))
    if not match:
        raise InvalidInputError(
            field, f"{text[:60]!r} is not a plain name and version; write it like onnx==1.16.0"
        )
    # The normalized name has no dots, so an installer cannot interpret it as a local archive.
    return normalize_package_name(match[1]) + (match[2] or "") + (match[3] or "")


def normalize_package_name(name: str) -> str:
    return re.sub(r"[._-]+", "-", name).lower()


def get_package_name(package: str) -> str:
    return normalize_package_name(re.split(r"[^\w.-]", package, maxsplit=1)[0])
