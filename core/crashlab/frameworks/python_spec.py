"""The base class of the specs of frameworks that run on Python."""

from abc import abstractmethod
from collections.abc import Mapping
from typing import Any

lazy from packaging.version import InvalidVersion, Version

from crashlab.frameworks.spec import FrameworkSpec
from crashlab.runtimes.spec import JVM, PYTHON, RuntimeSpec
lazy from crashlab.domain.submission import Submission
lazy from crashlab.languages.python.imports import find_imported_modules
lazy from crashlab.runtimes.python.packages import get_package_name
lazy from crashlab.runtimes.python.releases import normalize_python_release


class PythonFrameworkSpec(FrameworkSpec):
    runtimes: tuple[RuntimeSpec, ...] = (PYTHON,)
    # The first components of the framework's dotted op names.
    op_roots: tuple[str, ...] = ()
    # The framework's top-level module. Modules whose names start with it also belong to the framework.
    module: str
    # Other modules that belong to the framework when it is their backend, such as `keras`.
    frontend_modules: tuple[str, ...] = ()
    # Related modules that are installed when a script of any framework imports them. Each has the name of its
    # distribution, with `_` for `-`.
    installable_modules: tuple[str, ...] = ()
    # Matches scripts in which the framework may read a function's bytecode, which coverage probes would change.
    bytecode_reader_pattern: str | None = None

    @property
    @abstractmethod
    def import_scores(self) -> Mapping[str, int]:
        """The score of a script that imports each top-level module.

        Use 10 or more for a module that implies the framework, and less for one that other frameworks also use.
        """

    @property
    def release_probe(self) -> Mapping[str, Any]:
        return {"script": "pass\n"}

    def matches_op(self, op_name: str) -> bool:
        return op_name.partition(".")[0] in self.op_roots

    def score_script(self, script_name: str, script_text: str) -> int:
        if JVM.matches_script(script_name):
            return 0
        modules = find_imported_modules(script_text)
        return max((score for module, score in self.import_scores.items() if module in modules), default=0)

    def normalize_release(self, submission: Submission) -> Submission:
        return normalize_python_release(submission)

    def is_newer(self, version: str, than: str) -> bool:
        try:
            return Version(version) > Version(than)
        except InvalidVersion:
            return False

    def is_version_independent(self, build: str | None) -> bool:
        """Return whether many releases have `build`. A local version label, such as cu117, belongs to one."""
        return build in ("cpu", "gpu")

    def adapt_to_release(self, submission: Submission, version: str) -> list[Submission]:
        # Each release needs the Python version and the package versions of its own date, so both are unpinned.
        case = submission.case
        build = case.build if self.is_version_independent(case.build) else None
        packages = [get_package_name(package) for package in case.packages]
        return [submission.with_fields(version=version, build=build, runtime=None, packages=packages)]
