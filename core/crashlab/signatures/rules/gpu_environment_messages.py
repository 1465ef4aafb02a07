"""CUDA errors that the host, its driver or its GPU causes, regardless of the case."""

import re

from crashlab.patterns.gpu_summaries import NO_DEVICE_SUMMARY, NO_GPU_CODE_SUMMARY
from crashlab.patterns.rule_types import EnvironmentRule, MessageTable

_UNUSABLE_GPU_SUMMARY = "The GPU or its driver here cannot be used: {error}."
_NO_COMPILER_SUMMARY = "A tool that compiles GPU kernels is missing or unusable here: {error}."
_INIT_FAILURE_SUMMARY = (
    "CUDA did not start, because of a fault in the driver here or a fork after its first use: {error}."
)

# For each error code: its name in the runtime and driver APIs, and its text from cudaGetErrorString().
_CUDA_ERRORS_BY_SUMMARY = {
    NO_DEVICE_SUMMARY: {
        35: ("INSUFFICIENT_DRIVER", "driver version is insufficient"),
        46: ("DEVICES?_UNAVAILABLE", "is/are busy or unavailable"),
        100: ("NO_DEVICE", "no CUDA-capable device is detected"),
        101: ("INVALID_DEVICE", "invalid device ordinal"),
        216: ("(?:DEVICE|CONTEXT)_ALREADY_IN_USE", "exclusive-thread device already in use"),
        217: ("PEER_ACCESS_UNSUPPORTED", "peer access is not supported between"),
    },
    NO_GPU_CODE_SUMMARY: {
        98: ("INVALID_DEVICE_FUNCTION", "invalid device function"),
        200: ("INVALID_(?:KERNEL_)?IMAGE", "device kernel image is invalid"),
        209: ("NO_KERNEL_IMAGE_FOR_DEVICE|NO_BINARY_FOR_GPU", "no kernel image is available"),
        218: ("INVALID_PTX", "a PTX JIT compilation failed"),
    },
    _INIT_FAILURE_SUMMARY: {3: ("INITIALIZATION_ERROR|NOT_INITIALIZED", "initialization error")},
    _UNUSABLE_GPU_SUMMARY: {
        10: ("VERSION_TRANSLATION", "Driver is newer than runtime"),
        34: ("STUB_LIBRARY", "driver is a stub library"),
        36: ("CALL_REQUIRES_NEWER_DRIVER", "not supported in the installed CUDA driver"),
        102: ("DEVICE_NOT_LICENSED", "device doesn't have valid Grid license"),
        103: ("SOFTWARE_VALIDITY_NOT_ESTABLISHED", "integrity checks failed"),
        127: ("STARTUP_FAILURE", "startup failure in cuda runtime"),
        214: ("ECC_UNCORRECTABLE", "uncorrectable ECC error encountered"),
        215: ("UNSUPPORTED_LIMIT", "limit is not supported on this architecture"),
        220: ("NVLINK_UNCORRECTABLE", "uncorrectable NVLink error detected"),
        221: ("JIT_COMPILER_NOT_FOUND", "PTX JIT compiler library not found"),
        222: ("UNSUPPORTED_PTX_VERSION", "PTX was compiled with an unsupported toolchain"),
        223: ("JIT_COMPILATION_DISABLED", "PTX JIT compilation was disabled"),
        224: ("UNSUPPORTED_EXEC_AFFINITY", "provided execution affinity is not supported"),
        303: ("SHARED_OBJECT_INIT_FAILED", "shared object initialization failed"),
        304: ("OPERATING_SYSTEM", "OS call failed or operation not supported on this OS"),
        # Raised by the watchdog of a GPU that also drives a display.
        702: ("LAUNCH_TIMEOUT", "the launch timed out"),
        800: ("NOT_PERMITTED", "operation not permitted"),
        801: ("NOT_SUPPORTED", "operation not supported"),
        802: ("SYSTEM_NOT_READY", "system not yet initialized"),
        803: ("SYSTEM_DRIVER_MISMATCH", "unsupported display driver / cuda driver combination"),
        804: ("COMPAT_NOT_SUPPORTED_ON_DEVICE", "forward compatibility was attempted on non supported HW"),
        805: ("MPS_CONNECTION_FAILED", "MPS client failed to connect"),
        806: ("MPS_RPC_FAILURE", "between the MPS server and the MPS client failed"),
        807: ("MPS_SERVER_NOT_READY", "MPS server is not ready"),
        808: ("MPS_MAX_CLIENTS_REACHED", "resources required to create MPS client"),
        809: ("MPS_MAX_CONNECTIONS_REACHED", "resources required to support device connections"),
        810: ("MPS_CLIENT_TERMINATED", "MPS client has been terminated"),
        811: ("CDP_NOT_SUPPORTED", "the current configuration, like MPS, does not support it"),
        911: ("EXTERNAL_DEVICE", "external entity outside of CUDA"),
        999: ("UNKNOWN", "unknown error"),
    },
}
# A description of at most `_MAX_AMBIGUOUS_WORDS` words may come from any library. It counts as a CUDA error only
# after `_CUDA_ERROR_PREFIX`, and only if no word follows: "operation not permitted when stream is capturing" is
# the program's own error.
_MAX_AMBIGUOUS_WORDS = 3
_CUDA_ERROR_PREFIX = (
    r"(?:\bCUDA(?: \w+)? (?:error|failure)[ (\d)]{0,8}|\[CUDA\]|\bcu\w+\(\) failed\. Status"
    r"|THCudaCheck FAIL .{0,300}): "
)
# ND4J prints only the code. A smaller code may be cuDNN's or cuBLAS's, where it has another meaning.
_MIN_UNAMBIGUOUS_CODE = 30
_NUMERIC_CODE_PATTERN = r"(?:(?:; |call ended with )error code:?|Kernel OpNum failed:) \[(?:{})\]"


def _build_environment_rule(summary: str, errors: dict[int, tuple[str, str]]) -> EnvironmentRule:
    """Return a rule that matches any of `errors` by name, description or code."""
    names = "|".join(name for name, _ in errors.values()).replace("_", "_?")
    descriptions = [description for _, description in errors.values()]
    codes = [str(code) for code in errors if code >= _MIN_UNAMBIGUOUS_CODE]
    patterns = [
        rf"\bCUDA_?ERROR_?(?:{names})\b",
        *(
            re.escape(description)
            if len(description.split()) > _MAX_AMBIGUOUS_WORDS
            else rf"{_CUDA_ERROR_PREFIX}{description}(?! \w)"
            for description in descriptions
        ),
        *([_NUMERIC_CODE_PATTERN.format("|".join(codes))] if codes else []),
    ]
    return EnvironmentRule(
        "|".join(["cuda", "error code", "opnum", *descriptions]).lower(), "|".join(patterns), summary
    )


# fmt: off
MESSAGES = MessageTable(
    environment_errors=(
        *(_build_environment_rule(summary, errors) for summary, errors in _CUDA_ERRORS_BY_SUMMARY.items()),
        EnvironmentRule("cuda|nvidia|gpu|mps",
                        r"no NVIDIA driver|No CUDA GPUs are available|not (?:compiled|linked) with (?:CUDA|support for)"
                        r"|on a CUDA device but|NVIDIA driver on your system is too old", NO_DEVICE_SUMMARY),
        # XLA's other messages are in JAX's table. An error that ptxas finds in generated code is a crash.
        EnvironmentRule("ptxas",
                        r"(?:Can't|Cannot) find ptxas|ptxas too old|ptxas does not support CC"
                        r"|ptxas fatal +: Value 'sm_\w+' is not defined", _NO_COMPILER_SUMMARY),
        # Triton builds cuda_utils from its own fixed source, so only the host can make that build fail.
        EnvironmentRule("compiler|libcuda.so|python.h|cuda_utils",
                        r"Failed to find C compiler|libcuda\.so cannot found|Python\.h: No such file"
                        r"|Command '\[.{0,600}/cuda_utils\.[\w.-]{0,60}so'", _NO_COMPILER_SUMMARY),
        EnvironmentRule("arch_mismatch", r"\bCU[A-Z]+_STATUS_\w*ARCH_MISMATCH", NO_GPU_CODE_SUMMARY),
        EnvironmentRule("cudagetdevicecount|initialization failed|cuda unknown error|off the bus|_status_",
                        r"Unexpected error from cudaGetDeviceCount|CUDA driver initialization failed"
                        r"|CUDA unknown error - this may be due|fallen off the bus"
                        r"|\bCU[A-Z]+_STATUS_\w*(?:VERSION_MISMATCH|LOADING_FAILED|LICENSE_ERROR|PREREQUISITE_MISSING"
                        r"|INCOMPATIBLE_CUDA)", _UNUSABLE_GPU_SUMMARY),
    ),
)
# fmt: on
