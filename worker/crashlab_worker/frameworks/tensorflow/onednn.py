"""Determines whether TensorFlow enables oneDNN kernels by default."""

from crashlab.domain.case import Case
from crashlab_worker.frameworks.tensorflow.version_checks import is_version_at_least
from crashlab_worker.host.machine import get_cpu_flags

VARIABLE = "TF_ENABLE_ONEDNN_OPTS"
# On Linux, oneDNN is enabled by default only if the CPU has one of these flags.
_ENABLING_CPU_FLAGS = {"avx512_vnni", "avx512_bf16", "avx_vnni", "amx_tile", "amx_int8", "amx_bf16"}


def is_supported(case: Case) -> bool:
    return is_version_at_least(case, 2, 9)


def is_enabled_by_default(case: Case) -> bool:
    return is_supported(case) and (
        case.os == "windows" or not _ENABLING_CPU_FLAGS.isdisjoint(get_cpu_flags())
    )


def is_cpu_dependent(case: Case) -> bool:
    """Return whether the CPU's flags decide if `case` uses oneDNN."""
    is_configured = "onednn" in case.settings or VARIABLE in case.env
    return not is_configured and (case.device, case.os) == ("cpu", "linux") and is_supported(case)
