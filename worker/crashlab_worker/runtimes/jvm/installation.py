"""Compiles the runner against a framework's jars, and builds the class-data archive that speeds up its start."""

import hashlib
import shutil
import zipfile
from collections.abc import Sequence
from functools import cache
from pathlib import Path

from crashlab.primitives.errors import CouldNotRunError
from crashlab_worker.runtimes.jvm.class_index import write_class_index
from crashlab_worker.runtimes.jvm.framework import JvmFramework
from crashlab_worker.runtimes.jvm.jars import JarSet
from crashlab_worker.runtimes.jvm.jdk import Jdk
from crashlab_worker.runtimes.jvm.toolchain import COMMON_OPTIONS, FAST_STARTUP_OPTIONS, JvmToolchain
from crashlab_worker.sandbox.protocol import Execution
from crashlab_worker.toolchains.installer import Installer

_RUNNER_SOURCE_DIRECTORY = Path(__file__).with_name("runner")
# Substrings that identify the line with the cause of a failure, in order of preference.
_ERROR_MARKERS = ("Caused by", "Exception", "rror", "Attempting to use", "SIG")
_MAX_CAUSE_LENGTH = 300


def install_toolchain(installer: Installer, framework: JvmFramework, jdk: Jdk, jars: JarSet) -> JvmToolchain:
    """Return the toolchain, building its runner if any source or parameter has changed. Raises CouldNotRunError."""

    def build_runner_directory(directory: Path) -> None:
        toolchain = JvmToolchain(framework, jdk, jars, directory)
        _compile_runner(installer, toolchain)
        write_class_index(directory, jdk.find_base_archives(), framework.indexed_packages)
        class_list = directory / "classes.lst"
        _run_install_class(installer, toolchain, class_list)
        # Under Wine, creating the archive would take minutes.
        if not jdk.wine:
            _archive_classes(installer, toolchain, class_list)

    identity = [
        jdk.prefix.name,
        jars.directory.name,
        [*COMMON_OPTIONS, *framework.jvm_options, framework.install_class, *framework.install_arguments],
        _hash_sources(framework.source_directories),
    ]
    runner_directory = installer.ensure_toolchain(framework.title, identity, build_runner_directory)
    return JvmToolchain(framework, jdk, jars, runner_directory)


def _list_sources(framework_directories: tuple[Path, ...]) -> list[Path]:
    directories = (_RUNNER_SOURCE_DIRECTORY, *framework_directories)
    return [source for directory in directories for source in sorted(directory.glob("crashlab/*.java"))]


@cache
def _hash_sources(framework_directories: tuple[Path, ...]) -> str:
    return hashlib.sha256(
        b"".join(source.read_bytes() for source in _list_sources(framework_directories))
    ).hexdigest()


def _compile_runner(installer: Installer, toolchain: JvmToolchain) -> None:
    """Build `runner_jar`. Method signatures differ between a framework's releases, so one binary would not link."""
    package_directory = toolchain.runner_directory / "crashlab"
    package_directory.mkdir()
    sources = [
        str(shutil.copy(source, package_directory))
        for source in _list_sources(toolchain.framework.source_directories)
    ]
    argv = (
        toolchain.jdk.get_executable("javac"),
        *(f"-J{option}" for option in (*FAST_STARTUP_OPTIONS, "-Xmx1g")),
        # Java 8 bytecode concatenates strings without method handles, whose initialization takes tens of milliseconds.
        *("-source", "8", "-target", "8", "-nowarn", "-proc:none", "-encoding", "UTF-8"),
        *("-cp", toolchain.build_class_path(), *sources),
    )
    _run_required_step(installer, toolchain, argv, "does not have the API that crashlab's runner needs")
    with zipfile.ZipFile(toolchain.runner_jar, "w") as jar:
        for class_file in package_directory.glob("*.class"):
            jar.write(class_file, class_file.relative_to(toolchain.runner_directory))
    shutil.rmtree(package_directory)


def _run_install_class(installer: Installer, toolchain: JvmToolchain, class_list: Path) -> None:
    """Run the framework's `install_class`, and write the names of the classes that it loads to `class_list`."""
    framework = toolchain.framework
    argv = toolchain.build_java_argv(
        *(*FAST_STARTUP_OPTIONS, "-Xmx1g", "-Xshare:off", f"-XX:DumpLoadedClassList={class_list}"),
        *(framework.install_class, str(toolchain.runner_directory), *framework.install_arguments),
    )
    _run_required_step(installer, toolchain, argv, "does not start on this machine")


def _archive_classes(installer: Installer, toolchain: JvmToolchain, class_list: Path) -> None:
    argv = toolchain.build_java_argv(
        *("-XX:+UseSerialGC", "-Xmx1g", "-Xshare:dump", f"-XX:SharedClassListFile={class_list}"),
        f"-XX:SharedArchiveFile={toolchain.class_data_archive}",
    )
    # The archive is optional: without it, the JVM only starts more slowly.
    if not _run_step(installer, toolchain, argv).status.succeeded:
        toolchain.class_data_archive.unlink(missing_ok=True)


def _run_step(installer: Installer, toolchain: JvmToolchain, argv: Sequence[str]) -> Execution:
    command = toolchain.build_command(argv, {})
    return installer.run_in_sandbox(command, toolchain.mounts, wine=bool(toolchain.jdk.wine))


def _run_required_step(
    installer: Installer, toolchain: JvmToolchain, argv: Sequence[str], failure_predicate: str
) -> None:
    """Run `argv`. If it fails, raise CouldNotRunError with the framework's title, `failure_predicate` and the cause."""
    execution = _run_step(installer, toolchain, argv)
    if not execution.status.succeeded:
        lines = [line.strip(" #") for line in execution.output.splitlines()]
        error_lines = (line for marker in _ERROR_MARKERS for line in reversed(lines) if marker in line)
        cause = next(error_lines, str(execution.status))[:_MAX_CAUSE_LENGTH]
        title = f"{toolchain.framework.title} on JDK {toolchain.jdk.version}"
        raise CouldNotRunError(f"{title} {failure_predicate}: {cause}", execution.output)
