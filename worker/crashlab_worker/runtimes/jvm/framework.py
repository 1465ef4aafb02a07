"""The parameters through which a framework plugs into the JVM toolchain."""

from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class JvmFramework:
    """One release and build of a framework. The defaults suffice for a framework that runs only scripts."""

    # The name in progress messages and errors, including the version.
    title: str
    # A regular expression for the framework's packages whose classes a script may use without importing them.
    indexed_packages: str
    # Directories with sources in `crashlab/*.java`, which are compiled with the runner against the framework's jars.
    source_directories: tuple[Path, ...] = ()
    # The class in those sources that implements `crashlab.FrameworkPlugin`.
    plugin_class: str | None = None
    # Options for every JVM of the toolchain.
    jvm_options: tuple[str, ...] = ()
    # The main class that runs once at installation, with the writable runner directory and `install_arguments` as
    # its arguments. The classes that it loads make up the class-data archive.
    install_class: str = "crashlab.Warmup"
    install_arguments: tuple[str, ...] = ()
