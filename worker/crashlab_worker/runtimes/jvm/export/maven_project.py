"""Builds the Maven project of an exported case."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from crashlab_worker.runtimes.jvm.export.sources import find_public_class
from crashlab_worker.runtimes.jvm.jars import find_jar_sets, format_coordinates
from crashlab_worker.runtimes.launch_spec import LaunchSpec
from crashlab_worker.runtimes.standalone_program import StandaloneProgram, render_template
from crashlab_worker.toolchains.maven import Artifact

_JUNIT_GROUPS = ("org.junit.jupiter", "junit")


def list_extra_dependencies(launch_spec: LaunchSpec, module_groups: Sequence[str]) -> list[Artifact]:
    """Return the extra jars that are the case's packages, JUnit, or in the framework's `module_groups`.

    The other extra jars are transitive dependencies of these.
    """
    _, *extra_jar_sets = find_jar_sets(launch_spec.mounts)
    return [
        artifact
        for jar_set in extra_jar_sets
        for artifact in jar_set.files
        if artifact.group in (*module_groups, *_JUNIT_GROUPS)
        or format_coordinates(artifact) in launch_spec.packages
    ]


def build_maven_project(
    launch_spec: LaunchSpec,
    source: str,
    main_class: str,
    dependencies: Sequence[Artifact],
    property_prefixes: Sequence[str] = (),
    settings: Mapping[str, Any] | None = None,
) -> StandaloneProgram:
    """Return a project that runs `source` with the runner's heap limit.

    It also keeps each of the runner's `name=value` system properties that starts with one of `property_prefixes`.
    `settings` is `StandaloneProgram.settings`.
    """
    option_prefixes = ("-Xmx", *(f"-D{prefix}" for prefix in property_prefixes))
    main_file = f"{find_public_class(source) or 'Repro'}.java"
    pom = render_template(
        Path(__file__).with_name("pom.xml.jinja"),
        dependencies=dependencies,
        jdk_version=launch_spec.runtime,
        jvm_options=[
            argument for argument in launch_spec.unwrapped_runner.argv if argument.startswith(option_prefixes)
        ],
        main_class=main_class,
        main_file=main_file,
    )
    return StandaloneProgram(
        main_file=main_file,
        files={main_file: source, "pom.xml": pom},
        install_command=["mvn", "-q", "compile"],
        run_command=["mvn", "-q", "exec:exec"],
        settings=settings or {},
    )
