"""Looks up Java frames, classes and members in the class files of one release."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import cached_property

from crashlab.domain.facts import StackFrame
from crashlab_worker.completion.releases.class_files import ClassFile
from crashlab_worker.completion.releases.evidence import (
    LINE_MATCH_SCORE,
    ApiPresence,
    LibraryFrame,
    ReleaseInspector,
    score_near_miss,
)
from crashlab_worker.completion.releases.java_api_uses import JavaApiUse, MemberAccess
from crashlab_worker.completion.releases.release_files import ReleaseFiles

_MAX_HOMONYM_COUNT = 3
_MAX_HIERARCHY_SIZE = 12
_OBJECT_METHODS = ("toString", "equals", "hashCode", "getClass", "clone", "wait", "notify")


def get_class_path(frame: StackFrame) -> str:
    return f"{frame.function.rpartition('.')[0].replace('.', '/')}.class"


class JavaInspector(ReleaseInspector):
    """A `ReleaseInspector` for jars. Class names are in internal form: `org/example/Outer$Inner`."""

    def __init__(self, files: ReleaseFiles, uses: Sequence[JavaApiUse], importable_packages: str) -> None:
        super().__init__(files)
        self._uses, self._importable_packages = uses, re.compile(importable_packages)
        self._classes: dict[str, ClassFile | None] = {}

    def score_frame(self, library_frame: LibraryFrame) -> float:
        frame, method_name = library_frame.frame, library_frame.frame.function.rpartition(".")[2]
        class_file = self._load_class(library_frame.path.removesuffix(".class"))
        if class_file is None or method_name not in class_file.members:
            return 0.0
        if frame.line is None:
            return score_near_miss(0)
        try:
            callees_by_line = class_file.read_lines(method_name)
        except ValueError:
            return 0.0
        # The innermost frame is at the call of the exception's constructor.
        callee = (library_frame.callee or "<init>").rpartition(".")[2]
        call_lines = [line for line, callees in callees_by_line.items() if callee in callees]
        if frame.line in call_lines:
            return 1.0
        # Reports omit frames, and the JVM raises some exceptions itself. But if the method calls the next frame
        # from other lines, the reported line is within the method only by chance.
        if frame.line in callees_by_line and not (call_lines and library_frame.callee):
            return LINE_MATCH_SCORE
        return score_near_miss(
            min((abs(line - frame.line) for line in call_lines or callees_by_line), default=0)
        )

    def check_api(self) -> ApiPresence:
        presence: dict[str, bool] = {}
        for use in self._uses:
            for name, is_present in self._check_use(use):
                presence[name] = presence.get(name, True) and is_present
        return presence

    def _check_use(self, use: JavaApiUse) -> Iterator[tuple[str, bool]]:
        """Yield the class and each accessed member, up to the first that is absent or cannot be resolved."""
        class_names = self._find_classes(use.class_name)
        yield use.class_name, bool(class_names)
        # Skip the accesses of a qualified name: they are checked with the `JavaApiUse` of its simple name.
        for access in () if "." in use.class_name else use.accesses:
            if not class_names or access.name in _OBJECT_METHODS:
                return
            owner = class_names[0].rpartition("/")[2].replace("$", ".")
            results = [
                result for name in class_names if (result := self._resolve_access(name, access)) is not None
            ]
            yield _format_access(owner, access), bool(results)
            class_names = list(dict.fromkeys(name for result in results for name in result))
            class_names = [name for name in class_names if self.files.has_file(f"{name}.class")]
            class_names = class_names[:_MAX_HOMONYM_COUNT]

    def _resolve_access(self, class_name: str, access: MemberAccess) -> list[str] | None:
        """Return the possible classes of the result, or None if `class_name` has no such member."""
        for name, class_file in self._iterate_hierarchy(class_name):
            if access.argument_count is None and self.files.has_file(f"{name}${access.name}.class"):
                return [f"{name}${access.name}"]
            overloads = class_file.members.get(access.name, ())
            if members := [member for member in overloads if member.accepts_arguments(access.argument_count)]:
                results = [member.result_class for member in members if member.result_class]
                # A builder's methods return a type parameter, which is erased to the class that declares them.
                return [class_name] if access.name == "<init>" or name in results else results
            if access.name == "<init>":
                break
        return None

    def _iterate_hierarchy(self, class_name: str) -> Iterator[tuple[str, ClassFile]]:
        names = [class_name]
        for name in names:
            if class_file := self._load_class(name):
                yield name, class_file
                if len(names) < _MAX_HIERARCHY_SIZE:
                    names += [supertype for supertype in class_file.supertypes if supertype not in names]

    def _find_classes(self, name: str) -> list[str]:
        if "." not in name:
            paths = self._paths_by_file_name.get(f"{name}.class", ())
            names = [path.removesuffix(".class") for path in paths]
            return [name for name in names if self._importable_packages.match(name.replace("/", "."))][
                :_MAX_HOMONYM_COUNT
            ]
        internal_name = re.sub(r"(/[A-Z]\w*)/", r"\1$", name.replace(".", "/"))
        return [internal_name] if self.files.has_file(f"{internal_name}.class") else []

    @cached_property
    def _paths_by_file_name(self) -> dict[str, list[str]]:
        paths: dict[str, list[str]] = {}
        for path in sorted(self.files.iterate_core_paths()):
            paths.setdefault(path.rpartition("/")[2], []).append(path)
        return paths

    def _load_class(self, name: str) -> ClassFile | None:
        if name not in self._classes:
            data, self._classes[name] = self.files.read_file(f"{name}.class"), None
            with suppress(ValueError):
                self._classes[name] = ClassFile(data) if data else None
        return self._classes[name]


def _format_access(owner: str, access: MemberAccess) -> str:
    if access.name == "<init>":
        return f"new {owner}()"
    return f"{owner}.{access.name}{'' if access.argument_count is None else '()'}"
