"""Detects that a worker's GPUs are inaccessible or out of service."""

import os
from collections.abc import Collection
from pathlib import Path

from crashlab.domain.case import Device
from crashlab_worker.host.host import Host


class GpuMonitor:
    def __init__(self, host: Host, queues: Collection[Device]) -> None:
        """Monitor the GPUs of `host`. `queues` is the worker's setting; empty means all devices."""
        self._host = host
        self._is_cuda_only = set(queues) == {"cuda"}
        nodes = {node for gpu in host.gpus.in_service for node in gpu.list_nodes()}
        # Opening a GPU's own node may initialize the GPU. The control node is revoked together with it.
        self._control_nodes = [node for node in nodes if node.name == "nvidiactl"]

    def get_restart_reason(self) -> str | None:
        """Return the reason why the worker must exit and be restarted, or None."""
        if any(map(_is_revoked, self._control_nodes)):
            return "access to the GPUs was revoked"
        if self._is_cuda_only and "cuda" not in self._host.devices:
            return "every GPU is out of service, and this worker takes only the cuda queue"
        return None


def _is_revoked(node: Path) -> bool:
    """Return whether access to `node` was revoked. The device cgroup is checked only on open(), so reopen it."""
    try:
        os.close(os.open(node, os.O_RDWR))
    except OSError as error:
        return isinstance(error, PermissionError | FileNotFoundError)
    return False
