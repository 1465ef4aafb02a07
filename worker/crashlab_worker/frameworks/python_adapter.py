"""The base adapter for frameworks that run on the Python runtime."""

from bisect import bisect
from collections.abc import Iterator, Sequence

from packaging.version import InvalidVersion, Version

from crashlab.domain.submission import Submission
from crashlab.primitives.errors import CouldNotRunError
from crashlab.runtimes.python.releases import CPU_BUILD, GPU_BUILD, NIGHTLY
from crashlab_worker.frameworks.adapter import FrameworkAdapter
from crashlab_worker.runtimes.launch_spec import LaunchSpec
from crashlab_worker.runtimes.limits import TrialLimits
from crashlab_worker.runtimes.python.framework import PythonFramework
from crashlab_worker.runtimes.python.launch import CaseRequirements, build_python_launch_spec
from crashlab_worker.runtimes.python.project_indexes import is_index_enabled
from crashlab_worker.runtimes.python.releases import ReleaseRequest, list_releases, resolve_release
from crashlab_worker.runtimes.runtime import PYTHON_RUNTIME
from crashlab_worker.toolchains.installer import Installer
lazy from crashlab.domain.facts import CaseDraft, ReportFacts
lazy from crashlab_worker.frameworks.script_switches import list_script_switches
lazy from crashlab_worker.frameworks.switches import Switch
lazy from crashlab_worker.reduction.python import PYTHON_GRAMMAR
lazy from crashlab_worker.reduction.reducible_case import ReducibleCase
lazy from crashlab_worker.reduction.statements import ReducibleScript
lazy from crashlab_worker.runtimes.completer_composition import chain_stages, combine_completers
lazy from crashlab_worker.runtimes.completion import Completer
lazy from crashlab_worker.runtimes.python.completion.generated_cases.error_rules import ErrorTable
lazy from crashlab_worker.runtimes.python.completion.generated_cases.errors import (
    ErrorCompleter,
    MissingNameCompleter,
)
lazy from crashlab_worker.runtimes.python.completion.generated_cases.model_calls import list_model_drafts
lazy from crashlab_worker.runtimes.python.completion.generated_cases.operations import OperationCompleter
lazy from crashlab_worker.runtimes.python.completion.generated_cases.table import OperationTable
lazy from crashlab_worker.runtimes.python.completion.repetition import RepetitionStage
lazy from crashlab_worker.runtimes.python.completion.resources.stage import ResourceStage
lazy from crashlab_worker.runtimes.python.completion.resources.toolkit import ResourceToolkit
lazy from crashlab_worker.runtimes.python.completion.stubs.completer import StubCompleter
lazy from crashlab_worker.runtimes.python.completion.stubs.toolkit import StubToolkit
lazy from crashlab_worker.runtimes.python.cpu_rewrite import RewriteRule, rewrite_submission
lazy from crashlab_worker.runtimes.python.loop_tracking import add_loop_tracking
lazy from crashlab_worker.runtimes.python.release_catalog import WheelCatalog


class PythonAdapter(FrameworkAdapter):
    """Implements what depends only on the language.

    A subclass sets `framework`, implements `list_switches` and `export_program`, and may override the rest.
    """

    runtime = PYTHON_RUNTIME
    framework: PythonFramework

    def build_requirements(self, submission: Submission) -> CaseRequirements:
        """Return the packages, variables and job fields that `submission` needs. Raises CouldNotRunError."""
        return CaseRequirements()

    def list_releases(self, installer: Installer) -> list[str]:
        """Return the final releases that can be installed on this machine, oldest first."""
        return list_releases(installer, self.framework)

    def resolve_nightly(self, submission: Submission, installer: Installer) -> str:
        """Return the newest nightly for `submission`, or else the newest release. Raises CouldNotRunError."""
        [variant] = self.framework.spec.adapt_to_release(submission, NIGHTLY)
        return resolve_release(
            installer, self.framework, ReleaseRequest.from_case(variant.case)
        ).release.version

    def list_cpu_rewrite_rules(self) -> Sequence[RewriteRule]:
        """Return the rules that replace a script's GPU calls with CPU equivalents."""
        return ()

    def list_resource_toolkits(self) -> Sequence[ResourceToolkit]:
        """Return the toolkits for the files and downloads of the framework, and of others that its scripts use."""
        return ()

    def get_operation_table(self) -> OperationTable | None:
        return None

    def get_error_table(self) -> ErrorTable:
        return ErrorTable(libraries=())

    def create_missing_name_completer(self, facts: ReportFacts) -> Completer:
        return MissingNameCompleter(self.framework.spec, facts)

    def create_error_completer(self, facts: ReportFacts) -> Completer:
        return ErrorCompleter(self.framework.spec, facts, self.get_error_table())

    def create_no_code_completer(self, facts: ReportFacts) -> Completer:
        """Return a completer that calls the op, layer or model that `facts` describe."""
        if (table := self.get_operation_table()) is None:
            return Completer()
        name, toolkits = self.framework.name, self.list_stub_toolkits()
        return combine_completers(
            *(StubCompleter(draft, facts, toolkits) for draft in list_model_drafts(name, facts, table)),
            OperationCompleter(name, facts, table, toolkits[0]),
        )

    def list_stub_toolkits(self) -> Sequence[StubToolkit]:
        """Return the framework's toolkit, then those of others that its scripts use. The default is for NumPy."""
        return (StubToolkit(modules=(), templates=()),)

    def create_reducible_model(self, submission: Submission, preserves_memory: bool) -> ReducibleCase | None:
        """Return a model case with removable layers, or None to reduce only the sizes in the case's fields."""
        return None

    def build_launch_spec(
        self, submission: Submission, limits: TrialLimits, installer: Installer
    ) -> LaunchSpec:
        requirements = self.build_requirements(submission)
        return build_python_launch_spec(self.framework, submission, limits, installer, requirements)

    def rewrite_for_cpu(self, submission: Submission) -> tuple[Submission, list[str]]:
        return rewrite_submission(submission, self.list_cpu_rewrite_rules())

    def list_script_switches(self, submission: Submission, out_of_memory: bool) -> Iterator[Switch]:
        return list_script_switches(submission, PYTHON_GRAMMAR, out_of_memory)

    def list_versions(self, submission: Submission, current_version: str, installer: Installer) -> list[str]:
        releases = self.list_releases(installer)
        try:
            current_release = Version(Version(current_version).public)
        except InvalidVersion:
            # A registered interpreter's name is not a version number. It counts as newer than any release.
            return [*releases, current_version]
        other_versions = [version for version in releases if Version(version) != current_release]
        index = bisect(other_versions, current_release, key=Version)
        return [*other_versions[:index], current_version, *other_versions[index:]]

    def find_nightly(self, submission: Submission, installer: Installer) -> str | None:
        if not is_index_enabled(self.framework, "nightly"):
            return None
        try:
            version = Version(self.resolve_nightly(submission, installer))
        except CouldNotRunError:
            return None
        # A pass on the CPU build says nothing about a crash that needs the GPU build.
        is_other_build = submission.case.build == GPU_BUILD and version.local == CPU_BUILD
        return str(version) if version.is_devrelease and not is_other_build else None

    def create_release_catalog(self, installer: Installer) -> WheelCatalog:
        return WheelCatalog(installer, self.framework, lambda: self.list_releases(installer))

    def add_memory_tracking(self, submission: Submission) -> Submission:
        name, script = submission.case.script, submission.script_text
        if not (name and script):
            return submission
        return submission.with_files({name: add_loop_tracking(script).encode()})

    def create_completer(self, draft: CaseDraft | None, facts: ReportFacts) -> Completer:
        if draft is None:
            return chain_stages(self.create_no_code_completer(facts), RepetitionStage(facts))
        toolkits = self.list_stub_toolkits()
        resource_stage = ResourceStage(facts, toolkits, self.list_resource_toolkits())
        return chain_stages(StubCompleter(draft, facts, toolkits), resource_stage, RepetitionStage(facts))

    def create_reducible(self, submission: Submission, preserves_memory: bool) -> ReducibleCase:
        if submission.case.script:
            return ReducibleScript(submission, preserves_memory, PYTHON_GRAMMAR)
        reducible_model = self.create_reducible_model(submission, preserves_memory)
        return reducible_model or ReducibleCase(submission, preserves_memory)
