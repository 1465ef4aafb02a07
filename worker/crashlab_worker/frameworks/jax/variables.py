"""Translates a case's settings into JAX's environment variables, which child processes inherit."""

from crashlab.domain.case import Case

_64_BIT_DTYPES = ("float64", "int64", "uint64", "complex128")


def is_x64_enabled(case: Case) -> bool | None:
    """Return whether 64-bit types are enabled, or None for JAX's default, which narrows them to 32 bits."""
    has_64_bit_input = any(tensor.dtype in _64_BIT_DTYPES for tensor in case.inputs)
    is_enabled: bool | None = case.settings.get("x64", has_64_bit_input or None)
    return is_enabled


def build_variables(case: Case) -> dict[str, str]:
    # Without JAX_PLATFORMS, an installed CUDA plugin logs a traceback when it finds no GPU.
    variables = {"JAX_PLATFORMS": "cpu"} if case.device == "cpu" else {}
    if (x64 := is_x64_enabled(case)) is not None:
        variables["JAX_ENABLE_X64"] = str(int(x64))
    if case.settings.get("jit") is False:
        variables["JAX_DISABLE_JIT"] = "1"
    return variables | build_thread_variables(case)


def build_thread_variables(case: Case) -> dict[str, str]:
    """Return the variables for the `threads` setting.

    XLA reads PJRT_NPROC, or NPROC in older releases. LAPACK's kernels use the OpenBLAS thread pool.
    """
    threads = case.settings.get("threads")
    return dict.fromkeys(("PJRT_NPROC", "NPROC", "OPENBLAS_NUM_THREADS"), str(threads)) if threads else {}
