"""The adapter for TensorFlow and Keras."""

import re
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path

from crashlab.domain.submission import Submission
from crashlab.frameworks.python_spec import PythonFrameworkSpec
from crashlab.frameworks.registry import list_specs
from crashlab.frameworks.tensorflow.models import detect_model_format
from crashlab.frameworks.tensorflow.releases import DISTRIBUTION
from crashlab.frameworks.tensorflow.spec import TensorFlowSpec
from crashlab.languages.python.imports import find_imported_modules
from crashlab_worker.frameworks.memory_check_rules import MemoryCheckRules
from crashlab_worker.frameworks.python_adapter import PythonAdapter
from crashlab_worker.frameworks.tensorflow import onednn
from crashlab_worker.frameworks.tensorflow.companions import COMPANIONS
from crashlab_worker.frameworks.tensorflow.cuda_compiler import add_cuda_compiler
from crashlab_worker.frameworks.tensorflow.version_checks import is_version_at_least
from crashlab_worker.runtimes.launch_spec import LaunchSpec
from crashlab_worker.runtimes.limits import TrialLimits
from crashlab_worker.runtimes.python.framework import PythonFramework
from crashlab_worker.runtimes.python.launch import CaseRequirements
from crashlab_worker.runtimes.python.registered_interpreters import find_registered_environment
from crashlab_worker.toolchains.cuda_builds import CudaBuild, get_release_build
from crashlab_worker.toolchains.installer import Installer
lazy from crashlab_worker.frameworks.switches import Switch
lazy from crashlab_worker.frameworks.tensorflow.completion.error_table import ERROR_TABLE
lazy from crashlab_worker.frameworks.tensorflow.completion.operations import OPERATION_TABLE
lazy from crashlab_worker.frameworks.tensorflow.completion.resources.toolkit import RESOURCE_TOOLKIT
lazy from crashlab_worker.frameworks.tensorflow.completion.toolkit import TOOLKIT
lazy from crashlab_worker.frameworks.tensorflow.cpu_rewrite import RULES
lazy from crashlab_worker.frameworks.tensorflow.export.program import export_program
lazy from crashlab_worker.frameworks.tensorflow.reduction.models import (
    build_config_extraction,
    create_reducible_model,
)
lazy from crashlab_worker.frameworks.tensorflow.switches import list_cpu_dispatch_switches, list_switches
lazy from crashlab_worker.reduction.config_extraction import ConfigExtractionRequest
lazy from crashlab_worker.reduction.reducible_case import ReducibleCase
lazy from crashlab_worker.runtimes.python.completion.generated_cases.error_rules import ErrorTable
lazy from crashlab_worker.runtimes.python.completion.generated_cases.table import OperationTable
lazy from crashlab_worker.runtimes.python.completion.resources.toolkit import ResourceToolkit
lazy from crashlab_worker.runtimes.python.completion.stubs.toolkit import StubToolkit
lazy from crashlab_worker.runtimes.python.cpu_rewrite import RewriteRule
lazy from crashlab_worker.runtimes.standalone_program import StandaloneProgram

_CUDA_BUILDS = {
    "0": CudaBuild((10, 0)),
    "2.1": CudaBuild((10, 1)),
    "2.4": CudaBuild((11, 0)),
    "2.5": CudaBuild((11, 2)),
    "2.12": CudaBuild((11, 8)),
    "2.15": CudaBuild((12, 2)),
    "2.16": CudaBuild((12, 3)),
    "2.18": CudaBuild((12, 5), min_capability=(6, 0)),
}
FRAMEWORK = PythonFramework(
    spec=TensorFlowSpec(),
    runner_directory=Path(__file__).with_name("runner"),
    distribution_info=DISTRIBUTION,
    extra_requirements=("numpy", "h5py"),
    extra_packages=("tensorflow_core",),
    companions=COMPANIONS,
    cuda_extras=("and-cuda",),
    cuda_libraries={
        "2.1": ("cudatoolkit 10.0.*", "cudnn 7.*"),
        "2.4": ("cudatoolkit 10.1.*", "cudnn 7.*"),
        "2.5": ("cudatoolkit 11.0.*", "cudnn 8.*"),
        "2.12": ("cudatoolkit 11.2.*", "cudnn 8.*"),
        "2.14": ("cudatoolkit 11.8.*", "cudnn 8.*"),
    },
    get_cuda_build=partial(get_release_build, _CUDA_BUILDS),
    first_cuda_version="2.1",
)
# TensorFlow reads these variables once, on import.
_VARIABLES_BY_SETTING = {"onednn": onednn.VARIABLE, "threads": "OMP_NUM_THREADS"}
_COMPUTE_ONLY_MODULES = {"tensorflow", "keras", "numpy", "math", "random", "time"}
_BACKEND_SELECTION = re.compile(r"""^[^#\n]*KERAS_BACKEND['"]\W{1,5}['"](\w+)""", re.MULTILINE)
_CONFIGURATION_USAGE = re.compile(
    r"\b(?:config|compat|experimental|distribute|debugging|python|load_\w*library|__import__|exec|eval"
    r"|use_multiprocessing|(?:en|dis)able_\w+)\b"
)


class TensorFlowAdapter(PythonAdapter):
    framework = FRAMEWORK
    memory_check_rules = MemoryCheckRules(
        op_symbols=(
            (r"^tensorflow::(?:\(anonymous namespace\)::)?(\w+?)(?:Op|OpBase)?(?:<.*>)?::Compute\w*\(", "{}"),
        ),
        allocator_symbols=(r"^(?:tensorflow|tsl)::.*(?:[Aa]lloc|Tensor::Tensor|Buffer::Buffer)",),
        gpu_pool_variables=(("TF_GPU_ALLOCATOR", "cuda_malloc"),),
    )

    def build_requirements(self, submission: Submission) -> CaseRequirements:
        settings = submission.case.settings
        variables = {
            variable: str(int(settings[name]))
            for name, variable in _VARIABLES_BY_SETTING.items()
            if name in settings
        }
        return CaseRequirements(
            packages=[*_list_keras_2_packages(submission), *_list_backend_packages(submission)],
            variables=variables,
            model_format=detect_model_format(submission),
            allows_prewarmed_process=_allows_prewarmed_process(submission),
        )

    def build_launch_spec(
        self, submission: Submission, limits: TrialLimits, installer: Installer
    ) -> LaunchSpec:
        launch_spec = super().build_launch_spec(submission, limits, installer)
        # Nothing is downloaded for a registered interpreter.
        is_registered = find_registered_environment(FRAMEWORK.name, submission.case) is not None
        needs_compiler = submission.case.device == "cuda" and not (launch_spec.wine or is_registered)
        return add_cuda_compiler(launch_spec, installer) if needs_compiler else launch_spec

    def disable_memory_pools(self, submission: Submission, launch_spec: LaunchSpec) -> LaunchSpec:
        # Without TF_ONEDNN_USE_SYSTEM_ALLOCATOR, oneDNN kernels allocate large tensors from a BFC allocator.
        return launch_spec.with_variables(
            TF_CPU_ALLOCATOR_USE_BFC="false", TF_ONEDNN_USE_SYSTEM_ALLOCATOR="true"
        )

    def list_switches(self, submission: Submission, out_of_memory: bool) -> Iterator[Switch]:
        return list_switches(submission, out_of_memory)

    def list_cpu_dispatch_switches(self, submission: Submission) -> Iterator[Switch]:
        return list_cpu_dispatch_switches(submission)

    def list_resource_toolkits(self) -> Sequence[ResourceToolkit]:
        return (RESOURCE_TOOLKIT,)

    def get_operation_table(self) -> OperationTable:
        return OPERATION_TABLE

    def get_error_table(self) -> ErrorTable:
        return ERROR_TABLE

    def list_stub_toolkits(self) -> Sequence[StubToolkit]:
        return (TOOLKIT,)

    def list_cpu_rewrite_rules(self) -> Sequence[RewriteRule]:
        return RULES

    def create_reducible_model(self, submission: Submission, preserves_memory: bool) -> ReducibleCase | None:
        return create_reducible_model(submission, preserves_memory)

    def build_config_extraction(self, submission: Submission) -> ConfigExtractionRequest | None:
        return build_config_extraction(submission)

    def export_program(self, submission: Submission, launch_spec: LaunchSpec) -> StandaloneProgram:
        return export_program(submission, launch_spec)


ADAPTERS = (TensorFlowAdapter(),)


def _allows_prewarmed_process(submission: Submission) -> bool:
    """Return whether TensorFlow may be initialised before the job. Settings and forks must precede that."""
    script = submission.script_text or ""
    imports_compute_only = find_imported_modules(script) <= _COMPUTE_ONLY_MODULES
    return imports_compute_only and not _CONFIGURATION_USAGE.search(script) and not submission.case.settings


def _list_backend_packages(submission: Submission) -> list[str]:
    """Return the backend that the case selects for Keras 3, unless it is TensorFlow."""
    selection = _BACKEND_SELECTION.search(submission.script_text or "")
    backend = selection[1] if selection else submission.case.env.get("KERAS_BACKEND")
    modules = {spec.module for spec in list_specs() if isinstance(spec, PythonFrameworkSpec)}
    return [backend] if backend in modules - {"tensorflow"} else []


def _list_keras_2_packages(submission: Submission) -> list[str]:
    """Return tf-keras for a Keras 2 config, which has no `module` key. Keras 3, in 2.16 and later, misreads it."""
    has_keras_3 = is_version_at_least(submission.case, 2, 16)
    return ["tf-keras"] if has_keras_3 and submission.config and "module" not in submission.config else []
