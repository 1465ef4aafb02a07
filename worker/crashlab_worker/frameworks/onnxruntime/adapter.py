"""The adapter for ONNX Runtime."""

from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path

from crashlab.domain.submission import Submission
from crashlab.frameworks.onnxruntime.releases import DISTRIBUTION
from crashlab.frameworks.onnxruntime.spec import OnnxRuntimeSpec
from crashlab_worker.frameworks.memory_check_rules import MemoryCheckRules
from crashlab_worker.frameworks.python_adapter import PythonAdapter
from crashlab_worker.runtimes.launch_spec import LaunchSpec
from crashlab_worker.runtimes.python.framework import PythonFramework
from crashlab_worker.runtimes.python.launch import CaseRequirements
from crashlab_worker.toolchains.cuda_builds import CudaBuild, get_release_build
lazy from crashlab.domain.facts import ReportFacts
lazy from crashlab_worker.frameworks.jax.completion.toolkit import TOOLKIT as JAX_TOOLKIT
lazy from crashlab_worker.frameworks.onnxruntime.completion.error_table import ERROR_TABLE
lazy from crashlab_worker.frameworks.onnxruntime.completion.operations import NodeCompleter
lazy from crashlab_worker.frameworks.onnxruntime.completion.resources.toolkit import RESOURCE_TOOLKIT
lazy from crashlab_worker.frameworks.onnxruntime.completion.toolkit import TOOLKIT
lazy from crashlab_worker.frameworks.onnxruntime.cpu_rewrite import RULES
lazy from crashlab_worker.frameworks.onnxruntime.export.program import (
    export_program,
    list_external_weight_files,
)
lazy from crashlab_worker.frameworks.onnxruntime.reduction.models import (
    build_config_extraction,
    create_reducible_model,
)
lazy from crashlab_worker.frameworks.onnxruntime.switches import list_switches
lazy from crashlab_worker.frameworks.pytorch.completion.resources.toolkit import (
    RESOURCE_TOOLKIT as PYTORCH_RESOURCE_TOOLKIT,
)
lazy from crashlab_worker.frameworks.pytorch.completion.toolkit import TOOLKIT as PYTORCH_TOOLKIT
lazy from crashlab_worker.frameworks.switches import Switch
lazy from crashlab_worker.frameworks.tensorflow.completion.resources.toolkit import (
    RESOURCE_TOOLKIT as TENSORFLOW_RESOURCE_TOOLKIT,
)
lazy from crashlab_worker.frameworks.tensorflow.completion.toolkit import (
    TOOLKIT as TENSORFLOW_TOOLKIT,
)
lazy from crashlab_worker.reduction.config_extraction import ConfigExtractionRequest
lazy from crashlab_worker.reduction.reducible_case import ReducibleCase
lazy from crashlab_worker.runtimes.completion import Completer
lazy from crashlab_worker.runtimes.python.completion.generated_cases.error_rules import ErrorTable
lazy from crashlab_worker.runtimes.python.completion.resources.toolkit import ResourceToolkit
lazy from crashlab_worker.runtimes.python.completion.stubs.toolkit import StubToolkit
lazy from crashlab_worker.runtimes.python.cpu_rewrite import RewriteRule
lazy from crashlab_worker.runtimes.standalone_program import StandaloneProgram

_CUDA_BUILDS = {
    "0": CudaBuild((10, 1)),
    "1.5": CudaBuild((10, 2)),
    "1.7": CudaBuild((11, 0)),
    "1.19": CudaBuild((12, 0)),
    "1.27": CudaBuild((13, 0)),
}
FRAMEWORK = PythonFramework(
    spec=OnnxRuntimeSpec(),
    runner_directory=Path(__file__).with_name("runner"),
    distribution_info=DISTRIBUTION,
    cuda_extras=("cuda", "cudnn"),
    cuda_libraries={
        "1.5": ("cudatoolkit 10.1.*", "cudnn 7.*"),
        "1.7": ("cudatoolkit 10.2.*", "cudnn 8.*"),
        "1.19": ("cudatoolkit 11.8.*", "cudnn 8.*"),
        "1.21": ("cuda-libraries 12.*", "cudnn 9.*"),
    },
    get_cuda_build=partial(get_release_build, _CUDA_BUILDS),
    first_cuda_version=None,
)


class OnnxRuntimePythonAdapter(PythonAdapter):
    framework = FRAMEWORK
    has_pool_dependent_errors = True
    memory_check_rules = MemoryCheckRules(
        op_symbols=(
            (r"^onnxruntime::(?:contrib::|ml::)?([A-Z]\w+?)(?:Op)?(?:<.*>)?(?:$|::Compute\()", "{}"),
        ),
        allocator_symbols=(r"^onnxruntime::.*(?:Allocator|Arena|ExecutionFrame)",),
        # MLAS masks its loads at the end of a buffer.
        exact_read_modules=("onnxruntime",),
    )

    def build_requirements(self, submission: Submission) -> CaseRequirements:
        thread_count = submission.case.settings.get("threads")
        # Releases before 1.7 use OpenMP's thread pool.
        variables = {"OMP_NUM_THREADS": str(thread_count)} if thread_count else {}
        onnx_packages = ["onnx"] if submission.config else []
        return CaseRequirements(packages=onnx_packages, variables=variables, preloads=onnx_packages)

    def disable_memory_pools(self, submission: Submission, launch_spec: LaunchSpec) -> LaunchSpec:
        return launch_spec.with_job_options(disable_memory_pools=True)

    def list_resource_toolkits(self) -> Sequence[ResourceToolkit]:
        return (RESOURCE_TOOLKIT, PYTORCH_RESOURCE_TOOLKIT, TENSORFLOW_RESOURCE_TOOLKIT)

    def create_no_code_completer(self, facts: ReportFacts) -> Completer:
        return NodeCompleter(self.framework.name, facts)

    def get_error_table(self) -> ErrorTable:
        return ERROR_TABLE

    def list_stub_toolkits(self) -> Sequence[StubToolkit]:
        """Return the toolkit, and those of the frameworks from which a script may export its model."""
        return (TOOLKIT, JAX_TOOLKIT, PYTORCH_TOOLKIT, TENSORFLOW_TOOLKIT)

    def list_model_attachments(self, submission: Submission) -> list[str]:
        return list_external_weight_files(submission)

    def list_switches(self, submission: Submission, out_of_memory: bool) -> Iterator[Switch]:
        return list_switches(submission, out_of_memory)

    def list_cpu_rewrite_rules(self) -> Sequence[RewriteRule]:
        return RULES

    def create_reducible_model(self, submission: Submission, preserves_memory: bool) -> ReducibleCase | None:
        return create_reducible_model(submission, preserves_memory)

    def build_config_extraction(self, submission: Submission) -> ConfigExtractionRequest | None:
        return build_config_extraction(submission)

    def export_program(self, submission: Submission, launch_spec: LaunchSpec) -> StandaloneProgram:
        return export_program(submission, launch_spec)


ADAPTERS = (OnnxRuntimePythonAdapter(),)
