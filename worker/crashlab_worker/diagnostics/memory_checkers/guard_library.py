"""Builds the guard-page allocator in guard_allocator/ as a toolchain."""

import hashlib
from functools import cache
from pathlib import Path

from crashlab_worker.toolchains.conda import ensure_conda_environment
from crashlab_worker.toolchains.installer import Installer

_SOURCE_DIRECTORY = Path(__file__).with_name("guard_allocator")
_LIBRARY_NAME = "libcrashlab_guard.so"
# The sysroot version is the oldest glibc version that can load the library.
_COMPILER_SPECS = ("gcc 16.*", "sysroot_linux-64 2.28.*")
_COMPILER_OPTIONS = (
    *("-std=c23", "-O2", "-Wall", "-Wextra", "-Werror", "-shared", "-fPIC", "-fvisibility=hidden"),
    # Otherwise the compiler may replace code in an allocation function with a call to that function.
    "-fno-builtin",
    # The unwinder and the demangler are private copies, so a framework still loads its own C++ runtime.
    *("-static-libgcc", "-Wl,--exclude-libs,ALL"),
    # Lazy binding would enter the dynamic loader from a signal handler.
    "-Wl,-z,now,-z,defs",
)
_LINKED_LIBRARIES = ("-l:libsupc++.a", "-ldl", "-pthread")


def install_guard_library(installer: Installer) -> Path:
    """Return the shared library's path, building it if needed. The compiler is needed only for the build."""

    def build_library(output_directory: Path) -> None:
        prefix = ensure_conda_environment(installer, "C compiler", _COMPILER_SPECS)
        sources = sorted(_SOURCE_DIRECTORY.glob("*.c"))
        arguments = [*_COMPILER_OPTIONS, *map(str, sources), *_LINKED_LIBRARIES]
        output_path = output_directory / _LIBRARY_NAME
        installer.run_on_host(
            [prefix / "bin/gcc", *arguments, "-o", output_path], inherit_pattern="PATH|TMPDIR"
        )

    identity = [_hash_sources(), _COMPILER_SPECS, _COMPILER_OPTIONS, _LINKED_LIBRARIES]
    return installer.ensure_toolchain("Guard-page allocator", identity, build_library) / _LIBRARY_NAME


@cache
def _hash_sources() -> str:
    sources = sorted(_SOURCE_DIRECTORY.glob("*.[ch]"))
    return hashlib.sha256(b"".join(path.read_bytes() for path in sources)).hexdigest()
