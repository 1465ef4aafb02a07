"""Lists how the deciding trial differed from the report, so that a real bug is not closed because of a pass."""

from collections.abc import Iterator, Sequence

from crashlab import signatures
from crashlab.cases.resolution import ResolvedCase
from crashlab.domain.case import Case
from crashlab.domain.evidence import Evidence
from crashlab.domain.report import Report
from crashlab_worker.reproduction.hardware import describe_smaller_gpu
from crashlab_worker.reproduction.state import Reproduction
from crashlab_worker.trials.trial import Trial

_OS_NAMES = {"linux": "Linux", "windows": "Windows", "macos": "macOS"}
_DEVICE_NAMES = {"cpu": "the CPU", "cuda": "CUDA"}
# The instruction sets that select a framework's kernels, by their flag in /proc/cpuinfo.
_INSTRUCTION_SETS = {"avx512f": "AVX-512", "avx2": "AVX2"}
_MAX_RUNNER_DIFFERENCE_COUNT = 10


def list_differences(reproduction: Reproduction, changes: Sequence[str]) -> list[str]:
    """Return distinct clauses for `Result.differences`, including the `changes` made to the case."""
    resolved_case, trial = reproduction.resolved_case, reproduction.deciding_trial
    case, report = resolved_case.submission.case, resolved_case.report
    differences = [
        *_compare_os(case, report, trial),
        *trial.launch_spec.differences,
        *trial.added_differences,
    ]
    if trial.passed and reproduction.warm_only_error:
        differences.append(
            f"it failed once in a warm process, and in no new one: {reproduction.warm_only_error}"
        )
    differences += trial.runner_report.differences[:_MAX_RUNNER_DIFFERENCE_COUNT]
    if report:
        differences += filter(None, [describe_smaller_gpu(resolved_case, trial.gpu)])
        differences += _compare_release(resolved_case, report, trial)
        differences += _compare_hardware(report, trial)
        differences += _compare_workload(case, report, trial)
        differences += _compare_output(report, trial)
    differences += [*changes, *reproduction.differences]
    differences += [failure.describe() for failure in reproduction.rerun_failures]
    return list(dict.fromkeys(differences))


def is_reported_version(report: Report, version: str) -> bool:
    """Return whether `report` states `version`, with or without its patch number and its local version label."""
    if report.version is None:
        return False
    return f"{version.partition('+')[0]}.".startswith(f"{report.version.partition('+')[0]}.")


def _compare_os(case: Case, report: Report | None, trial: Trial) -> Iterator[str]:
    reported_os = report.os if report else None
    expected_os, trial_os = "windows" if case.os == "windows" else reported_os, trial.launch_spec.os
    if trial_os == "windows":
        yield "the Windows build ran under Wine"
    if expected_os and expected_os != trial_os:
        yield f"it ran on {_OS_NAMES[trial_os]}, not {_OS_NAMES[expected_os]}"


def _compare_release(resolved_case: ResolvedCase, report: Report, trial: Trial) -> Iterator[str]:
    version, build = trial.launch_spec.version, trial.launch_spec.build
    if report.version is None:
        if resolved_case.is_version_inferred:
            yield f"the report gives no version, so {version} was inferred"
    # The adapter reports a missing local version label, such as +cpu.
    elif not is_reported_version(report, version):
        yield f"it ran on {version}, and the report is of {report.version}"
    if report.build and report.build != build:
        yield f"it ran the {build or 'plain'} build, and the report is of {report.build}"


def _compare_hardware(report: Report, trial: Trial) -> Iterator[str]:
    device = trial.launch_spec.device
    if report.unsupported_hardware:
        yield f"the report is from {report.unsupported_hardware}, which crashlab does not support"
    if report.device and report.device != device:
        yield f"it ran on {_DEVICE_NAMES[device]}, and the report is from {_DEVICE_NAMES[report.device]}"
    if report.gpu and trial.gpu and report.gpu.lower() not in trial.gpu.spec.name.lower():
        yield f"the GPU was {trial.gpu.spec.name}, and the reporter's is {report.gpu}"
    if report.cpu_flags:
        reported_flags = " ".join(report.cpu_flags).lower().replace("-", "").replace("_", "")
        for flag, name in _INSTRUCTION_SETS.items():
            is_on_host = flag in trial.host.cpu_flags
            if (flag.removesuffix("f") in reported_flags) != is_on_host:
                yield (
                    f"only this processor has {name}"
                    if is_on_host
                    else f"only the reporter's processor has {name}"
                )


def _compare_workload(case: Case, report: Report, trial: Trial) -> Iterator[str]:
    if case.subject == "script":
        return
    if report.steps and report.steps > case.steps and trial.passed:
        yield f"it ran {case.steps:,} of the {report.steps:,} steps that the reporter completed"
    if case.action != "load" and not (case.inputs and all(tensor.file for tensor in case.inputs)):
        yield "the data was synthetic"


def _compare_output(report: Report, trial: Trial) -> Iterator[str]:
    """Yield a clause if a pass printed the reported crash, as a caught error or a shell's crashed child does."""
    if not (trial.passed and report.signature):
        return
    printed_signature = signatures.classify_crash(Evidence(trial.execution.output))
    if (
        printed_signature
        and printed_signature.kind == report.signature.kind
        and signatures.is_refinement(report.signature, printed_signature)
    ):
        yield f"it exited with 0 although its output shows what was reported ({printed_signature.title})"
