"""Speeds up forking a warm runner by backing its heap with huge pages."""

import ctypes

_HUGE_PAGE_BYTES = 2 << 20
_MADV_COLLAPSE = 25


def collapse_heap_pages() -> None:
    """Collapse the heap into huge pages, since a fork copies and frees one page table entry per page.

    Needs Linux 6.1. A job's own allocations use normal pages, as in a new process.
    """
    madvise = ctypes.CDLL(None).madvise
    with open("/proc/self/maps") as maps:
        regions = [line.split() for line in maps]
    for address_range, permissions, _, _, _, *name in regions:
        if permissions == "rw-p" and name in ([], ["[heap]"]):
            start, end = (int(address, 16) for address in address_range.split("-"))
            for page in range(-(-start // _HUGE_PAGE_BYTES), end // _HUGE_PAGE_BYTES):
                madvise(
                    ctypes.c_size_t(page * _HUGE_PAGE_BYTES),
                    ctypes.c_size_t(_HUGE_PAGE_BYTES),
                    _MADV_COLLAPSE,
                )
