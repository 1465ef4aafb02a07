"""The adapter for JAX."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from packaging.version import Version

from crashlab.domain.case import Case
from crashlab.domain.submission import Submission
from crashlab.frameworks.jax.releases import CUDA_BUILDS, JAXLIB_DISTRIBUTION
from crashlab.languages.python.imports import find_imported_modules
from crashlab.primitives.errors import CouldNotRunError
from crashlab.runtimes.python.releases import NIGHTLY
from crashlab_worker.frameworks.jax.releases import FRAMEWORK, list_releases, resolve_release_pair
from crashlab_worker.frameworks.jax.variables import build_variables
from crashlab_worker.frameworks.memory_check_rules import MemoryCheckRules
from crashlab_worker.frameworks.python_adapter import PythonAdapter
from crashlab_worker.runtimes.launch_spec import LaunchSpec
from crashlab_worker.runtimes.limits import TrialLimits
from crashlab_worker.runtimes.python.launch import CaseRequirements, build_python_launch_spec
from crashlab_worker.runtimes.python.registered_interpreters import find_registered_environment
from crashlab_worker.toolchains.installer import Installer
lazy from crashlab_worker.frameworks.jax.completion.operations import OPERATION_TABLE
lazy from crashlab_worker.frameworks.jax.completion.toolkit import TOOLKIT
lazy from crashlab_worker.frameworks.jax.cpu_rewrite import rewrite_for_cpu
lazy from crashlab_worker.frameworks.jax.export.program import export_program
lazy from crashlab_worker.frameworks.jax.switches import list_cpu_dispatch_switches, list_switches
lazy from crashlab_worker.frameworks.pytorch.completion.resources.toolkit import (
    RESOURCE_TOOLKIT as PYTORCH_RESOURCE_TOOLKIT,
)
lazy from crashlab_worker.frameworks.switches import Switch
lazy from crashlab_worker.frameworks.tensorflow.completion.resources.toolkit import (
    RESOURCE_TOOLKIT as TENSORFLOW_RESOURCE_TOOLKIT,
)
lazy from crashlab_worker.runtimes.python.completion.generated_cases.error_rules import ErrorTable
lazy from crashlab_worker.runtimes.python.completion.generated_cases.table import OperationTable
lazy from crashlab_worker.runtimes.python.completion.resources.toolkit import ResourceToolkit
lazy from crashlab_worker.runtimes.python.completion.stubs.toolkit import StubToolkit
lazy from crashlab_worker.runtimes.standalone_program import StandaloneProgram

_FIRST_CUDA_PLUGIN = Version("0.4.23")
_FIRST_WITH_CUDA_EXTRA = Version("0.4.30")
_FIRST_CUDA_13_PLUGIN = Version("0.7.2")


class JaxAdapter(PythonAdapter):
    framework = FRAMEWORK
    dispatches_asynchronously = True
    memory_check_rules = MemoryCheckRules(gpu_pool_variables=(("XLA_PYTHON_CLIENT_ALLOCATOR", "platform"),))

    def build_requirements(self, submission: Submission) -> CaseRequirements:
        variables = build_variables(submission.case)
        # Keras defaults to TensorFlow, which is not installed unless the script imports it.
        if find_imported_modules(submission.script_text or "") & {"keras", "tensorflow"} == {"keras"}:
            variables["KERAS_BACKEND"] = "jax"
        return CaseRequirements(variables=variables)

    def build_launch_spec(
        self, submission: Submission, limits: TrialLimits, installer: Installer
    ) -> LaunchSpec:
        case = submission.case
        if find_registered_environment(FRAMEWORK.name, case):
            return super().build_launch_spec(submission, limits, installer)
        requirements = self.build_requirements(submission)
        pair = resolve_release_pair(installer, case.version, case.device == "cuda")
        jaxlib_pin = next((package for package in case.packages if package.startswith("jaxlib==")), "")
        jaxlib = jaxlib_pin.removeprefix("jaxlib==") or pair.jaxlib
        # The runtime selects the Python version from the release's wheels, so jaxlib is installed as the release.
        extra_requirements = (f"jax=={pair.jax}", *_list_cuda_requirements(case, pair.jax, jaxlib))
        framework = replace(
            FRAMEWORK, distribution_info=JAXLIB_DISTRIBUTION, extra_requirements=extra_requirements
        )
        packages = [package for package in case.packages if package not in (jaxlib_pin, "jaxlib")]
        jaxlib_submission = Submission(
            case.with_fields(version=jaxlib, build=None, packages=packages), submission.files
        )
        launch_spec = build_python_launch_spec(framework, jaxlib_submission, limits, installer, requirements)
        substitution = [f"it ran on {pair.jax}, as {pair.reason}"] if pair.reason else []
        return replace(
            launch_spec,
            version=pair.jax,
            build=case.build,
            differences=(*substitution, *launch_spec.differences),
        )

    def list_releases(self, installer: Installer) -> list[str]:
        return list_releases(installer)

    def resolve_nightly(self, submission: Submission, installer: Installer) -> str:
        return resolve_release_pair(installer, NIGHTLY, submission.case.device == "cuda").jax

    def rewrite_for_cpu(self, submission: Submission) -> tuple[Submission, list[str]]:
        return rewrite_for_cpu(submission)

    def list_switches(self, submission: Submission, out_of_memory: bool) -> Iterator[Switch]:
        return list_switches(submission, out_of_memory)

    def list_cpu_dispatch_switches(self, submission: Submission) -> Iterator[Switch]:
        return list_cpu_dispatch_switches(submission)

    def list_resource_toolkits(self) -> Sequence[ResourceToolkit]:
        """JAX has no datasets, so its scripts load those of other frameworks."""
        return (PYTORCH_RESOURCE_TOOLKIT, TENSORFLOW_RESOURCE_TOOLKIT)

    def get_operation_table(self) -> OperationTable:
        return OPERATION_TABLE

    def get_error_table(self) -> ErrorTable:
        return ErrorTable(libraries=(Path(__file__).with_name("completion") / "error_cases.py",))

    def list_stub_toolkits(self) -> Sequence[StubToolkit]:
        return (TOOLKIT,)

    def export_program(self, submission: Submission, launch_spec: LaunchSpec) -> StandaloneProgram:
        return export_program(submission, launch_spec)


ADAPTERS = (JaxAdapter(),)


def _list_cuda_requirements(case: Case, jax: str, jaxlib: str) -> list[str]:
    """Return the requirements for NVIDIA's libraries and the CUDA plugin, whose version must equal `jaxlib`."""
    if case.device != "cuda":
        return []
    build = case.build or CUDA_BUILDS[0]
    first_version = _FIRST_CUDA_13_PLUGIN if build == "cuda13" else _FIRST_CUDA_PLUGIN
    if Version(jax) < first_version or case.os == "windows":
        raise CouldNotRunError(
            f"JAX's {build} plugin is published for Linux, from version {first_version} on."
        )
    if Version(jax) < _FIRST_WITH_CUDA_EXTRA:
        return [f"jax[{build}]"]
    return [f"jax-{build}-plugin[with-cuda]=={jaxlib}"]
