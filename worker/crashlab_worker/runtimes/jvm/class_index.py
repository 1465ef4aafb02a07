"""An index from simple names to the classes that a script may use without importing them."""

import json
import re
import zipfile
from collections.abc import Iterable
from functools import lru_cache
from pathlib import Path

_INDEX_FILE = "classes.json"
_STANDARD_PACKAGES = (
    r"org\.(?:junit|apache\.commons\.(?:io|lang3))(?:\.[a-z]\w*)*|org\.slf4j"
    r"|java\.(?:lang|io|math|text|time|net|nio(?:\.file|\.charset)?)"
    r"|java\.util(?:\.concurrent(?:\.atomic|\.locks)?|\.function|\.stream|\.regex|\.zip)?"
)


def build_package_pattern(framework_packages: str) -> str:
    """Return the pattern of all indexed packages: the common JDK and library ones, and `framework_packages`."""
    return f"{framework_packages}|{_STANDARD_PACKAGES}"


def write_class_index(directory: Path, archives: Iterable[Path], framework_packages: str) -> None:
    """Write the index of `archives` into `directory`. A nested class is listed as it is imported: `Outer.Inner`."""
    class_pattern = rf"((?:{build_package_pattern(framework_packages)})\.(?:[A-Z][^\W$]*\$)?([A-Z][^\W$]*))"
    # Matches an entry of a jar, a jmod or ct.sym. ct.sym has one entry for each range of releases in which a class
    # is unchanged.
    entry_pattern = re.compile(rf"(?:classes\.|\w+\.java\.base\.)?{class_pattern}\.(?:class|sig)")
    index: dict[str, list[str]] = {}
    for path in archives:
        try:
            with zipfile.ZipFile(path) as archive:
                entry_names = archive.namelist()
        except zipfile.BadZipFile:
            continue
        for entry_name in entry_names:
            if match := entry_pattern.fullmatch(entry_name.replace("/", ".")):
                index.setdefault(match[2], []).append(match[1].replace("$", "."))
    index = {simple_name: list(dict.fromkeys(names)) for simple_name, names in index.items()}
    (directory / _INDEX_FILE).write_text(json.dumps(index, separators=(",", ":")))


@lru_cache(maxsize=4)
def _read_class_index(directory: Path) -> dict[str, list[str]]:
    index: dict[str, list[str]] = json.loads((directory / _INDEX_FILE).read_bytes())
    return index


class ClassIndex:
    """The union of the indexes in `directories`, which were written with `framework_packages`."""

    def __init__(self, directories: Iterable[Path], framework_packages: str) -> None:
        self._indexes = [_read_class_index(directory) for directory in directories]
        self._package_pattern = build_package_pattern(framework_packages)

    def covers_scope(self, scope: str) -> bool:
        """Return whether `scope` starts with an indexed package, so that a class that is not listed does not exist."""
        return bool(re.match(self._package_pattern, scope))

    def find_classes(self, simple_name: str) -> list[str]:
        return [name for index in self._indexes for name in index.get(simple_name, ())]

    def has_class(self, name: str) -> bool:
        return name in self.find_classes(name.rpartition(".")[2])

    def has_members(self, scope: str) -> bool:
        """Return whether `import scope.*` would compile."""
        return self.has_class(scope) or any(
            f"{scope}.{simple_name}" in names
            for index in self._indexes
            for simple_name, names in index.items()
        )
