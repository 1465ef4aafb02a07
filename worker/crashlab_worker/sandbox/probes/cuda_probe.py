"""Tests the one visible GPU, and then reserves its memory on request. Each reply is one line of JSON.

The first reply is the test's result. Each line of stdin, `{"reserve": BYTES}`, replaces the reservation, which
lasts until stdin closes. A reservation holds no CUDA context, so a case can create one on a GPU in
exclusive-process mode.
"""

import ctypes
import json
import sys

GRANULE_BYTES = 2 * 1024 * 1024
CUDA_ERROR_OUT_OF_MEMORY = 2
CUDA_ERROR_DEVICE_UNAVAILABLE = 46
TEST_PATTERN = 0xA5


class AllocationProperties(ctypes.Structure):
    """CUmemAllocationProp."""

    _fields_ = (
        ("type", ctypes.c_int),
        ("requested_handle_types", ctypes.c_int),
        ("location_type", ctypes.c_int),
        ("location_id", ctypes.c_int),
        ("win32_handle_metadata", ctypes.c_void_p),
        ("flags", ctypes.c_uint64),
    )


PINNED_ON_DEVICE = AllocationProperties(type=1, location_type=1)


class ProbeError(Exception):
    def __init__(self, message: str, status: int = 0) -> None:
        super().__init__(message)
        self.status = status


class CudaDriver:
    def __init__(self) -> None:
        try:
            self._library = ctypes.CDLL("libcuda.so.1")
        except OSError as error:
            raise ProbeError(str(error)) from error
        self._allocations: list[ctypes.c_uint64] = []

    def test_memory(self) -> None:
        """Write a pattern and read it back, in a context that is destroyed afterwards."""
        context, address = ctypes.c_void_p(), ctypes.c_uint64()
        host_buffer, size = ctypes.create_string_buffer(GRANULE_BYTES), ctypes.c_size_t(GRANULE_BYTES)
        self._call_driver("cuInit", 0)
        self._call_driver("cuDevicePrimaryCtxRetain", ctypes.byref(context), 0)
        self._call_driver("cuCtxSetCurrent", context)
        self._call_driver("cuMemAlloc_v2", ctypes.byref(address), size)
        self._call_driver("cuMemsetD8_v2", address, TEST_PATTERN, size)
        self._call_driver("cuMemcpyDtoH_v2", host_buffer, address, size)
        self._call_driver("cuMemFree_v2", address)
        self._call_driver("cuCtxSetCurrent", None)
        self._call_driver("cuDevicePrimaryCtxRelease", 0)
        if host_buffer.raw != bytes([TEST_PATTERN]) * GRANULE_BYTES:
            raise ProbeError("GPU memory did not retain the test pattern")

    def reserve_memory(self, remaining_bytes: int) -> None:
        """Reserve up to `remaining_bytes`, in smaller blocks if the memory is fragmented."""
        while self._allocations:
            self._call_driver("cuMemRelease", self._allocations.pop())
        block_bytes = remaining_bytes
        while size := min(block_bytes, remaining_bytes) // GRANULE_BYTES * GRANULE_BYTES:
            handle, properties = ctypes.c_uint64(), ctypes.byref(PINNED_ON_DEVICE)
            try:
                self._call_driver(
                    "cuMemCreate", ctypes.byref(handle), ctypes.c_size_t(size), properties, ctypes.c_uint64()
                )
            except ProbeError as error:
                if error.status != CUDA_ERROR_OUT_OF_MEMORY:
                    raise
                block_bytes = size // 2
            else:
                self._allocations.append(handle)
                remaining_bytes -= size

    def _call_driver(self, function_name: str, *arguments: object) -> None:
        if status := getattr(self._library, function_name)(*arguments):
            raise ProbeError(f"{function_name} returned CUDA error {status}", status)


def main() -> None:
    try:
        driver = CudaDriver()
        driver.test_memory()
        print("{}", flush=True)
        for line in sys.stdin:
            driver.reserve_memory(json.loads(line)["reserve"])
            print("{}", flush=True)
    except ProbeError as error:
        is_busy = error.status in (CUDA_ERROR_OUT_OF_MEMORY, CUDA_ERROR_DEVICE_UNAVAILABLE)
        print(json.dumps({"error": str(error), "busy": is_busy}), flush=True)
        sys.exit(1)


if __name__ == "__main__":
    main()
