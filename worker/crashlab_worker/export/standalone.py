"""Exports a case as a standalone program that runs without crashlab."""

import re
import shlex
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from crashlab.domain.submission import Submission
from crashlab.primitives.errors import InvalidInputError
from crashlab_worker.export.case_directory import format_config
from crashlab_worker.export.context import ExportContext
from crashlab_worker.frameworks.registry import get_adapter
from crashlab_worker.reduction.tensors import dump_tensors
from crashlab_worker.runtimes.launch_spec import LaunchSpec
from crashlab_worker.runtimes.runner_events import InputEvent
from crashlab_worker.runtimes.standalone_program import MODEL_FILE, StandaloneProgram
from crashlab_worker.trials.trial import Trial

# The environment variables through which a case's settings reach native libraries at load time.
_LIBRARY_VARIABLE = re.compile(r"(?:ONEDNN|DNNL|MKL|ATEN|TF|OMP|OPENBLAS)_")
# Packages that a model config installs implicitly, and that a script must list.
_IMPLICIT_PACKAGES = frozenset({"transformers", "tf-keras"})


@dataclass(frozen=True)
class ProgramSource:
    """The case from which the standalone program is generated."""

    submission: Submission
    # A sentence for summary.md that states whether the program gave the same crash.
    status: str


@dataclass(frozen=True)
class StandaloneExport:
    program: StandaloneProgram
    # The POSIX shell commands that install and run the program in its directory.
    commands: list[str]
    # A script case that runs the program in a sandbox.
    program_case: Submission


def apply_runner_inputs(submission: Submission, runner_inputs: Sequence[InputEvent]) -> Submission:
    """Fill in the input shapes, dtypes and ranges that the runner read from the model.

    Fields that the case sets are kept. `submission` is returned unchanged if `runner_inputs` are invalid for it.
    """
    case_inputs = dump_tensors(submission.case.inputs) or [{}] * len(runner_inputs)
    if submission.case.script or len(runner_inputs) != len(case_inputs):
        return submission
    inputs = [
        {"shape": list(event.shape), "dtype": event.dtype, "range": event.range} | case_input
        for event, case_input in zip(runner_inputs, case_inputs, strict=True)
    ]
    try:
        return submission.with_fields(inputs=inputs)
    except InvalidInputError:
        return submission


def build_standalone_export(submission: Submission, context: ExportContext) -> StandaloneExport:
    """Return the program for `submission`, with its commands. Raises CouldNotRunError or InvalidInputError."""
    adapter = get_adapter(submission.case)
    launch_spec = adapter.build_launch_spec(submission, context.crash_trial.limits, context.installer)
    program = adapter.export_program(submission, launch_spec)
    library_variables = {
        name: value
        for name, value in launch_spec.unwrapped_runner.env.items()
        if _LIBRARY_VARIABLE.match(name)
    }
    variables = {**program.variables, **library_variables, **submission.case.env}
    env_prefix = ["env", *(f"{name}={value}" for name, value in variables.items())] if variables else []
    commands = [
        shlex.join(program.install_command),
        shlex.join([*_build_memory_limit_prefix(context.crash_trial), *env_prefix, *program.run_command]),
    ]
    return StandaloneExport(
        program, commands, _build_program_case(submission, launch_spec, program, variables)
    )


def _build_memory_limit_prefix(trial: Trial) -> list[str]:
    """Return the command prefix that applies `trial`'s memory limit, if its crash depends on that limit."""
    if trial.launch_spec.runner.data_limit:
        return ["prlimit", f"--data={trial.limits.memory}"]
    if trial.signature and trial.signature.kind in ("oom_killed", "host_oom"):
        return f"systemd-run --user --scope -p MemoryMax={trial.limits.memory} -p MemorySwapMax=0".split()
    return []


def _build_program_case(
    submission: Submission, launch_spec: LaunchSpec, program: StandaloneProgram, env: Mapping[str, str]
) -> Submission:
    """Return a script case for `program`, without the settings that its source must apply by itself."""
    case, files = submission.case, {program.main_file: program.files[program.main_file].encode()}
    if submission.config is not None:
        files[MODEL_FILE] = format_config(submission).encode()
    unlisted_names = _IMPLICIT_PACKAGES - {package.partition("==")[0] for package in case.packages}
    implicit_packages = [
        package for package in launch_spec.packages if package.partition("==")[0] in unlisted_names
    ]
    return submission.with_files(files).with_fields(
        model=None,
        op=None,
        script=program.main_file,
        inputs=[],
        action="infer",
        steps=1,
        concurrency=1,
        seed=None,
        env=env,
        settings=dict.fromkeys(case.settings) | dict(program.settings),
        packages=[*case.packages, *implicit_packages],
    )
