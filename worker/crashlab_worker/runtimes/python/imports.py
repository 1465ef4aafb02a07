"""Finds the modules that a case provides and imports, and the packages to install for them."""

from collections.abc import Sequence

from crashlab.domain.submission import Submission
from crashlab.languages.python.imports import find_imported_modules
from crashlab.primitives.files import read_text
from crashlab.runtimes.python.packages import get_package_name
from crashlab_worker.runtimes.python.packages import get_installable_distributions, may_call_framework


def list_module_files(submission: Submission) -> list[str]:
    """Return the names of the case's Python files, other than its script."""
    return [name for name in submission.files if name.endswith(".py") and name != submission.case.script]


def classify_case_modules(submission: Submission, framework_module: str) -> dict[str, bool]:
    """Return each top-level module that the case's files provide, and whether it may call the framework."""
    calls_framework = dict.fromkeys(map(_get_module_name, submission.files), False)
    for name in list_module_files(submission):
        imported_modules = find_imported_modules(read_text(submission.files[name], name))
        if any(may_call_framework(module, framework_module) for module in imported_modules):
            calls_framework[_get_module_name(name)] = True
    return calls_framework


def list_packages(
    submission: Submission, framework_module: str, required_packages: Sequence[str]
) -> list[str]:
    """Return the case's packages, then those of `required_packages` and of its imports that it does not list."""
    provided_modules = {framework_module, *map(_get_module_name, submission.files)}
    external_modules = _find_transitive_imports(submission) - provided_modules
    distributions = get_installable_distributions()
    implied_packages = [
        *required_packages,
        *(distributions[module] for module in external_modules if module in distributions),
    ]
    listed_names = set(map(get_package_name, submission.case.packages))
    return [
        *submission.case.packages,
        *(package for package in implied_packages if get_package_name(package) not in listed_names),
    ]


def _find_transitive_imports(submission: Submission) -> set[str]:
    """Return the imports of the script, and of each case file that it imports or names, directly or indirectly."""
    unread_files = set(list_module_files(submission))
    pending_sources, modules = [submission.script_text or ""], set()
    while pending_sources:
        source = pending_sources.pop()
        modules |= find_imported_modules(source)
        used_files = {name for name in unread_files if name in source or _get_module_name(name) in modules}
        unread_files -= used_files
        pending_sources += [read_text(submission.files[name], name) for name in used_files]
    return modules


def _get_module_name(file_name: str) -> str:
    return file_name.partition("/")[0].removesuffix(".py")
