"""The memory and the CPU of this machine."""

import os
import sys
from functools import cache
from pathlib import Path

from crashlab.primitives.units import GiB
from crashlab_worker.sandbox.backends.cgroup import get_inherited_memory_limit


def get_usable_memory() -> int:
    """Return the bytes available to sandboxes, after a reserve for the system and the service."""
    total_bytes = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")
    if sys.platform == "linux":
        total_bytes = min(total_bytes, get_inherited_memory_limit() or total_bytes)
    return total_bytes - min(2 * GiB, total_bytes // 4)


@cache
def _read_cpu_info() -> dict[str, str]:
    """Return the fields of the first processor in /proc/cpuinfo."""
    first_processor = Path("/proc/cpuinfo").read_text().partition("\n\n")[0]
    return {
        key.strip(): value.strip()
        for key, _, value in (line.partition(":") for line in first_processor.splitlines())
    }


def get_cpu_count() -> int:
    return len(os.sched_getaffinity(0))


def get_cpu_flags() -> frozenset[str]:
    return frozenset(_read_cpu_info().get("flags", "").split())


def describe_cpu() -> str:
    """Return the CPU model and its widest vector instruction set, which selects a framework's kernels."""
    instruction_sets = {"avx512f": "AVX-512", "avx2": "AVX2", "avx": "AVX"}
    widest_instruction_set = next(
        (name for flag, name in instruction_sets.items() if flag in get_cpu_flags()), "no AVX"
    )
    return f"{_read_cpu_info().get('model name', 'unknown processor')} ({widest_instruction_set})"
