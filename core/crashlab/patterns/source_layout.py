"""Describes where the sources of a framework's releases are published."""

import re
from collections.abc import Callable
from dataclasses import dataclass

# These characters need no escaping in a URL, and a component cannot be `..`.
_REPOSITORY_PATH = re.compile(
    r"(?:\w[\w.+-]{0,80}/){1,15}\w[\w.+-]{0,80}\.(?:c|cc|cpp|cu|cuh|h|hpp)", re.ASCII
)
_GENERATED_PATH = re.compile(r"/generated/|\.pb\.|/third_party/")


@dataclass(frozen=True)
class SourceLayout:
    repository_url: str
    # Returns the tag of a version, or None if it has none with the native sources.
    get_tag: Callable[[str], str | None]
    # Each is a pattern for a whole path as the compiler saw it, and a template for its path in the repository.
    # Bundled libraries and generated files match none.
    path_rules: tuple[tuple[str, str], ...]
    # Returns the path of a file from its name and a function in it, for files whose path is in no binary.
    find_path_by_function: Callable[[str, str], str | None] = lambda file_name, function: None
    # The package whose version is that of the native code, if it can differ from the framework's.
    native_package: str | None = None

    def find_repository_path(self, build_path: str) -> str | None:
        """Return the repository's path for the untrusted `build_path`, or None if it is not known to be there."""
        build_path = re.sub(r"[\\/]+", "/", build_path)
        for pattern, template in self.path_rules:
            if (match := re.fullmatch(pattern, build_path)) and not _GENERATED_PATH.search(build_path):
                return match.expand(template)
        return None

    def build_url(self, version: str, path: str, line: int | None) -> str | None:
        """Return the URL of the untrusted `path` at the tag of `version`, or None if either is invalid."""
        if not (_REPOSITORY_PATH.fullmatch(path) and (tag := self.get_tag(version))):
            return None
        return f"{self.repository_url}/blob/{tag}/{path}{f'#L{line}' if line else ''}"


def format_release_tag(prefix: str, version: str) -> str | None:
    """Return `prefix` followed by a final `version` without its build label. A nightly has no tag."""
    match = re.fullmatch(r"(\d{1,3}\.\d{1,3}\.\d{1,3})(?:\+[\w.]+)?", version, re.ASCII)
    return match and f"{prefix}{match[1]}"
