"""Adapts a case to the devices of this host."""

from dataclasses import dataclass, replace

from crashlab.cases.resolution import ResolvedCase
from crashlab_worker.frameworks.registry import get_adapter
from crashlab_worker.host.host import Host
from crashlab_worker.reproduction.hardware import fit_gpu_memory


@dataclass(frozen=True)
class HostCase:
    """A case that this host can run."""

    resolved_case: ResolvedCase
    # Whether a CUDA case was rewritten for the CPU, so that its result is only a `cpu_result`.
    is_cpu_fallback: bool = False
    # Clauses that describe the CPU rewrite.
    changes: tuple[str, ...] = ()


def adapt_to_host(resolved_case: ResolvedCase, host: Host) -> HostCase:
    """Return the case, rewritten for the CPU if `host` lacks its device. Raises `CouldNotRunError`."""
    submission = resolved_case.submission
    if submission.case.device in host.devices:
        return HostCase(fit_gpu_memory(resolved_case, host.gpu_specs))
    rewritten, changes = get_adapter(submission.case).rewrite_for_cpu(submission)
    return HostCase(
        replace(resolved_case, submission=rewritten.with_fields(device="cpu")), True, tuple(changes)
    )
