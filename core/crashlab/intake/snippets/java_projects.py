"""Merges the source files of a Maven or Gradle project into one compilation unit."""

import re
from collections.abc import Mapping
from pathlib import PurePosixPath

_PACKAGE = re.compile(r"^[ \t]*package ([\w.]+) ?;", re.MULTILINE)
_ENTRY_POINTS = (re.compile(r"\bvoid\s+main\s*\("), re.compile(r"@(?:[\w.]+\.)?Test\b"))
_CLASS_NAME = re.compile(r"\b[A-Z]\w*")
_COMMENT = re.compile(r"^[ \t]*(?://|/?\*).*", re.MULTILINE)
# The merged code needs a named package, because Java cannot import members from the default package.
MERGED_PACKAGE = "project"


def merge_project(sources: Mapping[str, str], report_text: str) -> list[str]:
    """Return the texts of the entry point's file and of the files that it refers to, as parts of one package.

    `sources` maps paths to Java source. The entry point is the `main` or test class that `report_text` names.
    """
    texts = {PurePosixPath(path).stem: text for path, text in sources.items()}
    entry_names = [name for pattern in _ENTRY_POINTS for name, text in texts.items() if pattern.search(text)]
    if len(sources) < 2 or not entry_names or not any(map(_PACKAGE.search, texts.values())):
        return list(sources.values())
    words = set(_CLASS_NAME.findall(report_text))
    selected_names = [
        min(entry_names, key=lambda name: (f"({name}.java:" not in report_text, name not in words))
    ]
    for name in selected_names:
        referenced_names = dict.fromkeys(_CLASS_NAME.findall(_COMMENT.sub("", texts[name])))
        selected_names += [
            other_name
            for other_name in referenced_names
            if other_name in texts and other_name not in selected_names
        ]
    packages = {package for text in texts.values() for package in _PACKAGE.findall(text)}
    return [_relocate_references(texts[name], packages) for name in selected_names]


def _relocate_references(text: str, packages: set[str]) -> str:
    """Remove the imports of the project's own classes, and rewrite its other qualified names."""
    prefix = rf"(?<![\w.\"])(?:{'|'.join(map(re.escape, sorted(packages)))})\."
    text = re.sub(rf"\bimport {prefix}(?:[A-Z]\w*|\*) ?;", "", text)
    text = re.sub(rf"\b(import (?:static )?){prefix}(?=[A-Z])", rf"\1{MERGED_PACKAGE}.", text)
    return re.sub(rf"{prefix}(?=[A-Z])", "", text)
