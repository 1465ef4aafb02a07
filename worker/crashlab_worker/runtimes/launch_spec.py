"""The description of a trial's process that an adapter builds and the executor runs."""

from collections.abc import Hashable
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Self, Unpack

from crashlab.domain.case import Device, System
from crashlab.primitives.files import Files
from crashlab_worker.runtimes.jobs import Job
from crashlab_worker.runtimes.wine.installation import unwrap_command
from crashlab_worker.sandbox.protocol import Command
lazy from crashlab_worker.runtimes.outlines.outline import Outline


@dataclass(frozen=True)
class Compilation:
    command: Command
    # Equal for two compilations that write the same files.
    cache_key: Hashable


@dataclass(frozen=True)
class LaunchSpec:
    """The configuration for running one case in a sandbox. docs/runners.md describes the protocol that `runner`
    implements.

    `mounts` and `runner` must not depend on the model or its inputs, so that a runner can be started in advance.
    """

    version: str
    build: str | None
    # The version of Python or of the JDK.
    runtime: str
    mounts: tuple[Path, ...]
    runner: Command
    job: Job
    # Every file that the job reads. They are written to the runner's working directory.
    files: Files = field(default_factory=dict)
    # Runs before a cold job, and if it fails the case could not run. A warm runner compiles in its own process.
    compilation: Compilation | None = None
    # Replaces the arguments of `runner` with ones that start faster, and optimize a long job less.
    quick_start_argv: tuple[str, ...] | None = None
    # Whether a warm runner forks a new process for each job. Otherwise state carries over between jobs.
    forks: bool = False
    # The version of Wine, for a Windows build.
    wine: str | None = None
    device: Device = "cpu"
    packages: tuple[str, ...] = ()
    # The public index of those `packages` that the default index lacks.
    index_url: str | None = None
    # If `build` is a smaller substitute for the case's own, the value of `Case.build` that selects that one.
    replaced_build: str | None = None
    # How the trial differs from the case, as clauses: "it ran on 2.0.1, as 2.0.0+cu117 is unavailable".
    differences: tuple[str, ...] = ()
    # The statements of the case's script, to which the runner's coverage flags refer. None for a model or an op.
    outline: Outline | None = None
    # The top-level module of a Python framework. Empty on the JVM.
    framework_module: str = ""

    @property
    def os(self) -> System:
        return "windows" if self.wine else "linux"

    @property
    def unwrapped_runner(self) -> Command:
        """The runner's command without Wine's launcher."""
        return unwrap_command(self.runner) if self.wine else self.runner

    @property
    def supports_warm_runner(self) -> bool:
        """Whether a job can run in a runner that was started earlier.

        Under Wine, only a process's exit gives its true status. On CUDA, each job needs its own context, since
        faults and allocations outlive the job.
        """
        return self.os == "linux" and (self.device == "cpu" or self.forks)

    @property
    def allows_data_limit(self) -> bool:
        """Whether RLIMIT_DATA can be set. CUDA and Wine reserve far more address space than they use."""
        return (self.os, self.device) == ("linux", "cpu")

    def with_job_options(self, **options: Unpack[Job]) -> Self:
        return replace(self, job={**self.job, **options})

    def with_quick_start(self) -> Self:
        return replace(self, runner=replace(self.runner, argv=self.quick_start_argv or self.runner.argv))

    def with_variables(self, **variables: str) -> Self:
        """Return a copy whose runner also has the environment `variables`."""
        return replace(self, runner=replace(self.runner, env={**self.runner.env, **variables}))
