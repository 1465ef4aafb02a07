"""Maps logical cores to physical cores. MKL, PyTorch and ND4J start one thread per physical core."""

import os
import re
from functools import cache
from pathlib import Path


@cache
def get_physical_core(core: int) -> int:
    """Return the first logical core of the physical core that `core` belongs to."""
    try:
        siblings = Path(f"/sys/devices/system/cpu/cpu{core}/topology/thread_siblings_list").read_text()
        return int(re.split(r"\D", siblings)[0])
    except OSError, ValueError:
        return core


def list_cores() -> list[int]:
    """Return this process's logical cores, ordered so that neighbours are on different physical cores."""
    return sorted(os.sched_getaffinity(0), key=lambda core: (get_physical_core(core) != core, core))
