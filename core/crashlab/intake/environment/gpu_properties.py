"""Adds the capacity and the architecture of the reporter's GPU to a report."""

import re
from itertools import islice

from crashlab.domain.report import Inference, Report
from crashlab.intake.environment.gpu_memory import read_capacity
from crashlab.intake.environment.gpu_mentions import ReportedGpus
from crashlab.patterns.report_text import ReportText, compile_alternatives
from crashlab.primitives.units import format_size

_MAX_MATCHES = 64
_DOTTED = r"(?P<major>1?\d)\.(?P<minor>\d)\b"
_JOINED = r"(?P<major>1?\d)(?P<minor>\d)\b"
# Patterns for the compute capability of a device. They exclude capabilities that a build supports or a feature
# requires.
_PRINTED_CAPABILITIES = [
    re.compile(pattern)
    for pattern in (
        rf"compute ?capability(?:: |=| is ){_DOTTED}",
        rf", compute capability {_DOTTED}",
        rf"cc: \[{_DOTTED}",
        rf"with cuda capability sm_{_JOINED}",
        rf"which is of cuda capability {_DOTTED}",
        rf"major/minor version number: {{1,9}}{_DOTTED}",
        r"major(?:=|: )(?P<major>1?\d),? minor(?:=|: )(?P<minor>\d)\b",
        r"get_device_capability\(0?\)\W{1,9}\((?P<major>1?\d), (?P<minor>\d)\)",
        rf"\((?:sm_?|cc ){_JOINED}\)",
    )
]
# Kernel names contain sm80. Compiler flags contain sm_80 and must not match.
_ARCHITECTURE_SPECIFIC = compile_alternatives(
    r"sm(?<=[\W_]sm)\d{2,3}a?_[a-z]{3}|_sm\d{2,3}a?\b|arch::sm\d{2,3}|cutlass_\d{2,3}_[a-z]",
    r"(?:maxwell|volta|turing|ampere|hopper)_\w{0,30}(?:gemm|cudnn)|no kernel image is available",
)


def add_gpu_properties(report: Report, report_text: ReportText, gpus: ReportedGpus) -> None:
    def record_inference(field: str, value: str, reason: str) -> None:
        report.inferred.append(Inference(field=field, value=value, reason=reason))

    capability = _read_printed_capability(report_text, gpus)
    if not capability and gpus.failing and (capability := gpus.failing.model.compute_capability):
        reason = f"the reporter's GPU is the {gpus.failing.reported_name}"
        record_inference("gpu_compute_capability", "{}.{}".format(*capability), reason)
    report.gpu_compute_capability = capability
    if capacity := read_capacity(report_text, gpus, capability):
        report.limits = report.limits.model_copy(update={"gpu_memory": capacity.size})
        record_inference("limits.gpu_memory", format_size(capacity.size), capacity.reason)
    # A `device_oom` on only some GPUs is explained by memory capacity, so it is no evidence about the
    # architecture.
    out_of_memory = report.signature and report.signature.kind == "device_oom"
    if not out_of_memory and (evidence := _find_architecture_evidence(report_text, gpus, capability)):
        report.architecture_dependent = True
        record_inference("architecture_dependent", "true", evidence)


def _read_printed_capability(report_text: ReportText, gpus: ReportedGpus) -> tuple[int, int] | None:
    for pattern in _PRINTED_CAPABILITIES:
        for match in islice(report_text.find_all(pattern), _MAX_MATCHES):
            if not gpus.describes_other_gpu(report_text, match):
                return int(match["major"]), int(match["minor"])
    return None


def _find_architecture_evidence(
    report_text: ReportText, gpus: ReportedGpus, capability: tuple[int, int] | None
) -> str | None:
    if gpus.failing and gpus.failing.model not in gpus.working_models:
        for mention in gpus.mentions:
            same_architecture = capability and mention.model.compute_capability == capability
            if mention.model in gpus.working_models and not same_architecture:
                return f"the code fails on the {gpus.failing.reported_name} and works on the {mention.reported_name}"
    match = report_text.find(_ARCHITECTURE_SPECIFIC)
    return report_text.cite_match(match) if match else None
