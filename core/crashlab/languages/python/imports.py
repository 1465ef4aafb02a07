"""Reads and builds Python import statements."""

import re

_IMPORT = re.compile(
    r"(?:^|;)[ \t]*(?:lazy[ \t]+)?(?:from[ \t]+(\w+)[\w.]*[ \t]+import\b|import[ \t]+([\w., \t]+))",
    re.MULTILINE,
)


def find_imported_modules(script: str) -> set[str]:
    """Return the top-level names of the modules that `script` imports."""
    clauses = (clause for source, names in _IMPORT.findall(script) for clause in (source or names).split(","))
    return {clause.split()[0].partition(".")[0] for clause in clauses if clause.strip()}


def build_imports(modules: str) -> dict[str, str]:
    """Return the statement `import module` for each of the space-separated `modules`, by the name it binds."""
    return {module: f"import {module}" for module in modules.split()}


def build_from_imports(module: str, names: str) -> dict[str, str]:
    """Return the statement `from module import name` for each of the space-separated `names`, by name."""
    return {name: f"from {module} import {name}" for name in names.split()}
