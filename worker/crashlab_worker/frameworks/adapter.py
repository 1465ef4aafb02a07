"""The interface through which the worker runs, varies, reduces and exports a framework's cases."""

from abc import ABC, abstractmethod
from collections.abc import Iterator

from crashlab.domain.case import Tensor
from crashlab.domain.submission import Submission
from crashlab_worker.frameworks.memory_check_rules import MemoryCheckRules
from crashlab_worker.runtimes.launch_spec import LaunchSpec
from crashlab_worker.runtimes.limits import TrialLimits
from crashlab_worker.runtimes.runtime import Runtime
from crashlab_worker.toolchains.installer import Installer
lazy from crashlab.domain.facts import CaseDraft, ReportFacts
lazy from crashlab_worker.frameworks.switches import Switch
lazy from crashlab_worker.reduction.config_extraction import ConfigExtractionRequest
lazy from crashlab_worker.reduction.reducible_case import ReducibleCase
lazy from crashlab_worker.runtimes.completion import Completer
lazy from crashlab_worker.runtimes.release_catalog import ReleaseCatalog
lazy from crashlab_worker.runtimes.standalone_program import StandaloneProgram


class FrameworkAdapter(ABC):
    """One framework on one runtime. A framework with two languages has two adapters.

    Adapters are stateless and run no trials. Every trial imports its adapter, so an implementation imports the
    code for everything but `build_launch_spec` with `lazy`.
    """

    runtime: Runtime
    # Whether operations return before they execute, even on a CPU, so that a crash may surface at a later statement.
    dispatches_asynchronously = False
    # Whether the runner includes GPU memory usage in its step and loop events.
    reports_gpu_memory = False
    # Whether a case can call a memory pool's API, and so have an error that `disable_memory_pools` hides.
    has_pool_dependent_errors = False
    memory_check_rules = MemoryCheckRules()

    @abstractmethod
    def build_launch_spec(
        self, submission: Submission, limits: TrialLimits, installer: Installer
    ) -> LaunchSpec:
        """Install any missing toolchain and return how to run `submission`.

        Raises CouldNotRunError, or InvalidInputError for a version that was never released.
        """

    @abstractmethod
    def rewrite_for_cpu(self, submission: Submission) -> tuple[Submission, list[str]]:
        """Return a CUDA case as a CPU case, and a description of each statement that was changed or removed."""

    def disable_memory_pools(self, submission: Submission, launch_spec: LaunchSpec) -> LaunchSpec:
        """Return `launch_spec` without the framework's memory pools, inside which an overrun hits no guard page."""
        return launch_spec

    @abstractmethod
    def list_switches(self, submission: Submission, out_of_memory: bool) -> Iterator[Switch]:
        """Yield possible workarounds that change what `submission` does.

        `out_of_memory` is whether its crash is an allocation failure.
        """

    @abstractmethod
    def list_script_switches(self, submission: Submission, out_of_memory: bool) -> Iterator[Switch]:
        """Yield switches that edit the dtypes and dimensions in a script. A model or an op has none."""

    def list_cpu_dispatch_switches(self, submission: Submission) -> Iterator[Switch]:
        """Yield switches that select the kernels that the framework would use by default on another CPU."""
        return iter(())

    @abstractmethod
    def list_versions(self, submission: Submission, current_version: str, installer: Installer) -> list[str]:
        """Return the releases to search, oldest first, including `current_version`. Raises CouldNotRunError."""

    def find_nightly(self, submission: Submission, installer: Installer) -> str | None:
        """Return the version of the current nightly for `submission`, or None if no reachable index has one."""
        return None

    def list_builds(self, submission: Submission) -> tuple[list[str | None], list[str | None]]:
        """Return the builds of the case's release that this machine can run: the most distinct, and the rest."""
        return [], []

    def create_release_catalog(self, installer: Installer) -> ReleaseCatalog | None:
        """Return the releases to rank for a report that states none. With None, only the default is tried."""
        return None

    def get_inputs(self, submission: Submission) -> list[Tensor]:
        """Return the inputs of a model or op, as far as they are known without running it."""
        return submission.case.inputs

    @abstractmethod
    def add_memory_tracking(self, submission: Submission) -> Submission:
        """Return `submission` changed to report its live memory at each step or script loop iteration."""

    def create_completer(self, draft: CaseDraft | None, facts: ReportFacts) -> Completer:
        """Return the completer of `draft`, or with None, one that builds a case from `facts` alone.

        A candidate's case needs only `framework` and its subject: the search adds the report's other fields.
        """
        return Completer()

    def create_missing_name_completer(self, facts: ReportFacts) -> Completer:
        """Return a completer that uses the name that the reported error says the framework lacks."""
        return Completer()

    def create_error_completer(self, facts: ReportFacts) -> Completer:
        """Return a completer that rebuilds the failing call from the operands in the reported error's message.

        It is used only for a report without code.
        """
        return Completer()

    @abstractmethod
    def create_reducible(self, submission: Submission, preserves_memory: bool) -> ReducibleCase:
        """Return `submission` as removable parts and reducible sizes.

        With `preserves_memory`, it offers only changes that cannot increase the case's memory usage.
        """

    def build_config_extraction(self, submission: Submission) -> ConfigExtractionRequest | None:
        """Return a request that converts a script or saved model to a reducible config, or None."""
        return None

    @abstractmethod
    def export_program(self, submission: Submission, launch_spec: LaunchSpec) -> StandaloneProgram:
        """Return a program that runs `submission` without crashlab.

        The program reads a model config from MODEL_FILE, and any other file by its own name.
        """

    def list_model_attachments(self, submission: Submission) -> list[str]:
        """Return the attachments that the case's model may refer to, such as external weights."""
        return []

    def list_read_attachments(self, submission: Submission) -> list[str]:
        """Return the attachments that the case may read, other than its inputs."""
        if submission.case.script:
            return list(submission.attachments)
        return self.list_model_attachments(submission)
