"""Fits a session's thread pools to the trial's cores. ONNX Runtime ignores the CPU affinity, and its threads spin."""

import os
from typing import Any


def configure_thread_pools(options: Any) -> None:
    """Set the pool sizes and disable spinning in the SessionOptions `options`, except where the case has set them."""
    thread_count = _get_thread_count()
    for pool in ("intra_op", "inter_op"):
        if thread_count and getattr(options, f"{pool}_num_threads", None) == 0:
            setattr(options, f"{pool}_num_threads", thread_count)
        if hasattr(options, "get_session_config_entry"):
            key = f"session.{pool}.allow_spinning"
            try:
                options.get_session_config_entry(key)
            except RuntimeError:
                options.add_session_config_entry(key, "0")


def _get_thread_count() -> int:
    """Return the pool size, or 0 for the default, which suits a trial that has the whole machine."""
    if "CRASHLAB_THREAD_COUNT" in os.environ:
        return int(os.environ["CRASHLAB_THREAD_COUNT"])
    core_count = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else 0
    return core_count if core_count < (os.cpu_count() or 1) else 0
