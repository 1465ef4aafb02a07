"""Classifies the top-level modules that a script imports. Framework-specific data comes from core's specs."""

import re
import sys
from collections.abc import Set
from functools import cache

from crashlab.frameworks.python_spec import PythonFrameworkSpec
from crashlab.frameworks.registry import list_specs

# Packages that never call a framework by themselves.
# fmt: off
_INDEPENDENT_PACKAGES = frozenset({
    "absl", "cv2", "google", "h5py", "hypothesis", "librosa", "matplotlib", "memory_profiler", "ml_dtypes", "numpy",
    "onnx", "onnxscript", "packaging", "pandas", "parameterized", "PIL", "psutil", "pytest", "requests", "scipy",
    "six", "skl2onnx", "sklearn", "soundfile", "tqdm", "typing_extensions", "yaml", "cloudpickle", "dill", "joblib",
    "numba", "distutils", "imp", "pkg_resources", "crashlab_runner", *sys.stdlib_module_names,
})
# fmt: on
# Libraries that scripts commonly import and reporters forget to list.
_DISTRIBUTIONS_BY_MODULE = {
    **{
        name: name for name in ("einops", "h5py", "matplotlib", "pandas", "psutil", "pytest", "scipy", "tqdm")
    },
    "PIL": "pillow",
    "sklearn": "scikit-learn",
}


@cache
def _get_specs_by_module() -> dict[str, PythonFrameworkSpec]:
    return {spec.module: spec for spec in list_specs() if isinstance(spec, PythonFrameworkSpec)}


@cache
def get_installable_distributions() -> dict[str, str]:
    """Return the distribution of each module that is installed on import. No other import installs anything."""
    modules = (module for spec in _get_specs_by_module().values() for module in spec.installable_modules)
    return _DISTRIBUTIONS_BY_MODULE | {module: module.replace("_", "-") for module in modules}


def is_framework_package(package: str, framework_module: str) -> bool:
    """Return whether `package` belongs to the framework whose top-level module is `framework_module`."""
    spec = _get_specs_by_module().get(framework_module)
    return package.startswith(framework_module) or bool(spec and package in spec.frontend_modules)


def may_call_framework(package: str, framework_module: str) -> bool:
    """Return False only if `package` is known to be independent of the framework, or is another framework."""
    if is_framework_package(package, framework_module):
        return True
    specs = _get_specs_by_module().values()
    is_other_framework = any(package in (spec.module, *spec.frontend_modules) for spec in specs)
    return not (is_other_framework or package in _INDEPENDENT_PACKAGES)


def may_framework_read_bytecode(script: str, modules: Set[str]) -> bool:
    """Return whether `script` may pass a function to a bytecode compiler of a framework in `modules`."""
    patterns = (
        spec.bytecode_reader_pattern for module, spec in _get_specs_by_module().items() if module in modules
    )
    return any(pattern and re.search(pattern, script) for pattern in patterns)
