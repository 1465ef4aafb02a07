"""The `FrameworkAdapter` for DL4J."""

import re
from collections.abc import Iterator
from dataclasses import replace

from crashlab.domain.case import Tensor
from crashlab.domain.submission import Submission
from crashlab_worker.frameworks.jvm_adapter import JvmAdapter
from crashlab_worker.frameworks.memory_check_rules import MemoryCheckRules
from crashlab_worker.runtimes.launch_spec import LaunchSpec
from crashlab_worker.runtimes.limits import TrialLimits
from crashlab_worker.toolchains.installer import Installer
lazy from crashlab.domain.facts import CaseDraft, ReportFacts
lazy from crashlab_worker.frameworks.dl4j import variants
lazy from crashlab_worker.frameworks.dl4j.completion.factory import Dl4jStubFactory
lazy from crashlab_worker.frameworks.dl4j.export.program import export_program
lazy from crashlab_worker.frameworks.dl4j.generated_cases.completer import (
    create_no_code_completer,
    create_rejected_call_completer,
)
lazy from crashlab_worker.frameworks.dl4j.launch import build_dl4j_launch_spec
lazy from crashlab_worker.frameworks.dl4j.option_variants import list_option_variants
lazy from crashlab_worker.frameworks.dl4j.reduction.config_extraction import build_config_extraction
lazy from crashlab_worker.frameworks.dl4j.reduction.models import create_reducible_model
lazy from crashlab_worker.frameworks.dl4j.release_catalog import Dl4jCatalog
lazy from crashlab_worker.frameworks.dl4j.scripts.cpu_rewrite import remove_cuda_statements
lazy from crashlab_worker.frameworks.switches import Switch
lazy from crashlab_worker.reduction.config_extraction import ConfigExtractionRequest
lazy from crashlab_worker.reduction.reducible_case import ReducibleCase
lazy from crashlab_worker.runtimes.completion import Completer
lazy from crashlab_worker.runtimes.jvm.completion.completer import JavaCompleter
lazy from crashlab_worker.runtimes.standalone_program import StandaloneProgram


class Dl4jAdapter(JvmAdapter):
    has_pool_dependent_errors = True
    memory_check_rules = MemoryCheckRules(
        op_symbols=((r"^(?:sd|nd4j)::ops::(\w+)::validateAndExecute", "{}"),),
        wrapper_prefixes=("samediff::",),
    )

    def build_launch_spec(
        self, submission: Submission, limits: TrialLimits, installer: Installer
    ) -> LaunchSpec:
        return build_dl4j_launch_spec(submission, limits, installer)

    def rewrite_for_cpu(self, submission: Submission) -> tuple[Submission, list[str]]:
        case = submission.case
        packages = [package for package in case.packages if not re.search(r"cuda|cudnn", package)]
        cpu_submission = submission.with_fields(
            device="cpu", build=None, packages=packages, limits={"gpu_memory": None}
        )
        if case.script is None:
            return cpu_submission, []
        text, differences = remove_cuda_statements(submission.script_text or "")
        return replace(cpu_submission, files={**submission.files, case.script: text.encode()}), differences

    def disable_memory_pools(self, submission: Submission, launch_spec: LaunchSpec) -> LaunchSpec:
        # Disabling the pools starts ND4J, which would then ignore the system properties that the script sets.
        if "setProperty" in (submission.script_text or ""):
            return launch_spec
        return launch_spec.with_job_options(disable_memory_pools=True)

    def list_switches(self, submission: Submission, out_of_memory: bool) -> Iterator[Switch]:
        return list_option_variants(submission, self.get_inputs(submission), out_of_memory)

    def list_versions(self, submission: Submission, current_version: str, installer: Installer) -> list[str]:
        return variants.list_versions(current_version)

    def list_builds(self, submission: Submission) -> tuple[list[str | None], list[str | None]]:
        return variants.list_builds(submission.case)

    def create_release_catalog(self, installer: Installer) -> Dl4jCatalog:
        return Dl4jCatalog(installer)

    def get_inputs(self, submission: Submission) -> list[Tensor]:
        return variants.get_inputs(submission)

    def add_memory_tracking(self, submission: Submission) -> Submission:
        # Without forced garbage collections, unreachable arrays would be counted as a leak.
        return super().add_memory_tracking(submission.with_fields(settings={"collect_garbage": True}))

    def create_completer(self, draft: CaseDraft | None, facts: ReportFacts) -> Completer:
        if draft is None:
            return create_no_code_completer(facts)
        return JavaCompleter(draft, facts, Dl4jStubFactory)

    def create_error_completer(self, facts: ReportFacts) -> Completer:
        return create_rejected_call_completer(facts)

    def create_reducible(self, submission: Submission, preserves_memory: bool) -> ReducibleCase:
        model = None if submission.case.script else create_reducible_model(submission, preserves_memory)
        return model or super().create_reducible(submission, preserves_memory)

    def build_config_extraction(self, submission: Submission) -> ConfigExtractionRequest | None:
        return build_config_extraction(submission)

    def export_program(self, submission: Submission, launch_spec: LaunchSpec) -> StandaloneProgram:
        return export_program(submission, launch_spec)


ADAPTERS = (Dl4jAdapter(),)
