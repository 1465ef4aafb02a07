"""Prepares a case's Java script for the runner: adds a main class, resolves imports and inserts probes."""

import re
from collections.abc import Mapping, Sequence
from pathlib import PurePosixPath

from crashlab.domain.submission import Submission
from crashlab_worker.runtimes.jvm.jars import JarSet
from crashlab_worker.runtimes.jvm.jobs import JvmJob, ScriptJob
from crashlab_worker.runtimes.jvm.launch import JvmWorkload
from crashlab_worker.runtimes.jvm.scripts.conventions import ScriptConventions
from crashlab_worker.runtimes.jvm.scripts.imports import ImportResolver
from crashlab_worker.runtimes.jvm.scripts.probes import add_probes
from crashlab_worker.runtimes.jvm.scripts.program import build_program
from crashlab_worker.runtimes.jvm.scripts.references import ClassReferences
from crashlab_worker.runtimes.jvm.toolchain import FAST_STARTUP_OPTIONS, JvmToolchain
from crashlab_worker.runtimes.launch_spec import Compilation
from crashlab_worker.sandbox.protocol import Command
from crashlab_worker.toolchains.maven import Artifact

_CLASSES_DIRECTORY = ".crashlab/classes"
_JUNIT_4 = Artifact("junit", "junit", "4.13.2")
_JUNIT_5 = Artifact("org.junit.jupiter", "junit-jupiter-api", "5.9.3")
_JUNIT_PATTERNS = {
    _JUNIT_5: r"org\.junit\.jupiter|Assertions$|(?:Before|After)(?:Each|All)$|Disabled$",
    _JUNIT_4: r"org\.junit(?!\.jupiter)|Test$|Assert$",
}


class ScriptPreparer:
    """Prepares one script. An adapter installs extra jars for its unresolved names, then builds the workload
    with them.
    """

    def __init__(
        self, submission: Submission, toolchain: JvmToolchain, conventions: ScriptConventions
    ) -> None:
        """Parse the script of `submission`. Raises CouldNotRunError if it cannot be parsed or has nothing to
        run.
        """
        self._submission, self._toolchain, self._conventions = submission, toolchain, conventions
        self._file_stem = PurePosixPath(submission.case.script or "").stem
        self.program, self._main_class = build_program(submission.script_text or "", self._file_stem)
        self._references = ClassReferences(self.program)

    def find_unresolved_names(self, extra_jars: JarSet | None = None) -> list[str]:
        """Return the simple and qualified class names that neither the toolchain nor `extra_jars` provide."""
        index = self._toolchain.load_class_index(extra_jars)
        return ImportResolver(self._references, index, self._conventions).find_unresolved_names()

    def build_workload(self, base_job: JvmJob, extra_jars: JarSet | None = None) -> JvmWorkload:
        conventions, index = self._conventions, self._toolchain.load_class_index(extra_jars)
        program, differences = ImportResolver(self._references, index, conventions).repair_imports()
        framework_names = ImportResolver(ClassReferences(program), index, conventions).find_framework_names()
        probed_program, outline = add_probes(program, framework_names, conventions)
        job: ScriptJob = {
            **base_job,
            "task_class": "crashlab.ScriptTask",
            "source": f".crashlab/{self._file_stem}.java",
            "probed_source": f".crashlab/probed/{self._file_stem}.java",
            "classes_directory": _CLASSES_DIRECTORY,
            "main_class": self._main_class,
            "statement_count": len(outline.statements),
        }
        files = {
            name: file
            for name, file in self._submission.files.items()
            if name != self._submission.case.report
        }
        files |= {job["source"]: program.encode(), job["probed_source"]: probed_program.encode()}
        compilation = Compilation(
            self._build_compile_command(job["probed_source"], extra_jars),
            (job["probed_source"], probed_program, self._toolchain.compute_api_key(extra_jars)),
        )
        return JvmWorkload(job, files, extra_jars, compilation, outline, tuple(differences))

    def _build_compile_command(self, source: str, extra_jars: JarSet | None) -> Command:
        toolchain = self._toolchain
        options = (*FAST_STARTUP_OPTIONS, *toolchain.class_sharing_options, "-Xms128m", "-Xmx1g", "-Xss16m")
        arguments = (*options, "crashlab.ScriptCompiler", source, _CLASSES_DIRECTORY)
        return toolchain.build_command(toolchain.build_java_argv(*arguments, extra_jars=extra_jars), {})


def select_artifacts(unresolved_names: Sequence[str], patterns: Mapping[Artifact, str]) -> list[Artifact]:
    """Return the artifacts of `patterns` and of JUnit whose pattern matches the start of an unresolved name."""
    return [
        artifact
        for artifact, pattern in {**patterns, **_JUNIT_PATTERNS}.items()
        if any(re.match(pattern, name) for name in unresolved_names)
    ]
