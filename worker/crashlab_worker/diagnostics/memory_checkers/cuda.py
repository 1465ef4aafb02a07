"""Runs a CUDA case under NVIDIA's compute-sanitizer."""

import re
from dataclasses import replace
from functools import partial
from pathlib import Path

from crashlab import signatures
from crashlab.domain.evidence import Evidence
from crashlab.domain.submission import Submission
from crashlab.primitives.errors import CouldNotRunError
from crashlab.primitives.units import GiB
from crashlab_worker.diagnostics.memory_checkers.checked_trial import CheckedTrial
from crashlab_worker.diagnostics.memory_checkers.cuda_output import extract_error_record, read_memory_error
from crashlab_worker.diagnostics.memory_checkers.framework_rules import merge_framework_rules
from crashlab_worker.runtimes.launch_spec import LaunchSpec
from crashlab_worker.runtimes.limits import TrialLimits
from crashlab_worker.toolchains.conda import ensure_conda_environment
from crashlab_worker.toolchains.installer import Installer
from crashlab_worker.trials.executor import TrialExecutor
from crashlab_worker.trials.outcomes import Crashed

_PROGRAM_NAME = "compute-sanitizer"
_OPTIONS = (
    *("--tool", "memcheck", "--target-processes", "all", "--print-limit", "1", "--error-exitcode", "1"),
    # Frameworks detect features with API calls that are expected to fail.
    *("--report-api-errors", "no"),
    # Without padding, an overrun into the next allocation is a valid access.
    *("--padding", "65536"),
    # By default, the sanitizer times out on a process that takes 10 s to import its framework.
    *("--launch-timeout", "0"),
)
_EXTRA_HOST_MEMORY_BYTES = 2 * GiB
_TOOL_ERROR = re.compile(r"^========= (?:Error|Internal Sanitizer Error): (.{1,300})", re.M)


def check_cuda_memory(executor: TrialExecutor, submission: Submission, limits: TrialLimits) -> CheckedTrial:
    """Run `submission` under compute-sanitizer. `limits.gpu_memory` is ignored, since the sanitizer needs more.

    Raises CouldNotRunError if the sanitizer is unavailable or fails.
    """
    program, mount = _find_sanitizer(executor.installer)
    extended_limits = replace(
        limits,
        gpu_memory=None,
        memory=min(limits.memory + _EXTRA_HOST_MEMORY_BYTES, executor.max_memory_bytes),
    )
    trial = executor.run_trial(
        submission, "cold", extended_limits, transform_spec=partial(_start_under_sanitizer, program, mount)
    )
    output = trial.execution.output
    error = read_memory_error(output, submission.case.script)
    if error is None:
        if tool_error := _TOOL_ERROR.search(output):
            raise CouldNotRunError(f"compute-sanitizer failed: {tool_error[1].rstrip('.')}.", output)
        if trial.signature:
            trial = trial.to_not_run(
                f"The case failed under compute-sanitizer, with no invalid access: {trial.signature.title}."
            )
        return CheckedTrial(trial, None, limits)
    # Classify the error record only: the exit status merely shows that the sanitizer destroyed the CUDA context.
    evidence = Evidence(extract_error_record(output), subject_digest=submission.subject_digest, on_gpu=True)
    signature = signatures.classify_crash(evidence)
    assert signature
    return CheckedTrial(trial.with_outcome(Crashed(signature, evidence)), error, limits)


def _find_sanitizer(installer: Installer) -> tuple[Path, Path]:
    """Return the sanitizer's executable, and the directory that a sandbox must mount for it."""
    if directory := installer.settings.compute_sanitizer:
        if not (directory / _PROGRAM_NAME).is_file():
            raise CouldNotRunError(
                f"compute_sanitizer: the configured directory does not contain {_PROGRAM_NAME}."
            )
        return directory.resolve() / _PROGRAM_NAME, directory.resolve()
    if not installer.gpus:
        raise CouldNotRunError("compute-sanitizer cannot run: this worker has no usable GPU.")
    # A sanitizer that is newer than the driver does not start.
    major, minor = installer.gpus[0].cuda_version
    prefix = ensure_conda_environment(installer, _PROGRAM_NAME, [f"cuda-sanitizer-api <{major}.{minor + 1}"])
    return prefix / _PROGRAM_NAME / _PROGRAM_NAME, prefix


def _start_under_sanitizer(program: Path, mount: Path, launch_spec: LaunchSpec) -> LaunchSpec:
    # The sanitizer treats a memory pool as one allocation, inside which every overrun is valid.
    pool_variables = dict(merge_framework_rules().gpu_pool_variables)
    runner = replace(
        launch_spec.runner,
        argv=(str(program), *_OPTIONS, *launch_spec.runner.argv),
        env={**launch_spec.runner.env, **pool_variables},
        stack_signal=None,
    )
    return replace(launch_spec, mounts=(*launch_spec.mounts, mount), runner=runner)
