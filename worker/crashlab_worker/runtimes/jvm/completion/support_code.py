"""Appends the members of the support classes that a completed script uses, so that it is self-contained."""

import re
from collections.abc import Mapping, Sequence
from functools import cache
from pathlib import Path
from typing import NamedTuple

from crashlab.languages.java.parser import COMMENTS, require_java_tree
from crashlab.languages.syntax_trees import get_declared_name, get_node_text
from crashlab_worker.runtimes.completion import ADDED_CALL_COMMENT
from crashlab_worker.runtimes.jvm.completion.syntax import add_imports, list_children


class _SupportClass(NamedTuple):
    # The class's comment and its opening line.
    header: str
    imports: tuple[str, ...]
    # The source of each member with its comments. Overloads share an entry.
    members: dict[str, str]


def append_support_code(code: str, paths: Sequence[Path], constants: Mapping[str, str]) -> str:
    """Return `code` with the members of `paths` that it reaches. `constants` replace the fields' initializers."""
    classes = {path.stem: _read_support_class(path) for path in paths}
    used_members: set[tuple[str, str]] = set()
    pending_sources = [("", code)]
    while pending_sources:
        owner, text = pending_sources.pop()
        for qualifier, name in re.findall(r"(?:\b(Stub\w+)\.)?\b(\w+)", text):
            class_name = qualifier or owner
            is_member = class_name in classes and name in classes[class_name].members
            if is_member and (class_name, name) not in used_members:
                used_members.add((class_name, name))
                pending_sources.append((class_name, classes[class_name].members[name]))
    script = code
    for class_name, support in classes.items():
        members = [text for name, text in support.members.items() if (class_name, name) in used_members]
        if not members:
            continue
        source = support.header + "".join(members).lstrip("\n").join(("\n", "}\n"))
        for name, value in constants.items():
            source = source.replace(f" {name} = {_find_initializer(source, name)};", f" {name} = {value};")
        imports = []
        for qualified_name in support.imports:
            simple_name = qualified_name.rpartition(".")[2]
            reference = re.compile(rf"(?<![\w.]){simple_name}\b")
            conflicting_import = re.search(
                rf"import (?!{qualified_name};)[\w.]+\.{simple_name};|class {simple_name}\b", code
            )
            if conflicting_import:
                source = reference.sub(qualified_name, source)
            elif reference.search(source):
                imports.append(qualified_name)
        script = f"{add_imports(script, imports).rstrip()}\n\n{source}"
    return script


def is_support_line(script: str, line_number: int) -> bool:
    """Return whether the 1-based `line_number` is in a support class, and does not call the reporter's code."""
    lines = script.split("\n")
    if line_number > len(lines) or lines[line_number - 1].endswith(ADDED_CALL_COMMENT):
        return False
    return any(re.match(r"final class Stub\w+ \{", line) for line in lines[:line_number])


def _find_initializer(source: str, name: str) -> str | None:
    match = re.search(rf" {name} = ([^;]*);", source)
    return match[1] if match else None


@cache
def _read_support_class(path: Path) -> _SupportClass:
    source = path.read_text()
    declaration = list_children(require_java_tree(source))[0]
    body = declaration.child_by_field_name("body")
    assert body
    members: dict[str, str] = {}
    start = body.start_byte + len("{\n")
    for node in body.named_children:
        if node.type not in COMMENTS:
            name = get_declared_name(node.child_by_field_name("declarator") or node)
            members[name] = members.get(name, "") + source.encode()[start : node.end_byte + 1].decode()
            start = node.end_byte + 1
    header = f"{get_node_text(declaration.prev_sibling)}\nfinal class {path.stem} {{"
    return _SupportClass(header, tuple(re.findall(r"^import ([\w.]+);", source, re.MULTILINE)), members)
