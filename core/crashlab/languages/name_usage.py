"""The result of analyzing the names in source code of any language."""

from dataclasses import dataclass


@dataclass(frozen=True)
class NameUsage:
    """The names that code defines and imports, and those it requires from elsewhere, in order of use."""

    defined: frozenset[str] = frozenset()
    imported: frozenset[str] = frozenset()
    required: tuple[str, ...] = ()
    # Whether the code executes anything, as opposed to containing only definitions.
    is_executable: bool = False
