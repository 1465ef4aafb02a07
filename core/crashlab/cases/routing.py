"""Determines the device and the GPU that a submission needs."""

from crashlab.domain.case import Case, Device
from crashlab.domain.gpus import GpuRequirement
from crashlab.domain.report import Report


def choose_device(case: Case, report: Report | None) -> Device:
    """Return `case.device` if the case has a subject or sets a device, or else the device from `report`."""
    if case.subject or report is None or "device" in case.to_dict():
        return case.device
    # A report that has only incomplete `code` is completed on `report.device`.
    reported_device = report.case.get("device") if report.case else report.code and report.device
    return "cuda" if reported_device == "cuda" else "cpu"


def get_gpu_requirement(case: Case, report: Report | None) -> GpuRequirement:
    if choose_device(case, report) != "cuda":
        return GpuRequirement()
    return GpuRequirement(
        memory=case.limits.gpu_memory or (report and report.limits.gpu_memory) or 0,
        is_memory_required=case.limits.gpu_memory is not None,
        compute_capability=report.gpu_compute_capability
        if report and report.architecture_dependent
        else None,
    )
