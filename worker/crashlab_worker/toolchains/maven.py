"""Resolves jars with Maven, using the user's settings.xml."""

import os
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple
lazy import ssl
lazy from xml.etree import ElementTree

from crashlab.primitives.errors import CouldNotRunError
from crashlab.primitives.files import decode_file
from crashlab_worker.toolchains.conda import ensure_conda_environment
from crashlab_worker.toolchains.installer import Installer

_GOAL = "org.apache.maven.plugins:maven-dependency-plugin:3.8.1:build-classpath"
_OPTIONS = (
    "--batch-mode",
    "--quiet",
    "--update-snapshots",
    # A submitter's package must not make Maven contact a repository that the package declares.
    "--ignore-transitive-repositories",
    # Other installs share the local repository.
    "-Daether.syncContext.named.factory=file-lock",
    "-Daether.syncContext.named.nameMapper=file-gav",
    "-Daether.syncContext.named.time=1800",
    "-Dmdep.includeScope=runtime",
    "-Dmdep.outputFile=resolved.txt",
)


class Artifact(NamedTuple):
    group: str
    name: str
    version: str
    classifier: str = ""


def resolve_artifacts(
    installer: Installer, directory: Path, artifacts: Sequence[Artifact], properties: Mapping[str, str]
) -> dict[Artifact, Path]:
    """Return the jars of `artifacts` and their dependencies, in class path order.

    `directory` is the toolchain that is being built.
    """
    maven = ensure_conda_environment(installer, "Maven", ["maven >=3.9.7,<4", "openjdk 11.*"])
    repository = installer.get_download_directory("maven")
    (directory / "pom.xml").write_bytes(_build_pom(artifacts))
    options = [f"-D{key}={value}" for key, value in {**properties, "maven.repo.local": repository}.items()]
    environment = {
        "JAVA_HOME": str(maven / "lib" / "jvm"),
        "MAVEN_OPTS": f"-XX:TieredStopAtLevel=1 -XX:+UseSerialGC {os.environ.get('MAVEN_OPTS', '')}",
    }
    try:
        argv: list[str | Path] = [
            maven / "bin" / "mvn",
            *_OPTIONS,
            *options,
            *_get_trust_store_options(installer, maven),
            _GOAL,
        ]
        installer.run_on_host(
            argv, environment, inherit_pattern=build_inherit_pattern(Path.home() / ".m2/settings.xml")
        )
    except CouldNotRunError as error:
        raise _explain_maven_error(error) from None
    classpath_file = directory / "resolved.txt"
    files = [Path(name) for name in classpath_file.read_text().split(os.pathsep)]
    classpath_file.unlink()
    # A pom can reference any local file as a dependency with `system` scope.
    jars = [file for file in files if file.suffix == ".jar" and file.resolve().is_relative_to(repository)]
    return {_parse_artifact_path(jar.resolve().relative_to(repository)): jar for jar in jars}


def _parse_artifact_path(path: Path) -> Artifact:
    *group, name, version, _ = path.parts
    return Artifact(".".join(group), name, version, path.stem.removeprefix(f"{name}-{version}").lstrip("-"))


def _build_pom(artifacts: Sequence[Artifact]) -> bytes:
    def add_children(parent: ElementTree.Element, **children: str) -> None:
        for tag, text in children.items():
            ElementTree.SubElement(parent, tag).text = text

    project = ElementTree.Element("project")
    add_children(project, modelVersion="4.0.0", groupId="crashlab", artifactId="toolchain", version="1")
    dependencies = ElementTree.SubElement(project, "dependencies")
    for group, name, version, classifier in artifacts:
        dependency = ElementTree.SubElement(dependencies, "dependency")
        add_children(dependency, groupId=group, artifactId=name, version=version, classifier=classifier)
    return bytes(ElementTree.tostring(project))


def build_inherit_pattern(settings_path: Path) -> str:
    """Return a regex for the environment variables that Maven needs.

    A pom can leak any other variable through an error message that the submitter reads.
    """
    referenced_names = (
        re.findall(r"\$\{env\.(\w+)\}", decode_file(settings_path.read_bytes()))
        if settings_path.is_file()
        else []
    )
    return "|".join(
        ["PATH", "HOME", "TMPDIR", "LANG", "LC_.*", "MAVEN_.*", "_?JAVA_.*OPTIONS", *referenced_names]
    )


def _get_trust_store_options(installer: Installer, maven: Path) -> list[str]:
    """Return options that make Maven trust SSL_CERT_FILE or the system bundle.

    There are none if MAVEN_OPTS sets a trust store.
    """
    bundle = ssl.get_default_verify_paths().cafile
    if bundle is None or "javax.net.ssl.trustStore" in os.environ.get("MAVEN_OPTS", ""):
        return []

    def convert_bundle(directory: Path) -> None:
        program = Path(__file__).with_name("TrustStore.java")
        installer.run_on_host([maven / "bin" / "java", program, bundle, directory / "store.jks"])

    directory = installer.ensure_toolchain(
        "Maven's certificates", Path(bundle).read_bytes().hex(), convert_bundle
    )
    return [f"-Djavax.net.ssl.trustStore={directory / 'store.jks'}", "-Djavax.net.ssl.trustStoreType=JKS"]


def _explain_maven_error(error: CouldNotRunError) -> CouldNotRunError:
    """Return an error with the cause from Maven's log, whose last lines are only generic advice."""
    if missing_artifact := re.search(r"Could not find artifact (\S+)", error.log):
        return CouldNotRunError(
            f"Maven's repositories have no {missing_artifact[1].replace(':jar', '')}.", error.log
        )
    if cause := re.search(r"Could not transfer .*|\[(?:ERROR|FATAL)\] \S.*", error.log):
        return CouldNotRunError(
            f"Maven could not fetch the jars; check the network and its settings.xml: {cause[0][:400]}",
            error.log,
        )
    return error
