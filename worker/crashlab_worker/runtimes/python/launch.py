"""Builds the launch spec of a case for any Python framework."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from crashlab.domain.submission import Submission
from crashlab.primitives.errors import CouldNotRunError
from crashlab_worker.runtimes.launch_spec import LaunchSpec
from crashlab_worker.runtimes.limits import TrialLimits
from crashlab_worker.runtimes.python.environments import PythonEnvironment, install_environment
from crashlab_worker.runtimes.python.framework import PythonFramework
from crashlab_worker.runtimes.python.imports import classify_case_modules, list_module_files, list_packages
from crashlab_worker.runtimes.python.packages import get_installable_distributions
from crashlab_worker.runtimes.python.registered_interpreters import find_registered_environment
from crashlab_worker.runtimes.python.runner.jobs import PythonJob
from crashlab_worker.runtimes.python.runner_package import START_SCRIPT, get_driver_module, install_runner
from crashlab_worker.runtimes.wine.installation import install_wine_for_case, to_windows_path
from crashlab_worker.sandbox.protocol import Command
from crashlab_worker.toolchains.conda import ensure_conda_environment
from crashlab_worker.toolchains.installer import Installer
lazy from crashlab_worker.runtimes.python.outline import ScriptAnalysis, analyze_script
lazy from crashlab_worker.runtimes.python.preloading import list_preloadable_imports

_DEFAULT_VARIABLES = {
    "PYTHONFAULTHANDLER": "1",
    "PYTHONUNBUFFERED": "1",
    "PYTHONIOENCODING": "utf-8",
    "PYTHONDONTWRITEBYTECODE": "1",
    # The sandbox's user ID may have no passwd entry, and some libraries need a user name.
    "USER": "crashlab",
    "HF_HUB_OFFLINE": "1",
    # From glibc 2.41, libraries that need an executable stack, as in many old wheels, load only with this tunable.
    "GLIBC_TUNABLES": "glibc.rtld.execstack=2",
}
# oneDNN and MKL read these variables once, when they load.
_AVX2_VARIABLES = dict.fromkeys(("ONEDNN_MAX_CPU_ISA", "DNNL_MAX_CPU_ISA", "MKL_ENABLE_INSTRUCTIONS"), "AVX2")
_SYSTEM_PATH = "/usr/local/bin:/usr/bin:/bin"


@dataclass(frozen=True)
class CaseRequirements:
    """The framework-specific parts of one case's launch spec."""

    packages: Sequence[str] = ()
    variables: Mapping[str, str] = field(default_factory=dict)
    needs_compiler: bool = False
    # Modules that a warm runner imports after the framework, for a model or an op.
    preloads: Sequence[str] = ()
    # The format in which the driver loads the model.
    model_format: str | None = None
    # A normalized config that replaces the case's, or None.
    model_config: Any = None
    # Whether the job may run in a process that has already run the driver's warm-up.
    allows_prewarmed_process: bool = False


def build_python_launch_spec(
    framework: PythonFramework,
    submission: Submission,
    limits: TrialLimits,
    installer: Installer,
    requirements: CaseRequirements,
) -> LaunchSpec:
    """Install the environment and runner for `submission`, and return how to run it. Raises CouldNotRunError."""
    case, script = submission.case, submission.script_text
    if requirements.needs_compiler and case.os == "windows":
        raise CouldNotRunError("Compiling for Windows takes Microsoft's C++ compiler, which Wine lacks.")
    wine = install_wine_for_case(case, installer)
    analysis = None
    if script is not None:
        analysis = analyze_script(
            script, framework.module, classify_case_modules(submission, framework.module)
        )
    test_packages = ["pytest"] if analysis and analysis.test_runner == "pytest" else []
    environment = find_registered_environment(framework.name, case) or install_environment(
        installer,
        framework,
        case,
        list_packages(submission, framework.module, [*requirements.packages, *test_packages]),
    )
    runner_root = install_runner(installer, framework.runner_directory, environment.python)
    # Nothing is downloaded for a registered interpreter, so it uses the machine's compiler.
    compilers = [_install_compiler(installer)] if requirements.needs_compiler and environment.python else []
    isa_variables = _AVX2_VARIABLES if case.settings.get("avx512") is False else {}
    case_variables = {**isa_variables, **requirements.variables, **case.env}
    executable, start_script = str(environment.executable), runner_root / START_SCRIPT
    arguments = (
        get_driver_module(framework.runner_directory),
        *_list_preloads(framework, submission, requirements),
    )
    if wine:
        variables = {**_DEFAULT_VARIABLES, **environment.variables, **case_variables}
        argv = (executable, to_windows_path(start_script), *arguments)
        command = wine.build_command(argv, variables, environment.program_directories, limits.timeout)
    else:
        variables = _build_linux_variables(environment, compilers, case_variables)
        command = Command((executable, str(start_script), *arguments), variables, stack_signal="SIGURG")
    # A script controls its own loops and threads.
    ignored_fields = [
        name for name in ("steps", "concurrency") if script is not None and getattr(case, name) > 1
    ]
    return LaunchSpec(
        version=environment.version,
        build=environment.build,
        replaced_build=environment.replaced_build,
        index_url=environment.index_url,
        runtime=environment.runtime,
        mounts=(*environment.mounts, runner_root, *compilers, *(wine.mounts if wine else ())),
        runner=command,
        job=_build_job(submission, requirements, analysis),
        files={**submission.files, **({case.script: script.encode()} if case.script and script else {})},
        forks=True,
        wine=wine.version if wine else None,
        packages=environment.packages,
        differences=(
            *environment.differences,
            *(f"{name} does not apply to a script" for name in ignored_fields),
        ),
        outline=analysis.outline if analysis else None,
        framework_module=framework.module,
    )


def _build_job(
    submission: Submission, requirements: CaseRequirements, analysis: ScriptAnalysis | None
) -> PythonJob:
    case = submission.case
    nested_fields = case.model_dump(include={"op", "inputs"})
    config = submission.config if requirements.model_config is None else requirements.model_config
    return {
        "device": case.device,
        "action": case.action,
        "steps": case.steps,
        "concurrency": case.concurrency,
        "settings": dict(case.settings),
        "seed": case.seed if analysis is None or "seed" in case.model_fields_set else None,
        "script": case.script,
        "op": nested_fields["op"],
        "model": case.model if config is None else config,
        "model_format": requirements.model_format,
        "inputs": nested_fields["inputs"],
        "allows_prewarmed_process": requirements.allows_prewarmed_process,
        "test_runner": analysis.test_runner if analysis else None,
        "statement_count": len(analysis.outline.statements) if analysis else 0,
        "probes": analysis.probes if analysis else (),
    }


def _list_preloads(
    framework: PythonFramework, submission: Submission, requirements: CaseRequirements
) -> list[str]:
    if submission.script_text is None:
        return [framework.module, *requirements.preloads]
    # A module of the case may shadow one that the framework imports.
    if list_module_files(submission):
        return []
    known_modules = get_installable_distributions().keys()
    return list_preloadable_imports(submission.script_text, framework.module, known_modules)


def _build_linux_variables(
    environment: PythonEnvironment, compilers: list[Path], case_variables: Mapping[str, str]
) -> dict[str, str]:
    variables = {**_DEFAULT_VARIABLES, **environment.variables}
    for prefix in compilers:
        variables |= {"CC": str(prefix / "bin/gcc"), "CXX": str(prefix / "bin/g++")}
    variables |= case_variables
    search_paths: dict[str, Sequence[Path | str]] = {
        "PATH": [*environment.program_directories, *(prefix / "bin" for prefix in compilers), _SYSTEM_PATH],
        "LD_LIBRARY_PATH": [*environment.library_directories],
    }
    # The case's search paths come first, and the toolchain's directories are appended to them.
    for name, directories in search_paths.items():
        if entries := [str(directory) for directory in (variables.get(name), *directories) if directory]:
            variables[name] = os.pathsep.join(entries)
    return variables


def _install_compiler(installer: Installer) -> Path:
    return ensure_conda_environment(installer, "C++ compiler", ["gxx 12.*", "ninja"])
