"""Finds the modules that a warm runner can preload without changing a script's behaviour."""

import re
import sys
from collections.abc import Iterator, Set
from itertools import takewhile

from crashlab.languages.python.parser import parse_python
from crashlab.languages.syntax_trees import get_node_text

# Libraries read the environment on import, and a warm runner also preloads modules that are normally imported
# lazily.
_OBSERVES_IMPORT_STATE = re.compile(r"\b(?:environ|putenv|unsetenv|sys\.modules|reload)\b")
_IGNORED_NODE_TYPES = ("comment", "future_import_statement")
_ORDER_INDEPENDENT_MODULES = {*sys.stdlib_module_names, "numpy"}
_MAX_SCRIPT_CHARACTERS = 1_000_000


def list_preloadable_imports(script: str, module: str, known_modules: Set[str]) -> list[str]:
    """Return the `known_modules` that `script` imports before any other statement.

    The script's order is kept, since the load order of native libraries can matter. The list is empty unless it
    includes the framework's `module`.
    """
    if len(script) > _MAX_SCRIPT_CHARACTERS or _OBSERVES_IMPORT_STATE.search(script):
        return []
    names = (name for name in _list_leading_imports(script) if name not in _ORDER_INDEPENDENT_MODULES)
    leading_modules = list(
        dict.fromkeys(takewhile(lambda name: name == module or name in known_modules, names))
    )
    return leading_modules if module in leading_modules else []


def _list_leading_imports(script: str) -> Iterator[str]:
    for statement in parse_python(script.encode()).named_children:
        if statement.type == "import_statement":
            paths = statement.children_by_field_name("name")
        elif statement.type == "import_from_statement":
            paths = statement.children_by_field_name("module_name")
        elif statement.type in _IGNORED_NODE_TYPES or [child.type for child in statement.children] == [
            "string"
        ]:
            continue
        else:
            return
        yield from (re.split(r"\W", get_node_text(path))[0] for path in paths)
