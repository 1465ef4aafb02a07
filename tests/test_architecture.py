"""Tests that shared code uses a framework's spec or adapter, and never depends on a particular framework."""

import ast
import re
from collections.abc import Iterator
from pathlib import Path

import pytest

from crashlab.frameworks.registry import list_framework_names

ROOT = Path(__file__).parent.parent
PACKAGES = ("core/crashlab", "worker/crashlab_worker", "api/crashlab_api", "cli/crashlab_cli")
REGISTRIES = ("core/crashlab/frameworks/registry.py", "worker/crashlab_worker/frameworks/registry.py")
FRAMEWORK_NAMES = frozenset(list_framework_names())


def list_operands(node: ast.AST) -> list[ast.AST | None]:
    """Return the expressions that `node` compares, matches or uses as keys."""
    match node:
        case ast.Compare():
            return [node.left, *node.comparators]
        case ast.MatchValue():
            return [node.value]
        case ast.Dict():
            return list(node.keys)
        case ast.DictComp():
            return [generator.iter for generator in node.generators]
        case ast.Subscript():
            return [node.slice]
        case ast.Call(func=ast.Attribute(attr="get" | "fromkeys" | "startswith")):
            return list(node.args[:1])
        case ast.Call(func=ast.Name(id="dict")):
            return [ast.Constant(keyword.arg) for keyword in node.keywords]
        # A constant that holds names is compared or indexed elsewhere.
        case ast.Assign() | ast.AnnAssign():
            return [node.value]
    return []


def list_literals(node: ast.AST | None) -> list[object]:
    """Return the value of a constant, or the constants in a tuple, list or set."""
    match node:
        case ast.Constant():
            return [node.value]
        case ast.Tuple() | ast.List() | ast.Set():
            return [literal for element in node.elts for literal in list_literals(element)]
        case ast.Call(func=ast.Name(id="frozenset" | "set"), args=[collection]):
            return list_literals(collection)
    return []


def list_imported_frameworks(node: ast.AST) -> list[str]:
    """Return the name that follows `frameworks.` in each module that `node` imports."""
    if not isinstance(node, ast.Import | ast.ImportFrom):
        return []
    prefix = f"{node.module}." if isinstance(node, ast.ImportFrom) else ""
    return re.findall(r"\bframeworks\.(\w+)", " ".join(prefix + alias.name for alias in node.names))


def find_framework_references(source: str, includes_imports: bool = True) -> Iterator[tuple[int, str]]:
    """Yield the line number and framework name of each comparison, table key and framework import."""
    for node in ast.walk(ast.parse(source)):
        literals = [literal for operand in list_operands(node) for literal in list_literals(operand)]
        imported_names = list_imported_frameworks(node) if includes_imports else []
        for name in FRAMEWORK_NAMES.intersection([*literals, *imported_names]):
            yield node.lineno, name


def is_shared(path: Path) -> bool:
    return not any(is_allowed(path, name) for name in FRAMEWORK_NAMES)


def is_allowed(path: Path, framework_name: str) -> bool:
    relative_path = path.relative_to(ROOT).as_posix()
    return relative_path in REGISTRIES or f"/frameworks/{framework_name}/" in relative_path


@pytest.mark.parametrize("package", PACKAGES)
def test_shared_code_does_not_reference_a_framework_by_name(package):
    paths = sorted((ROOT / package).rglob("*.py"))
    assert paths
    violations = [
        f"{path.relative_to(ROOT)}:{line_number}: {name}"
        for path in paths
        # One framework may import another's code, as DL4J does for Keras models.
        for line_number, name in find_framework_references(path.read_text(), includes_imports=is_shared(path))
        if not is_allowed(path, name)
    ]
    assert not violations, "\n".join(violations)


@pytest.mark.parametrize("package", PACKAGES)
def test_shared_templates_do_not_compare_a_framework_name(package):
    comparison = re.compile(rf"""(?:[=!]=|\bin) *[(\[]?["']({"|".join(FRAMEWORK_NAMES)})["']""")
    violations = [
        f"{path.relative_to(ROOT)}: {match[0]}"
        for path in sorted((ROOT / package).rglob("*"))
        if path.suffix in (".html", ".jinja", ".js")
        for match in comparison.finditer(path.read_text())
        if not is_allowed(path, match[1])
    ]
    assert not violations, "\n".join(violations)


@pytest.mark.parametrize(
    "source",
    [
        'case.framework == "jax"',
        'case.framework not in ("other", "jax")',
        'match name:\n    case "other" | "jax": pass',
        'run({"jax": 1})',
        "run(dict(jax=1))",
        'table["jax"]',
        'table.get("jax")',
        'ASYNCHRONOUS = frozenset({"jax"})',
        "from crashlab.frameworks import jax",
        "from crashlab_worker.frameworks.jax.adapter import ADAPTERS",
    ],
)
def test_framework_reference_is_detected(source):
    assert [name for _, name in find_framework_references(source)] == ["jax"]


def test_framework_name_in_message_is_not_a_reference():
    assert not list(find_framework_references('print("jax"); message = "install jax"'))
