"""Installs sets of jars into the toolchain cache. Installation executes none of their code."""

import json
import shutil
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from crashlab_worker.runtimes.jvm.class_index import build_package_pattern, write_class_index
from crashlab_worker.toolchains.installer import Installer
from crashlab_worker.toolchains.maven import Artifact, resolve_artifacts

_MANIFEST_FILE = "jars.json"


class JarSet:
    """An installed directory of jars."""

    def __init__(self, directory: Path) -> None:
        self.directory = directory
        manifest = json.loads((directory / _MANIFEST_FILE).read_bytes())
        # The path of each artifact's jar, in class path order.
        self.files = {Artifact(*artifact): f"{directory}/{name}" for name, artifact in manifest.items()}


@dataclass(frozen=True)
class JarInstaller:
    installer: Installer
    # `JvmFramework.indexed_packages`.
    indexed_packages: str
    maven_properties: Mapping[str, str] = field(default_factory=dict)

    def install_artifacts(
        self,
        title: str,
        artifacts: Sequence[Artifact],
        is_excluded: Callable[[Artifact], bool] = lambda _: False,
    ) -> JarSet:
        """Install `artifacts` and their transitive dependencies, except those for which `is_excluded` is true."""

        def build_directory(directory: Path) -> None:
            jars = resolve_artifacts(self.installer, directory, artifacts, self.maven_properties)
            included_jars = {artifact: jar for artifact, jar in jars.items() if not is_excluded(artifact)}
            # Maven never rewrites a jar, so hard links are safe.
            self._store_jars(directory, included_jars, use_hard_links=True)

        return self._ensure_jar_set(title, artifacts, build_directory)

    def install_local_jars(
        self, title: str, jars: Mapping[Artifact, Path], artifacts: Sequence[Artifact]
    ) -> JarSet:
        """Copy `jars`, which may later be rebuilt in place, and install `artifacts` with them."""

        def build_directory(directory: Path) -> None:
            all_jars = dict(jars)
            if artifacts:
                all_jars |= resolve_artifacts(self.installer, directory, artifacts, self.maven_properties)
            self._store_jars(directory, all_jars, use_hard_links=False)

        file_stats = [(jar, jar.stat().st_size, jar.stat().st_mtime_ns) for jar in jars.values()]
        return self._ensure_jar_set(title, [file_stats, artifacts], build_directory)

    def _ensure_jar_set(
        self, title: str, contents: object, build_directory: Callable[[Path], None]
    ) -> JarSet:
        identity = [contents, build_package_pattern(self.indexed_packages)]
        return JarSet(self.installer.ensure_toolchain(title, identity, build_directory))

    def _store_jars(self, directory: Path, jars: Mapping[Artifact, Path], use_hard_links: bool) -> None:
        """Store `jars` in `directory`, with a manifest and a class index."""
        manifest: dict[str, Artifact] = {}
        for artifact, jar in jars.items():
            name = f"{len(manifest)}-{jar.name}" if jar.name in manifest else jar.name
            manifest[name] = artifact
            if use_hard_links and jar.stat().st_dev == directory.stat().st_dev:
                (directory / name).hardlink_to(jar)
            else:
                shutil.copy2(jar, directory / name)
        (directory / _MANIFEST_FILE).write_text(json.dumps(manifest))
        write_class_index(directory, [directory / name for name in manifest], self.indexed_packages)


def find_jar_sets(directories: Sequence[Path]) -> list[JarSet]:
    return [JarSet(directory) for directory in directories if (directory / _MANIFEST_FILE).is_file()]


def parse_coordinates(coordinates: str) -> Artifact:
    """Return the artifact for `group:name:version[:classifier]`, the format of a case's `packages`."""
    return Artifact(*coordinates.split(":"))


def format_coordinates(artifact: Artifact) -> str:
    return f"{artifact.group}:{artifact.name}:{artifact.version}"


def merge_artifacts(base_artifacts: Sequence[Artifact], overrides: Sequence[Artifact]) -> list[Artifact]:
    """Return both lists. An override also sets the version of every base artifact with its group and name."""
    versions = {(artifact.group, artifact.name): artifact.version for artifact in overrides}
    artifacts = [
        artifact._replace(version=versions.get((artifact.group, artifact.name), artifact.version))
        for artifact in base_artifacts
    ]
    return artifacts + [artifact for artifact in overrides if artifact not in artifacts]
