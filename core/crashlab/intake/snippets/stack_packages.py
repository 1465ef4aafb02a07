"""Finds the third-party Python packages through which a report's traceback passes."""

import re
from collections.abc import Collection, Iterable
from itertools import islice

from crashlab.frameworks.python_spec import PythonFrameworkSpec
from crashlab.frameworks.registry import list_report_rules, list_specs
from crashlab.intake.snippets.python_imports import find_distribution, is_stdlib_module
from crashlab.languages.python.imports import find_imported_modules
from crashlab.runtimes.python.packages import get_package_name

# A source path in a frame of Python, IPython or pytest, or in the message of an `ImportError`.
_SOURCE_PATH = re.compile(
    r"""^[ \t>│]{0,12}(?:File "?)?\[?([^\s"'][^\n"']{0,300}?\.py)(?:", line \d|:\d+(?:,|:| ) ?in |\]\(| in )"""
    r"|cannot import name [^\n(]{1,200}\(([^\n()]{1,300}\.py)\)",
    re.MULTILINE,
)
_MAX_PATH_COUNT = 400
_MAX_MODULE_COUNT = 4
# Packages that only wrap or launch other code, so that their version does not decide a failure.
_WRAPPER_MODULE = re.compile(
    r"_?py(?:test|devd?\w*)|pluggy|IPython|ipykernel\w*|debugpy|pip|setuptools|pkg_resources|_distutils_hack|tqdm"
    r"|click|fire|typer|hydra|absl|google|six|wrapt|decorator|typing_extensions|requests|urllib3|numpy|PIL"
)


def list_stack_modules(text: str, code: str) -> list[str]:
    """Return the modules on the stack in `text` that `code` imports, and the innermost one that those call.

    The modules of frameworks are excluded, since the framework's release determines their versions.
    """
    imported_modules = set(filter(is_library_module, find_imported_modules(code)))
    if not imported_modules or ".py" not in text:
        return []
    modules: dict[str, None] = {}
    innermost_module = ""
    for match in islice(_SOURCE_PATH.finditer(text), _MAX_PATH_COUNT):
        module = find_path_module(match[1] or match[2], imported_modules)
        if module in imported_modules:
            modules[module] = None
        if modules and is_library_module(module):
            innermost_module = module
    return list(filter(None, dict.fromkeys([*modules, innermost_module])))[:_MAX_MODULE_COUNT]


def find_path_module(path: str, known_modules: Collection[str]) -> str:
    """Return the top-level module of the file at `path`, or "". In a source checkout it is one of `known_modules`."""
    _, separator, package_path = path.replace("\\", "/").rpartition("-packages/")
    directories = package_path.split("/")[:-1]
    if separator:
        return next(iter(directories), "")
    return next((name for name in reversed(directories) if name in known_modules), "")


def find_unversioned_packages(text: str, code: str, packages: Iterable[str]) -> dict[str, str]:
    """Return the top-level module of each of `packages` that is on the stack in `text` and has no version."""
    names = {package for package in packages if package == get_package_name(package)}
    modules = list_stack_modules(text, code) if names else []
    return {name: module for module in modules if (name := find_distribution(module) or "") in names}


def find_absent_package(frames: Iterable[str], code: str, packages: Iterable[str]) -> str | None:
    """Return the distribution of the innermost third-party module in a signature's `frames`, unless `code` can
    reach it: by importing it, or through the installed `packages`.
    """
    paths = (frame.partition(".py:")[0] for frame in frames if ".py:" in frame)
    modules = (path.partition("/")[0] for path in paths if "/" in path)
    module = next(filter(is_library_module, modules), None)
    if module is None or module in find_imported_modules(code):
        return None
    distribution = find_distribution(module)
    return None if distribution in set(map(get_package_name, packages)) else distribution


def is_library_module(module: str) -> bool:
    """Return whether `module` is a third-party package whose version is independent of a framework's."""
    if not module.isidentifier() or is_stdlib_module(module) or _WRAPPER_MODULE.fullmatch(module):
        return False
    if any(module in rules.framework_modules for rules in list_report_rules()):
        return False
    is_companion = any(
        module in spec.frontend_modules
        or (module.startswith(spec.module) and module in spec.installable_modules)
        for spec in list_specs()
        if isinstance(spec, PythonFrameworkSpec)
    )
    return not is_companion and find_distribution(module) is not None
