"""Distinguishes PyTorch's validation errors from its internal faults."""

import re

_FAULT_PATTERN = (
    r"INTERNAL ASSERT|primitive|CUDA error|CU[A-Z]+_STATUS|cuDNN error|report a bug|32BitIndexMath|INT_MAX"
)
_VALIDATION_PATTERN = (
    r"(?i)\bexpect(?:ed|s)\b|mismatch|must (?:be|match|have)|should (?:be|match|have|contain)|cannot be multiplied"
    r"|is invalid for input|out of range|is too small|can't be greater than|negative dimension|is not supported"
)
_COMPILER_ERROR_TYPES = (
    "BackendCompilerFailed",
    "InductorError",
    "InternalTorchDynamoError",
    "CppCompileError",
)


def is_validation_error(error: Exception) -> bool:
    text = str(error)
    if re.search(_FAULT_PATTERN, text) or type(error).__name__ in _COMPILER_ERROR_TYPES:
        return False
    if isinstance(error, (ValueError, TypeError, IndexError, AssertionError)):
        return True
    # TorchScript quotes its source before the error.
    return bool(re.search(_VALIDATION_PATTERN, text.rpartition("RuntimeError: ")[2]))


def is_invalid_model_error(error: Exception) -> bool:
    """Return whether a model loading `error` is due to the model, which is any error but an internal fault."""
    return not re.search(_FAULT_PATTERN, str(error))
