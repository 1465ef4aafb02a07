"""Formats stack frames and library names, and selects those that locate a crash.

A Java frame is `org.nd4j.Class.method`, a Python frame is `torch/nn/functional.py:conv2d` (or `train.py:main`,
outside a package), and a native frame is a bare symbol.
"""

import re
from collections.abc import Iterable

from crashlab.signatures.parsers.cpp_names import demangle_name, find_lambda_owners, read_function_name
from crashlab.signatures.parsers.cpu_variants import strip_library_variant, strip_symbol_variant
from crashlab.signatures.rules.registry import find_first_match, get_message_table

_SYSTEM_SYMBOL_PREFIXES = (
    *("__", "_int_", "_IO_", "std::", "_Py", "Py", "pybind11::", "pthread_", "GOMP_", "gomp_", "_Unwind"),
    *("Rtl", "Nt", "Kernel", "BaseThread", "JavaCalls::", "jni_", "JNI", "os::", "operator ", "gsignal"),
    *("malloc", "_sigtramp", "ffi_", "cfunction_", "method_vectorcall", "abort_", "_objc_", "pymain_"),
    *(
        "absl::",
        "google::",
        "Eigen::ThreadPool",
        "Eigen::internal::TensorExecutor",
        "Eigen::internal::EvalRange",
        "Eigen::TensorEvaluator",
        "llvm::function_ref",
        "demangling_",
        "_pthread",
        "_dl_",
        "_platform_",
        "art::",
        "art_",
    ),
)
# fmt: off
_SYSTEM_FUNCTIONS = frozenset({
    "abort", "raise", "main", "_start", "start", "start_thread", "thread_start", "clone", "clone3", "free",
    "cfree", "calloc", "realloc", "memcpy", "memmove", "memset", "memcmp", "strlen", "kill", "syscall",
    "terminate", "unlink_chunk", "munmap_chunk", "sysmalloc", "call_function", "run_mod", "RaiseException",
    "execute_native_thread_routine", "_CxxThrowException", "operator",
})
_SYSTEM_MODULES = frozenset({
    "c", "m", "pthread", "stdc++", "c++", "c++abi", "gcc_s", "gomp", "iomp", "iomp5md", "omp", "jvm", "java",
    "python", "ntdll", "kernelbase", "kernel", "ucrtbase", "msvcrt", "msvcr", "msvcp", "vcruntime", "ld",
    "system_kernel", "system_c", "system_platform", "system_malloc", "system_pthread",
})
# fmt: on
_MAX_SYMBOL_LENGTH = 4000
# Stored evidence contains these names, so a runner that is renamed must keep its old name here too.
_PYTHON_RUNNER_DIRECTORY = "/crashlab_runner/"
_JAVA_RUNNER_PACKAGES = ("crashlab.", "java.lang.invoke.")


def format_python_frame(path: str, function: str) -> str | None:
    """Return the frame for `function` in `path`, or None if it belongs to the runner or the import machinery."""
    path = path.replace("\\", "/").replace("//", "/")
    _, separator, package_path = path.rpartition("-packages/")
    if separator:
        return f"{package_path}:{function}"
    if _PYTHON_RUNNER_DIRECTORY in path or path.startswith("<frozen"):
        return None
    # A framework that was built from source may be in any directory.
    start = max(path.rfind(f"/{package}") for package in get_message_table().package_prefixes)
    return f"{path[(start if start >= 0 else path.rfind('/')) + 1 :]}:{function}"


def format_java_frame(method: str) -> str | None:
    """Return the frame for `method`, or None if it belongs to the runner or to the method handles that it uses."""
    method = method.partition("$$Lambda")[0].rpartition("/")[2]
    return None if method.startswith(_JAVA_RUNNER_PACKAGES) else re.sub(r"\$\d+", "", method)


def format_native_frame(symbol: str) -> str | None:
    """Return the function name in `symbol`, without types, arguments and offset. An op's type argument is kept.

    A wrapper that is instantiated for a lambda, such as `std::function` or an OpenMP loop, gets the name of the
    function that defines the lambda.
    """
    symbol = symbol[:_MAX_SYMBOL_LENGTH].strip()
    name = read_function_name(symbol)
    # With pybind11, a single function defines the lambdas of all of a module's bindings.
    if not (name or "").startswith("pybind11::"):
        name = next((owner for owner in find_lambda_owners(symbol) if select_specific_frames([owner])), name)
    op = find_first_match(get_message_table().op_type_patterns, demangle_name(symbol))
    return f"{name}<{op[0]}>" if name and op and op[0] not in name else name


def is_native_frame(frame: str) -> bool:
    return "." not in frame and (":" not in frame or "::" in frame)


def is_library_frame(frame: str) -> bool:
    """Return whether `frame` is in a library, as opposed to the system or the reporter's script."""
    if is_native_frame(frame):
        return not (frame.startswith(_SYSTEM_SYMBOL_PREFIXES) or frame in _SYSTEM_FUNCTIONS)
    return "/" in frame or frame.startswith(get_message_table().package_prefixes)


def select_specific_frames(frames: Iterable[str]) -> list[str]:
    """Return the `frames` that distinguish crashes, normalized across releases and CPU variants."""
    table, specific_frames = get_message_table(), []
    for frame in frames:
        for alias in table.frame_aliases:
            frame = frame.replace(alias.variant, alias.canonical)
        if is_library_frame(frame) and not any(part in frame for part in table.generic_frames):
            specific_frames.append(strip_symbol_variant(frame) if is_native_frame(frame) else frame)
    return specific_frames


def shorten_frame(frame: str) -> str:
    """Return `frame` without its package, for display."""
    if is_native_frame(frame):
        return frame
    if ":" in frame:
        path, _, function = frame.rpartition(":")
        return f"{path.rpartition('/')[2].removesuffix('.py')}.{function}"
    return ".".join(frame.split(".")[-2:])


def normalize_module_name(module: str | None) -> str | None:
    """Return the platform-independent name of `module`, or None for a system library, where any crash may end."""
    if not module:
        return None
    stem = re.sub(r"^lib|[-.].*", "", module.lower())
    is_system = stem in _SYSTEM_MODULES or (len(stem) > 3 and stem.rstrip("0123456789_") in _SYSTEM_MODULES)
    return None if is_system else strip_library_variant(stem)


def is_large_module(module_name: str) -> bool:
    """Return whether the normalized `module_name` is one of the `large_modules`."""
    return any(name in module_name for name in get_message_table().large_modules)
