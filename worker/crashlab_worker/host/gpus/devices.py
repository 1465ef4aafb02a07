"""Finds GPUs and reads their state through NVML, using only read-only queries."""

import os
import re
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

lazy import pynvml

from crashlab.domain.gpus import GpuSpec
from crashlab.primitives.errors import CouldNotRunError
from crashlab_worker.sandbox.protocol import GpuDevice

_CONTROL_DEVICE = Path("/dev/nvidiactl")
_CAPABILITIES_DIRECTORY = Path("/proc/driver/nvidia/capabilities")


class GpuFaultError(CouldNotRunError):
    """The GPU failed a health check."""


def find_gpus() -> list[GpuDevice]:
    """Return the GPUs that CUDA_VISIBLE_DEVICES selects. A GPU in MIG mode is replaced by its instances."""
    if not _CONTROL_DEVICE.exists():
        return []
    try:
        pynvml.nvmlInit()
        device_count = pynvml.nvmlDeviceGetCount()
    except pynvml.NVMLError:
        return []
    gpus_by_index = {index: _query_nvml(_describe_gpus, index) or [] for index in range(device_count)}
    return select_visible_gpus(gpus_by_index, os.environ.get("CUDA_VISIBLE_DEVICES"))


def select_visible_gpus(
    gpus_by_index: dict[int, list[GpuDevice]], visible_devices: str | None
) -> list[GpuDevice]:
    """Return the GPUs that `visible_devices` selects by nvidia-smi index or UUID prefix.

    Selecting a physical GPU selects all its MIG instances.
    """
    names = tuple(name.strip() for name in (visible_devices or "").split(",") if name.strip())
    return [
        gpu
        for index, gpus in gpus_by_index.items()
        for gpu in gpus
        if visible_devices is None
        or str(index) in names
        or gpu.uuid.startswith(names)
        or gpu.physical_uuid.startswith(names)
    ]


def get_free_memory(gpu: GpuDevice) -> int:
    try:
        return int(pynvml.nvmlDeviceGetMemoryInfo(pynvml.nvmlDeviceGetHandleByUUID(gpu.uuid)).free)
    except pynvml.NVMLError as error:
        raise GpuFaultError(f"the NVML memory query failed ({error})") from error


def check_health(gpu: GpuDevice) -> None:
    """Raise `GpuFaultError` if the driver cannot reach `gpu`, or has recorded errors in its memory."""
    get_free_memory(gpu)
    handle = _query_nvml(pynvml.nvmlDeviceGetHandleByUUID, gpu.physical_uuid)
    error_type = pynvml.NVML_MEMORY_ERROR_TYPE_UNCORRECTED
    if error_count := _query_nvml(
        pynvml.nvmlDeviceGetTotalEccErrors, handle, error_type, pynvml.NVML_VOLATILE_ECC
    ):
        raise GpuFaultError(f"GPU memory has {error_count} uncorrected ECC errors")
    _, _, is_pending, has_failed = _query_nvml(pynvml.nvmlDeviceGetRemappedRows, handle) or (0, 0, 0, 0)
    if is_pending or has_failed:
        raise GpuFaultError("GPU memory has faulty rows that are not remapped")


def _describe_gpus(index: int) -> list[GpuDevice]:
    handle = pynvml.nvmlDeviceGetHandleByIndex(index)
    is_mig = (_query_nvml(pynvml.nvmlDeviceGetMigMode, handle) or [None])[0] == pynvml.NVML_DEVICE_MIG_ENABLE
    gpu = GpuDevice(
        uuid=pynvml.nvmlDeviceGetUUID(handle),
        spec=GpuSpec(
            name=pynvml.nvmlDeviceGetName(handle),
            # In MIG mode, only a privileged user may query the physical GPU's memory.
            memory=0 if is_mig else _get_capacity(handle),
            compute_capability=pynvml.nvmlDeviceGetCudaComputeCapability(handle),
            cuda_version=divmod(pynvml.nvmlSystemGetCudaDriverVersion() // 10, 100),
        ),
        minor=pynvml.nvmlDeviceGetMinorNumber(handle),
        driver_directory=_find_driver_directory(),
    )
    return list(_describe_mig_instances(gpu, handle)) if is_mig else [gpu]


def _describe_mig_instances(parent: GpuDevice, parent_handle: object) -> Iterator[GpuDevice]:
    for index in range(pynvml.nvmlDeviceGetMaxMigDeviceCount(parent_handle)):
        if handle := _query_nvml(pynvml.nvmlDeviceGetMigDeviceHandleByIndex, parent_handle, index):
            gpu_instance = Path(f"gpu{parent.minor}/mig/gi{pynvml.nvmlDeviceGetGpuInstanceId(handle)}")
            compute_instance = gpu_instance / f"ci{pynvml.nvmlDeviceGetComputeInstanceId(handle)}"
            instance_spec = {"name": pynvml.nvmlDeviceGetName(handle), "memory": _get_capacity(handle)}
            yield replace(
                parent,
                uuid=pynvml.nvmlDeviceGetUUID(handle),
                spec=parent.spec.model_copy(update=instance_spec),
                parent_uuid=parent.uuid,
                capability_minors=(
                    _read_capability_minor(gpu_instance),
                    _read_capability_minor(compute_instance),
                ),
                memory_partition=f"{parent.uuid}-{gpu_instance.name}",
            )


def _read_capability_minor(instance: Path) -> int:
    description = (_CAPABILITIES_DIRECTORY / instance / "access").read_text()
    return int(re.findall(r"DeviceFileMinor: (\d+)", description)[0])


def _get_capacity(handle: object) -> int:
    """Return the usable memory in bytes.

    Drivers before 510 lack the v2 query, and already exclude their reserved memory from the total.
    """
    memory_info = _query_nvml(pynvml.nvmlDeviceGetMemoryInfo, handle, pynvml.nvmlMemory_v2)
    return int(
        memory_info.total - memory_info.reserved
        if memory_info
        else pynvml.nvmlDeviceGetMemoryInfo(handle).total
    )


def _find_driver_directory() -> Path:
    """Return the directory of NVML's library, which must already be loaded. libcuda is installed beside it."""
    mapped_paths = (line.split(maxsplit=5)[-1] for line in Path("/proc/self/maps").read_text().splitlines())
    return next(Path(path).parent for path in mapped_paths if "libnvidia-ml.so" in path)


def _query_nvml(function: Callable[..., Any], *arguments: object) -> Any:
    """Return `function(*arguments)`, or None if the GPU or its driver does not support the query."""
    try:
        return function(*arguments)
    except pynvml.NVMLError, OSError:
        return None
