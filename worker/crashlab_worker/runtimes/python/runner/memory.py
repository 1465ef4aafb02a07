"""Reads the memory usage that step and loop events report."""

import os
from typing import Callable, Dict, Optional

_gpu_memory_reader: Optional[Callable[[], Optional[int]]] = None


def set_gpu_memory_reader(reader: Callable[[], Optional[int]]) -> None:
    """Set the source of GPU memory usage. Only the framework can separate live tensors from its allocator's cache."""
    global _gpu_memory_reader
    _gpu_memory_reader = reader


def read_memory_usage() -> Dict[str, int]:
    sizes = {
        "memory": _read_host_memory(),
        "gpu_memory": _gpu_memory_reader() if _gpu_memory_reader else None,
    }
    return {name: size for name, size in sizes.items() if size is not None}


def _read_host_memory() -> Optional[int]:
    """Return anonymous resident memory in bytes. File-backed pages are excluded, since they are not a leak."""
    if os.name == "nt":
        from .windows import read_private_bytes

        return read_private_bytes()
    try:
        with open("/proc/self/statm") as file:
            _, resident_pages, shared_pages = map(int, file.read().split()[:3])
        return (resident_pages - shared_pages) * os.sysconf("SC_PAGE_SIZE")
    except OSError:
        return None
