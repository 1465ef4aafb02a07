"""Adds a script's missing imports, and repairs the imports of classes that moved between releases."""

import re
from dataclasses import dataclass

from crashlab.languages.edits import apply_edits, insert_text, replace_node_preserving_lines
from crashlab_worker.runtimes.jvm.class_index import ClassIndex
from crashlab_worker.runtimes.jvm.scripts.conventions import ScriptConventions
from crashlab_worker.runtimes.jvm.scripts.references import ClassReferences, ImportDeclaration

_CORE_PACKAGES = r"java\.(?:lang|util|io|nio\.file)"
_COMMON_PACKAGES = r"java\..*|org\.slf4j|org\.apache\.commons\.io|org\.junit"


@dataclass(frozen=True)
class ImportResolver:
    """Resolves the class names in one source file against one class path."""

    references: ClassReferences
    index: ClassIndex
    conventions: ScriptConventions

    def find_unresolved_names(self) -> list[str]:
        """Return the simple and qualified names for which the index has no candidate class."""
        simple_names = [name for name in self._find_unimported_names() if not self.index.find_classes(name)]
        qualified_names = [
            declaration.scope
            for declaration in self._find_broken_imports()
            if declaration.is_wildcard or not self._find_relocated_class(declaration.scope)
        ]
        return simple_names + qualified_names

    def repair_imports(self) -> tuple[str, list[str]]:
        """Return the source with repaired imports, and a difference for each relocated class."""
        references, broken_imports = self.references, self._find_broken_imports()
        edits, differences = [], []
        for declaration in references.imports:
            simple_name, is_broken = declaration.scope.rpartition(".")[2], declaration in broken_imports
            # An unused import may refer to the reporter's project, or to a module that need not be installed.
            is_unused = not declaration.suffix and simple_name not in references.used_names
            if is_broken and (new_name := self._find_relocated_class(declaration.scope)):
                new_import = f"import {'static ' * declaration.is_static}{new_name}{declaration.suffix};"
                edits.append(replace_node_preserving_lines(declaration.node, new_import))
                new_package = new_name.rpartition(".")[0]
                differences.append(
                    f"{simple_name} was imported from {new_package}, where this release has it"
                )
            elif is_unused or (is_broken and declaration.is_wildcard):
                edits.append(replace_node_preserving_lines(declaration.node))
        class_names = (
            self._select_class(self.index.find_classes(name), references.used_names[name])
            for name in self._find_unimported_names()
        )
        added_imports = "".join(f"import {name}; " for name in class_names if name)
        package_ends = (
            node.end_byte for node in references.root.named_children if node.type == "package_declaration"
        )
        edits.append(insert_text(next(package_ends, 0), added_imports))
        return apply_edits(references.source, edits), differences

    def find_framework_names(self) -> frozenset[str]:
        """Return the simple names that refer to the framework. `*` denotes a static wildcard import."""
        prefixes, index = self.conventions.package_prefixes, self.index
        # In a qualified name, the component after the top-level domain identifies the framework.
        framework_names = {f"{dot}{prefix.split('.')[1]}" for prefix in prefixes for dot in ("", ".")}
        for declaration in self.references.imports:
            if not f"{declaration.scope}.".startswith(prefixes):
                continue
            if declaration.is_wildcard and not declaration.is_static:
                is_indexed = index.has_members(declaration.scope)
                framework_names |= {
                    name
                    for name in self.references.used_names
                    if index.has_class(f"{declaration.scope}.{name}")
                    or not (is_indexed or index.find_classes(name) or name[0].islower())
                }
            else:
                framework_names.add(declaration.bound_name)
        return frozenset(framework_names)

    def _find_unimported_names(self) -> list[str]:
        imports = self.references.imports
        scopes = ["java.lang", *(declaration.scope for declaration in imports if declaration.is_wildcard)]
        if not all(map(self.index.covers_scope, scopes)):
            # A wildcard import of an unindexed package may provide any name.
            return []
        bound_names = self.references.declared_names | {declaration.bound_name for declaration in imports}
        return [
            name
            for name in self.references.used_names
            if name[:1].isupper()
            and name not in bound_names
            and not any(self.index.has_class(f"{scope}.{name}") for scope in scopes)
        ]

    def _find_broken_imports(self) -> list[ImportDeclaration]:
        """Return the imports from the framework or JUnit that would not compile."""
        prefixes = (*self.conventions.relocatable_prefixes, "org.junit.")
        return [
            declaration
            for declaration in self.references.imports
            if declaration.scope.startswith(prefixes)
            and self.index.covers_scope(declaration.scope)
            and not self._has_scope(declaration)
        ]

    def _has_scope(self, declaration: ImportDeclaration) -> bool:
        if declaration.is_wildcard:
            return self.index.has_members(declaration.scope)
        # The index has one level of nested classes, so deeper levels are not checked.
        outer_match = re.match(r"(?:[a-z_]\w*\.)+[A-Z]\w*(?:\.[A-Z]\w*)?", declaration.scope)
        return outer_match is None or self.index.has_class(outer_match[0])

    def _find_relocated_class(self, old_name: str) -> str | None:
        """Return the class with the simple name of `old_name` whose package is most similar to the old one.

        The packages must share at least two components, so a common `org` is not enough.
        """
        prefixes = self.conventions.relocatable_prefixes
        *old_components, simple_name = old_name.split(".")
        shared_counts = {
            name: len(set(old_components) & set(name.split(".")))
            for name in self.index.find_classes(simple_name)
        }
        max_count = max(shared_counts.values(), default=0)
        if max_count < 2 or not old_name.startswith(prefixes):
            return None
        candidates = [
            name for name, count in shared_counts.items() if count == max_count and name.startswith(prefixes)
        ]
        return self._select_class(candidates, set())

    def _select_class(self, candidates: list[str], members: set[str]) -> str | None:
        """Return the most likely of `candidates` for a name on which `members` are accessed."""
        conventions = self.conventions
        patterns = (
            _CORE_PACKAGES,
            *conventions.preferred_packages,
            _COMMON_PACKAGES,
            *conventions.fallback_packages,
        )

        def rank_candidate(name: str) -> tuple[bool, int, int, int, str]:
            scope = name.rpartition(".")[0]
            is_nested = scope.rpartition(".")[2][:1].isupper()
            package = scope.rpartition(".")[0] if is_nested else scope
            member_count = sum(self.index.has_class(f"{name}.{member}") for member in members)
            package_ranks = (rank for rank, pattern in enumerate(patterns) if re.fullmatch(pattern, package))
            is_demoted = is_nested and name not in conventions.preferred_nested_classes
            return is_demoted, -member_count, next(package_ranks, len(patterns)), len(name), name

        return min(candidates, key=rank_candidate, default=None)
