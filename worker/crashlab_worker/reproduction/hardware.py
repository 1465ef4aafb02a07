"""Compares the worker's hardware with the reporter's, where a difference can decide the verdict."""

import re
from collections.abc import Sequence
from dataclasses import replace

from crashlab.cases.resolution import ResolvedCase
from crashlab.domain.gpus import MIN_USABLE_FRACTION, GpuSpec
from crashlab.primitives.units import format_size
from crashlab_worker.host.gpus.pool import GpuAllocation
from crashlab_worker.trials.trial import Trial
lazy from crashlab.intake.excerpts import excerpt_text
lazy from crashlab.patterns.report_text import ReportText

# For each instruction set, as (/proc/cpuinfo flag, name), the names of its kernels in a native stack.
_KERNEL_NAME_PATTERNS = {
    ("amx_tile", "AMX"): re.compile(r"amx(?![a-z])|sapphirerapids"),
    ("avx512f", "AVX-512"): re.compile(r"avx_?512|xbyak::zmm|skylakex|cooperlake"),
    ("avx2", "AVX2"): re.compile(r"avx2|xbyak::ymm|haswell"),
}
_NATIVE_FRAME = re.compile(
    r"^[ \t]*(?:#\d{1,3} |(?:# )?c  ?\[|0x[0-9a-f]{6,16} in |frame #|@ +0x).{0,2000}", re.M
)
# Jar names are excluded, because a class path lists the jars of every platform.
_ARCHITECTURE = re.compile(
    r"(?:x86[_-]64|amd64|(?P<other>aarch64|arm64|armv[6-9]|armhf|ppc64|s390x|riscv64|raspberry pi|jetson|graviton"
    r"|apple (?:m\d|silicon)))(?![\w.-]{0,30}\.jar)"
)


def fit_gpu_memory(resolved_case: ResolvedCase, gpus: Sequence[GpuSpec]) -> ResolvedCase:
    """Remove a `limits.gpu_memory` that came from the report, unless the best-fitting of `gpus` is larger."""
    limit = resolved_case.submission.case.limits.gpu_memory
    if not (resolved_case.gpu_memory_reported and limit and gpus):
        return resolved_case
    capacities = [gpu.memory for gpu in gpus]
    capacity = min(
        (size for size in capacities if size >= limit * MIN_USABLE_FRACTION), default=max(capacities)
    )
    if limit < capacity * MIN_USABLE_FRACTION:
        return resolved_case
    return replace(
        resolved_case, submission=resolved_case.submission.with_fields(limits={"gpu_memory": None})
    )


def describe_smaller_gpu(resolved_case: ResolvedCase, gpu: GpuAllocation | None) -> str | None:
    """Return a clause if `gpu` had less memory than the reporter's, and the case did not request that."""
    reported_capacity = resolved_case.report and resolved_case.report.limits.gpu_memory
    if (
        not (gpu and reported_capacity and resolved_case.gpu_memory_reported)
        or gpu.free_memory >= reported_capacity * MIN_USABLE_FRACTION
    ):
        return None
    available_memory, expected = format_size(gpu.free_memory), format_size(reported_capacity)
    return f"the {gpu.spec.name} has {available_memory} free, and the reporter's GPU has {expected}"


def describe_hardware_gap(resolved_case: ResolvedCase, trial: Trial) -> str | None:
    """Return a sentence if the hardware of `trial`, which passed, could not have shown the reported crash."""
    if not (resolved_case.report and resolved_case.reported):
        return None
    if trial.gpu:
        return _describe_gpu_gap(resolved_case, trial, trial.gpu.spec)
    cpu = trial.host.cpu_description
    if resolved_case.reported.kind == "illegal_instruction":
        return f"An illegal instruction depends on the processor, and this one is {cpu}."
    report_text = ReportText(excerpt_text(resolved_case.submission.report_text or ""))
    architecture = next(report_text.find_affected(_ARCHITECTURE), None)
    if architecture and architecture["other"]:
        architecture_name = report_text.get_original_text(architecture)
        return f"The report is from another architecture ({architecture_name}), and this is x86-64."
    stack = "\n".join(_NATIVE_FRAME.findall(report_text.lower))
    for (flag, name), kernel_pattern in _KERNEL_NAME_PATTERNS.items():
        if flag not in trial.host.cpu_flags and kernel_pattern.search(stack):
            return f"The reported crash is in a kernel for {name}, which this {cpu} lacks."
    return None


def _describe_gpu_gap(resolved_case: ResolvedCase, trial: Trial, gpu: GpuSpec) -> str | None:
    report, limit = resolved_case.report, trial.limits.gpu_memory
    assert report
    assert report.signature
    if report.signature.kind == "device_oom":
        capacity, available_memory = report.limits.gpu_memory, limit or gpu.memory
        if capacity is None and limit is None:
            return (
                f"The report omits its GPU's memory, and this {gpu.name} has {format_size(available_memory)}."
            )
        if capacity and capacity < available_memory * MIN_USABLE_FRACTION:
            return f"The reporter's GPU has {format_size(capacity)}, and the case had {format_size(available_memory)}."
    if report.architecture_dependent and report.gpu_compute_capability != gpu.compute_capability:
        capability = report.gpu_compute_capability
        reported_architecture = f" ({_format_architecture(capability)})" if capability else ""
        return (
            f"The fault depends on the GPU's architecture{reported_architecture}, "
            f"and this {gpu.name} is {_format_architecture(gpu.compute_capability)}."
        )
    return None


def _format_architecture(compute_capability: tuple[int, int]) -> str:
    return "sm_{}{}".format(*compute_capability)
