"""Inspects and configures JAX's GPU backend without initialising it."""

import os
from typing import Any, Dict, List, Optional

import jax
import numpy as np
from jax._src import xla_bridge
from jax._src.lib import xla_client

from ....runtimes.python.runner.events import emit_event
from ....runtimes.python.runner.failures import reject_and_exit

_DEFAULT_MEMORY_FRACTION = 0.75


def list_gpus() -> List[Any]:
    """Return the local GPU devices. The list is empty until the job has initialised the backends."""
    clients = list(xla_bridge._backends.values())
    return [device for client in clients if client.platform == "gpu" for device in client.local_devices()]


def reject_cpu_fallback() -> None:
    """Reject the job if JAX initialises without a GPU, so that a CPU crash is not attributed to a CUDA case."""
    initialize_backends, pid = xla_bridge.backends, os.getpid()

    def initialize_and_check_backends() -> Any:
        backends = initialize_backends()
        if os.getpid() == pid and not list_gpus():
            reason = xla_bridge._backend_errors.get("cuda")
            reject_and_exit(
                f"device: JAX {jax.__version__} initialised no CUDA backend and fell back to the CPU"
                + (f": {reason}" if reason else "")
            )
        return backends

    xla_bridge.backends = initialize_and_check_backends


def scale_memory_pool(scale: float) -> None:
    """Multiply the fraction of the GPU's total memory that JAX's pool may take by `scale`.

    The CUDA plugin reads XLA_CLIENT_MEM_FRACTION or XLA_PYTHON_CLIENT_MEM_FRACTION through the wrapped function
    when the backend initialises, so a value that the script sets after its imports is scaled too.
    """
    generate_options = getattr(xla_client, "generate_pjrt_gpu_plugin_options", None)
    if generate_options is None:
        emit_event(
            difference="this release sized its memory pool from the whole GPU, not from limits.gpu_memory"
        )
        return

    def generate_scaled_options(*args: Any, **kwargs: Any) -> Dict[str, Any]:
        options = dict(generate_options(*args, **kwargs))
        options["memory_fraction"] = options.get("memory_fraction", _DEFAULT_MEMORY_FRACTION) * scale
        return options

    xla_client.generate_pjrt_gpu_plugin_options = generate_scaled_options


def has_gpu_activity() -> bool:
    """Return whether the job allocated GPU memory or compiled for a GPU."""
    return any(
        _read_memory_stats(device).get("peak_bytes_in_use") or device.client.live_executables()
        for device in list_gpus()
    )


def read_bytes_in_use() -> Optional[int]:
    gpus = list_gpus()
    return _read_memory_stats(gpus[0]).get("bytes_in_use") if gpus else None


def _read_memory_stats(device: Any) -> Dict[str, int]:
    """Return the allocator statistics of `device`. The `platform` allocator has none."""
    return device.memory_stats() or {}


def synchronize_gpus() -> None:
    """Raise any pending GPU fault by running one more computation, since a GPU executes them in order."""
    with jax.transfer_guard("allow"):
        for device in list_gpus():
            np.asarray(jax.lax.neg(jax.device_put(np.int32(0), device)))
