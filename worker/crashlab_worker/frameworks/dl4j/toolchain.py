"""Installs a DL4J release: its jars, its part of the runner, and its native libraries."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from crashlab.primitives.errors import CouldNotRunError
from crashlab_worker.frameworks.dl4j.artifacts import (
    LOGGER_ARTIFACT,
    Nd4jBackend,
    is_managed_artifact,
    require_compatible_gpus,
)
from crashlab_worker.runtimes.jvm.framework import JvmFramework
from crashlab_worker.runtimes.jvm.installation import install_toolchain
from crashlab_worker.runtimes.jvm.jars import JarInstaller, JarSet, merge_artifacts
from crashlab_worker.runtimes.jvm.jdk import install_jdk
from crashlab_worker.runtimes.jvm.toolchain import JvmToolchain
from crashlab_worker.runtimes.wine.installation import Wine
from crashlab_worker.toolchains.conda import ensure_conda_environment
from crashlab_worker.toolchains.installer import Installer
from crashlab_worker.toolchains.maven import Artifact

# The subdirectory of the runner directory into which installation unpacks the native libraries.
NATIVES_DIRECTORY = "natives"
_SOURCE_DIRECTORY = Path(__file__).with_name("runner")
_INDEXED_PACKAGES = r"org\.(?:deeplearning4j|nd4j(?!\.shade)|datavec)(?:\.[a-z]\w*)*|org\.bytedeco\.javacpp"


def install_release(
    installer: Installer, backend: Nd4jBackend, jdk_version: str, wine: Wine | None
) -> JvmToolchain:
    """Return the toolchain for `backend`, installing any missing part. Raises CouldNotRunError."""
    require_compatible_gpus(backend, installer.gpus)
    jdk = install_jdk(installer, jdk_version, wine)
    toolchain = install_toolchain(
        installer, _describe_framework(backend), jdk, install_release_jars(installer, backend)
    )
    if backend.cuda is None:
        return toolchain
    specs = [f"cudatoolkit {backend.cuda}.*", *(["cudnn 8.*"] if backend.extension else [])]
    return replace(
        toolchain, library_prefixes=(ensure_conda_environment(installer, f"CUDA {backend.cuda}", specs),)
    )


def install_release_jars(installer: Installer, backend: Nd4jBackend) -> JarSet:
    if backend.release.like:
        return _install_registered_jars(installer, backend)
    return _create_jar_installer(installer, backend).install_artifacts(
        f"{backend.title} jars", backend.list_artifacts(), is_excluded=backend.is_other_build
    )


def install_extra_jars(
    installer: Installer,
    backend: Nd4jBackend,
    release_jars: JarSet,
    packages: Sequence[Artifact],
    modules: Sequence[Artifact],
) -> JarSet | None:
    """Install a case's `packages`, and the `modules` that neither they nor `release_jars` provide.

    A package with the name of a release jar replaces that jar and its native libraries. Returns None if there is
    nothing to install.
    """
    provided_names = {artifact.name for artifact in (*release_jars.files, *packages)}
    extra_artifacts = [*packages, *(module for module in modules if module.name not in provided_names)]
    if not extra_artifacts:
        return None
    return _create_jar_installer(installer, backend).install_artifacts(
        ", ".join(artifact.name for artifact in extra_artifacts),
        merge_artifacts([] if backend.release.like else backend.list_artifacts(), extra_artifacts),
        is_excluded=lambda artifact: artifact in release_jars.files or is_managed_artifact(artifact),
    )


def _describe_framework(backend: Nd4jBackend) -> JvmFramework:
    release = backend.release
    source_sets = ["common", "typed" if release.is_at_least("1.0.0-beta4") else "untyped"]
    source_sets += ["ops"] if release.is_at_least("1.0.0-alpha") else []
    # No GPU is available during installation, so a CUDA backend is unpacked but not started.
    can_start_backend = backend.cuda is None
    return JvmFramework(
        title=backend.title,
        indexed_packages=_INDEXED_PACKAGES,
        source_directories=tuple(_SOURCE_DIRECTORY / source_set for source_set in source_sets),
        plugin_class="crashlab.Dl4jPlugin",
        jvm_options=("-Dorg.nd4j.versioncheck=false",),
        install_class="crashlab.Dl4jWarmup",
        install_arguments=(NATIVES_DIRECTORY, backend.platform, str(can_start_backend)),
    )


def _install_registered_jars(installer: Installer, backend: Nd4jBackend) -> JarSet:
    version, jars = backend.release.version, backend.release.jars
    if missing_jar := next((jar for jar in jars if not jar.is_file()), None if jars else "any jar"):
        raise CouldNotRunError(
            f"The class path registered as DL4J {version} lacks {missing_jar} on this worker."
        )
    has_logger = any(jar.name.startswith(("slf4j-simple", "logback-classic")) for jar in jars)
    return _create_jar_installer(installer, backend).install_local_jars(
        f"{backend.title} jars",
        {Artifact("", jar.stem, version): jar for jar in jars},
        [] if has_logger else [LOGGER_ARTIFACT],
    )


def _create_jar_installer(installer: Installer, backend: Nd4jBackend) -> JarInstaller:
    # Without this property, a `-platform` artifact depends on the native libraries of every platform.
    return JarInstaller(installer, _INDEXED_PACKAGES, {"javacpp.platform": backend.platform})
