"""Looks up Python frames and names in the sources of one release.

The sources are scanned with regexes, since parsing them for each release would take seconds.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from crashlab.domain.facts import StackFrame
from crashlab_worker.completion.releases.evidence import (
    LINE_MATCH_SCORE,
    ApiPresence,
    LibraryFrame,
    ReleaseInspector,
    score_near_miss,
)
from crashlab_worker.completion.releases.release_files import ReleaseFiles

_MAX_STAR_IMPORT_DEPTH = 3
# A quoted line of at least this length may have been truncated, or joined with the text that followed it.
_MIN_PREFIX_CHARACTERS = 12
_DEFINITION = re.compile(
    r"^[ \t]*(?:(?:async def|def|class) (\w+)|(\w+) ?[:=]|import (?:[\w.]+ as )?(\w+)|setattr\(\w+, ?[\"'](\w+))",
    re.MULTILINE,
)
_FROM_IMPORT = re.compile(r"^[ \t]*from (\.*)([\w.]*) import +(\([^)]*\)|(?:\\\n|.)*)", re.MULTILINE)
_IMPORTED_NAME = re.compile(r"(\w+|\*)(?:\s+as\s+(\w+))?")


@dataclass
class _Namespace:
    # The qualified origin of each name that the module imports, and "" for one that it defines.
    origins: dict[str, str] = field(default_factory=dict)
    star_imports: list[str] = field(default_factory=list)
    # Whether a type stub lists its names, including those from native code.
    has_stub: bool = False


def get_source_path(frame: StackFrame, root_packages: Sequence[str]) -> str:
    """Return the path that the file of `frame` would have in a wheel, or "" if it is in none of `root_packages`."""
    path = (frame.file or "").replace("\\", "/")
    if "-packages/" in path:
        return path.rpartition("-packages/")[2]
    match = re.search(rf"(?:.*/|^)((?:{'|'.join(map(re.escape, root_packages))})/.*)", path)
    return match[1] if match and frame.is_library else ""


class PythonInspector(ReleaseInspector):
    def __init__(self, files: ReleaseFiles, uses: Sequence[str]) -> None:
        super().__init__(files)
        self._uses = uses
        self._namespaces: dict[str, _Namespace | None] = {}

    def score_frame(self, library_frame: LibraryFrame) -> float:
        frame, data = library_frame.frame, self.files.read_file(library_frame.path)
        lines = data.decode(errors="replace").split("\n") if data else []
        line_numbers = _find_function_lines(lines, frame.function.rpartition(".")[2])
        if not (line_numbers and frame.line):
            return 0.0
        if frame.source:
            source = "".join(frame.source.split())
            source_lines = [number for number in line_numbers if _is_same_source(lines[number - 1], source)]
            distance = min((abs(number - frame.line) for number in source_lines), default=None)
            if distance is not None:
                return score_near_miss(distance) if distance else 1.0
        distance = min(abs(number - frame.line) for number in line_numbers)
        if frame.source:
            return score_near_miss(distance) / 2
        # A frame without its source line is most likely at a line that names the next function.
        callee = (library_frame.callee or "raise").rpartition(".")[2]
        if distance or not lines[frame.line - 1].strip():
            return score_near_miss(distance)
        return 1.0 if callee in lines[frame.line - 1] else LINE_MATCH_SCORE

    def check_api(self) -> ApiPresence:
        return {name: is_present for use in self._uses for name, is_present in self._check_use(use)}

    def _check_use(self, use: str) -> Iterator[tuple[str, bool | None]]:
        """Yield each prefix of `use`, up to the first that is not a module."""
        module, *attributes = use.split(".")
        prefix = module
        for attribute in attributes:
            if not self._list_module_paths(module):
                return
            prefix, origin = f"{prefix}.{attribute}", self._resolve_name(module, attribute, 0)
            yield prefix, origin if origin is None else origin is not False
            module = origin if isinstance(origin, str) else ""

    def _resolve_name(self, module: str, name: str, depth: int) -> str | bool | None:
        """Return the origin of `module.name`, False if it does not exist, or None if the sources are
        inconclusive.
        """
        namespace = self._load_namespace(module)
        if namespace is None:
            return None
        if namespace.origins.get(name):
            return namespace.origins[name]
        if self._list_module_paths(f"{module}.{name}"):
            return f"{module}.{name}"
        if name in namespace.origins:
            return ""
        is_complete = True
        for imported_module in namespace.star_imports:
            origin = (
                self._resolve_name(imported_module, name, depth + 1)
                if depth < _MAX_STAR_IMPORT_DEPTH
                else None
            )
            if isinstance(origin, str):
                return origin
            is_complete &= origin is False
        return False if is_complete or namespace.has_stub else None

    def _list_module_paths(self, module: str) -> list[str]:
        stem = module.replace(".", "/")
        paths = (f"{stem}{suffix}" for suffix in (".py", ".pyi", "/__init__.py", "/__init__.pyi"))
        return list(filter(self.files.has_file, paths))

    def _load_namespace(self, module: str) -> _Namespace | None:
        if module not in self._namespaces:
            paths = self._list_module_paths(module)
            namespace = _Namespace(has_stub=any(path.endswith(".pyi") for path in paths))
            for path in paths:
                source = (self.files.read_file(path) or b"").decode(errors="replace")
                _add_bindings(namespace, source, path.split("/")[:-1])
            self._namespaces[module] = namespace if paths else None
        return self._namespaces[module]


def _add_bindings(namespace: _Namespace, source: str, package: list[str]) -> None:
    for groups in _DEFINITION.findall(source):
        namespace.origins.setdefault("".join(groups), "")
    for dots, module, names in _FROM_IMPORT.findall(source):
        base = package[: len(package) + 1 - len(dots)] if dots else []
        imported_module = ".".join(filter(None, [*base, module]))
        for name, alias in _IMPORTED_NAME.findall(re.sub(r"#.*", "", names)):
            if name != "*":
                namespace.origins[alias or name] = f"{imported_module}.{name}"
            elif imported_module not in namespace.star_imports:
                namespace.star_imports.append(imported_module)


def _find_function_lines(lines: Sequence[str], function: str) -> list[int]:
    """Return the 1-based lines of each definition of `function`, or all for a module, lambda or comprehension."""
    if function.startswith("<"):
        return list(range(1, len(lines) + 1))
    header = re.compile(rf"(\s*)(?:async def|def|class) {re.escape(function)}\b")
    next_definition = re.compile(r"(\s*)(?:async def |def |class |@)")
    line_numbers, indentation = [], None
    for number, line in enumerate(lines, 1):
        # Docstrings and wrapped signatures may be dedented, so only another definition ends a function.
        if (
            indentation is not None
            and (match := next_definition.match(line))
            and len(match[1]) <= indentation
        ):
            indentation = None
        if indentation is None and function in line and (match := header.match(line)):
            indentation = len(match[1])
        if indentation is not None:
            line_numbers.append(number)
    return line_numbers


def _is_same_source(line: str, quoted_source: str) -> bool:
    """Return whether the source `line` matches `quoted_source`, which has no whitespace."""
    shorter, longer = sorted(("".join(line.split()), quoted_source), key=len)
    return shorter == longer or (len(shorter) >= _MIN_PREFIX_CHARACTERS and longer.startswith(shorter))
