"""The adapter for PyTorch."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from crashlab.domain.case import Case
from crashlab.domain.submission import Submission
from crashlab.frameworks.pytorch.models import detect_model_format, parse_layers
from crashlab.frameworks.pytorch.releases import DISTRIBUTION
from crashlab.frameworks.pytorch.spec import PyTorchSpec
from crashlab.primitives.errors import CouldNotRunError
from crashlab_worker.frameworks.memory_check_rules import MemoryCheckRules
from crashlab_worker.frameworks.python_adapter import PythonAdapter
from crashlab_worker.frameworks.pytorch.companions import COMPANIONS
from crashlab_worker.frameworks.pytorch.cuda_builds import get_cuda_build
from crashlab_worker.runtimes.launch_spec import LaunchSpec
from crashlab_worker.runtimes.python.framework import PythonFramework
from crashlab_worker.runtimes.python.launch import CaseRequirements
lazy from crashlab.domain.facts import ReportFacts
lazy from crashlab_worker.frameworks.onnxruntime.completion.resources.toolkit import (
    RESOURCE_TOOLKIT as ONNX_RESOURCE_TOOLKIT,
)
lazy from crashlab_worker.frameworks.pytorch.completion.data_loaders import DataLoaderCompleter
lazy from crashlab_worker.frameworks.pytorch.completion.errors import ERROR_TABLE
lazy from crashlab_worker.frameworks.pytorch.completion.operations import OPERATION_TABLE
lazy from crashlab_worker.frameworks.pytorch.completion.resources.toolkit import RESOURCE_TOOLKIT
lazy from crashlab_worker.frameworks.pytorch.completion.toolkit import TOOLKIT
lazy from crashlab_worker.frameworks.pytorch.cpu_rewrite import RULES
lazy from crashlab_worker.frameworks.pytorch.export.program import export_program
lazy from crashlab_worker.frameworks.pytorch.reduction.models import create_reducible_model
lazy from crashlab_worker.frameworks.pytorch.switches import list_cpu_dispatch_switches, list_switches
lazy from crashlab_worker.frameworks.switches import Switch
lazy from crashlab_worker.reduction.reducible_case import ReducibleCase
lazy from crashlab_worker.runtimes.completer_composition import combine_completers
lazy from crashlab_worker.runtimes.completion import Completer
lazy from crashlab_worker.runtimes.python.completion.generated_cases.error_rules import ErrorTable
lazy from crashlab_worker.runtimes.python.completion.generated_cases.table import OperationTable
lazy from crashlab_worker.runtimes.python.completion.resources.toolkit import ResourceToolkit
lazy from crashlab_worker.runtimes.python.completion.stubs.toolkit import StubToolkit
lazy from crashlab_worker.runtimes.python.cpu_rewrite import RewriteRule
lazy from crashlab_worker.runtimes.standalone_program import StandaloneProgram

FRAMEWORK = PythonFramework(
    spec=PyTorchSpec(),
    runner_directory=Path(__file__).with_name("runner"),
    distribution_info=DISTRIBUTION,
    extra_requirements=("numpy", "setuptools"),
    cuda_only_requirements=("triton", "pytorch-triton"),
    get_cuda_build=get_cuda_build,
    version_file="torch/version.py",
    companions=COMPANIONS,
)
_AUDIO_FILE_USAGE = re.compile(r"\btorchaudio\.(?:load|info|save)\(")
_COMPILER_USAGE = re.compile(r"torch\.compile|\.compile\(|\b_dynamo\b|\b_inductor\b|\bcpp_extension\b")


class PyTorchAdapter(PythonAdapter):
    framework = FRAMEWORK
    reports_gpu_memory = True
    memory_check_rules = MemoryCheckRules(
        op_symbols=(
            (r"^at::_ops::(\w+)::(?:call|redispatch)\b", "aten::{}"),
            # A call through `torch.ops` shows only the generated wrapper.
            (r"\bwrapper_(?:Sparse|SparseCsr|Quantized|Mkldnn)?CPU_+(\w+)", "aten::{}"),
        ),
        gpu_op_symbols=(r"at::_ops::(\w+)::call",),
        wrapper_prefixes=("at::parallel_for", "at::native::DispatchStub"),
        allocator_symbols=(r"^(?:at|c10)::.*(?:empty|[Aa]lloc|create_out|set_output|StorageImpl)",),
        gpu_pool_variables=(("PYTORCH_NO_CUDA_MEMORY_CACHING", "1"),),
    )

    def build_requirements(self, submission: Submission) -> CaseRequirements:
        _validate_op_device(submission.case)
        model_format = detect_model_format(submission)
        # PyTorch reads this variable once, on import.
        variables = {"ATEN_CPU_CAPABILITY": "avx2"} if submission.case.settings.get("avx512") is False else {}
        requirements = CaseRequirements(
            variables=variables, needs_compiler=_needs_compiler(submission), model_format=model_format
        )
        if _AUDIO_FILE_USAGE.search(submission.script_text or ""):
            # torchaudio needs a decoder, and does not declare one as a dependency.
            return replace(requirements, packages=["soundfile"])
        if model_format == "layers":
            layers = [layer.model_dump() for layer in parse_layers(submission.config)]
            return replace(requirements, model_config=layers)
        if model_format == "huggingface":
            transformers = _build_transformers_requirement(submission.config.get("transformers_version"))
            return replace(requirements, packages=[transformers], preloads=["transformers.modeling_utils"])
        return requirements

    def list_switches(self, submission: Submission, out_of_memory: bool) -> Iterator[Switch]:
        return list_switches(submission, out_of_memory)

    def list_cpu_dispatch_switches(self, submission: Submission) -> Iterator[Switch]:
        return list_cpu_dispatch_switches(submission)

    def list_resource_toolkits(self) -> Sequence[ResourceToolkit]:
        return (RESOURCE_TOOLKIT, ONNX_RESOURCE_TOOLKIT)

    def get_operation_table(self) -> OperationTable:
        return OPERATION_TABLE

    def get_error_table(self) -> ErrorTable:
        return ERROR_TABLE

    def create_no_code_completer(self, facts: ReportFacts) -> Completer:
        data_loader_completer = DataLoaderCompleter(self.framework.name, facts)
        return combine_completers(data_loader_completer, super().create_no_code_completer(facts))

    def list_stub_toolkits(self) -> Sequence[StubToolkit]:
        return (TOOLKIT,)

    def list_cpu_rewrite_rules(self) -> Sequence[RewriteRule]:
        return RULES

    def create_reducible_model(self, submission: Submission, preserves_memory: bool) -> ReducibleCase | None:
        return create_reducible_model(submission, preserves_memory)

    def export_program(self, submission: Submission, launch_spec: LaunchSpec) -> StandaloneProgram:
        return export_program(submission, launch_spec)


ADAPTERS = (PyTorchAdapter(),)


def _validate_op_device(case: Case) -> None:
    """Raise CouldNotRunError for a CUDA op without inputs or a device argument, which would run on the CPU."""
    if case.op and case.device == "cuda" and not case.inputs and "cuda" not in case.op.model_dump_json():
        raise CouldNotRunError(
            "op: an op with no inputs would run on the CPU; add `device: cuda` to op.kwargs."
        )


def _needs_compiler(submission: Submission) -> bool:
    case = submission.case
    # Triton compiles its launcher with a C compiler, and any library may run a Triton kernel on CUDA.
    return (
        (case.device, case.os) == ("cuda", "linux")
        or case.settings.get("compile") in (True, "inductor")
        or bool(_COMPILER_USAGE.search(submission.script_text or ""))
    )


def _build_transformers_requirement(saved_version: object) -> str:
    series = re.match(r"\d{1,3}\.\d{1,3}", str(saved_version))
    return f"transformers>={series[0]}" if series else "transformers"
