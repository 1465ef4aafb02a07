"""An installed JVM toolchain, and the commands that run on it."""

import os
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from crashlab_worker.runtimes.jvm.class_index import ClassIndex
from crashlab_worker.runtimes.jvm.framework import JvmFramework
from crashlab_worker.runtimes.jvm.jars import JarSet
from crashlab_worker.runtimes.jvm.jdk import Jdk
from crashlab_worker.runtimes.wine.installation import to_windows_path
from crashlab_worker.sandbox.protocol import HOME_DIRECTORY, Command

# For a JVM that is short-lived or spends its time in native code, so that JIT performance is irrelevant.
FAST_STARTUP_OPTIONS = ("-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1")
COMMON_OPTIONS = (
    "-XX:+IgnoreUnrecognizedVMOptions",
    "-XX:+UnlockDiagnosticVMOptions",
    # The heap size is always explicit, and the JVM's other defaults must be the same in both sandbox backends.
    "-XX:-UseContainerSupport",
    "-XX:-UsePerfData",
    "-XX:-OmitStackTraceInFastThrow",
    "-Dfile.encoding=UTF-8",
    f"-Duser.home={HOME_DIRECTORY}",
    # Jar entries have local times, which a loader of native libraries compares with those of its unpacked files.
    "-Duser.timezone=UTC",
)

# The classifier prefixes of jars that contain only native libraries.
_NATIVE_CLASSIFIERS = ("linux-", "windows-")


@dataclass(frozen=True)
class JvmToolchain:
    """A JDK, a framework's jars, and the runner that was compiled against them."""

    framework: JvmFramework
    jdk: Jdk
    jars: JarSet
    # Holds the runner's jar, the class-data archive, the JDK's class index and the output of `install_class`.
    runner_directory: Path
    # Conda environments with further native libraries, such as CUDA's.
    library_prefixes: tuple[Path, ...] = ()

    @property
    def mounts(self) -> tuple[Path, ...]:
        wine_mounts = self.jdk.wine.mounts if self.jdk.wine else ()
        return (
            self.jdk.prefix,
            self.jars.directory,
            self.runner_directory,
            *self.library_prefixes,
            *wine_mounts,
        )

    @property
    def runner_jar(self) -> Path:
        return self.runner_directory / "runner.jar"

    @property
    def class_data_archive(self) -> Path:
        return self.runner_directory / "classes.jsa"

    @property
    def class_sharing_options(self) -> tuple[str, ...]:
        return () if self.jdk.wine else ("-Xshare:auto", f"-XX:SharedArchiveFile={self.class_data_archive}")

    def load_class_index(self, extra_jars: JarSet | None = None) -> ClassIndex:
        directories = [
            self.runner_directory,
            self.jars.directory,
            *([extra_jars.directory] if extra_jars else []),
        ]
        return ClassIndex(directories, self.framework.indexed_packages)

    def compute_api_key(self, extra_jars: JarSet | None = None) -> Hashable:
        """Return a value that is equal for two class paths with the same classes, such as a release's builds."""
        artifacts = (
            artifact for jar_set in filter(None, (self.jars, extra_jars)) for artifact in jar_set.files
        )
        return self.jdk.prefix, tuple(
            artifact
            for artifact in artifacts
            if not (artifact.classifier or "").startswith(_NATIVE_CLASSIFIERS)
        )

    def build_class_path(self, extra_jars: JarSet | None = None) -> str:
        """Return the class path. An extra jar replaces the framework's jar for the same artifact.

        The other extra jars come last, since the class-data archive needs the installation's class path as a prefix.
        """
        jar_paths = {
            (artifact.group, artifact.name, artifact.classifier): path
            for jar_set in filter(None, (self.jars, extra_jars))
            for artifact, path in jar_set.files.items()
        }
        entries = (str(self.runner_jar), *jar_paths.values())
        return ";".join(map(to_windows_path, entries)) if self.jdk.wine else os.pathsep.join(entries)

    def build_java_argv(self, *arguments: str, extra_jars: JarSet | None = None) -> tuple[str, ...]:
        options = (*COMMON_OPTIONS, *self.framework.jvm_options, "-cp", self.build_class_path(extra_jars))
        return (self.jdk.get_executable("java"), *options, *arguments)

    def build_command(
        self, argv: Sequence[str], env: Mapping[str, str], timeout: float | None = None
    ) -> Command:
        """Return the command for `argv`. After `timeout` seconds, the JVM prints a thread dump."""
        if self.jdk.wine:
            return self.jdk.wine.build_command(argv, env, timeout=timeout)
        library_directories = (str(prefix / "lib") for prefix in (self.jdk.prefix, *self.library_prefixes))
        # The case's library path comes first, followed by the toolchain's directories.
        library_path = os.pathsep.join(filter(None, (env.get("LD_LIBRARY_PATH"), *library_directories)))
        return Command(tuple(argv), {**env, "LD_LIBRARY_PATH": library_path}, "SIGQUIT" if timeout else None)
