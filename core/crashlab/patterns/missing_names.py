"""Reads the Python name that an `ImportError` or an `AttributeError` says a module lacks."""

import re
from typing import Literal, NamedTuple

_MODULE = r"(?P<module>[A-Za-z]\w{0,80}(?:\.[A-Za-z_]\w{0,80}){0,12})"
_NAME = r"(?P<name>[A-Za-z_]\w{0,80})"

type NameUse = Literal["from_import", "attribute", "import"]
_PATTERNS: tuple[tuple[NameUse, str], ...] = (
    ("from_import", rf"cannot import name '{_NAME}' from '{_MODULE}'"),
    ("attribute", rf"module '{_MODULE}' has no attribute '{_NAME}'"),
    ("attribute", rf"AttributeError: `?{_MODULE}\.{_NAME}`? (?:was removed|is deprecated)"),
    ("import", rf"No module named '{_MODULE}\.{_NAME}'"),
)


class MissingName(NamedTuple):
    module: str
    name: str
    use: NameUse
    evidence: str

    def format_use(self) -> str:
        """Return the statements that raise the error on a release that lacks the name."""
        if self.use == "from_import":
            return f"from {self.module} import {self.name}"
        if self.use == "import":
            return f"import {self.module}.{self.name}"
        # A package may delete or replace the attribute for a submodule, so the module is looked up by its name.
        root = self.module.partition(".")[0]
        return f"import importlib\nimport {root}\nimportlib.import_module({self.module!r}).{self.name}"


def find_missing_name(text: str) -> MissingName | None:
    """Return the missing name that `text` mentions first, or None."""
    matches = [(match, use) for use, pattern in _PATTERNS if (match := re.search(pattern, text))]
    if not matches:
        return None
    match, use = min(matches, key=lambda entry: entry[0].start())
    return MissingName(match["module"], match["name"], use, match[0])
